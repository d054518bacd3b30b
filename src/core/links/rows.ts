export interface LinkRow {
  id: string;
  /** The link's host name. It is an address, and no credential: visitors sign in. */
  token: string;
  workspace_id: string;
  port: number;
  created_at_ms: number;
  revoked_at_ms: number | null;
}
