/** What an API key or a remote connector may do, the narrowest first. */
export const roles = ["viewer", "collaborator", "owner"] as const;
export type Role = (typeof roles)[number];
