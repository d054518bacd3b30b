/** Entries of the catalogue in errors.ts. */
export const exportRefusals = {} as const;
