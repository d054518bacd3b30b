/** Entries of the catalogue in errors.ts. */
export const fileRefusals = {} as const;
