import type { LinkAccess } from "../../contract/link-terms.js";

export interface LinkRow {
  id: string;
  /** The link's host name. It cannot be guessed, and is all that a public link asks for. */
  token: string;
  workspace_id: string;
  port: number;
  access: LinkAccess;
  expires_at_ms: number | null;
  created_at_ms: number;
  revoked_at_ms: number | null;
}
