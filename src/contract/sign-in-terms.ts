export const signInRefusals = {} as const;
