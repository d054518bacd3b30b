/** Entries of the catalogue in errors.ts. */
export const codeRefusals = {} as const;
