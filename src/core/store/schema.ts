import type { Kysely } from "kysely";
import type { TrafficEntry } from "../../contract/network.js";
import type { Role } from "../../contract/roles.js";
import type { Snapshot } from "../../contract/snapshots.js";
import type { ExternalServerRow } from "../external/rows.js";
import type { FleetTables } from "../fleet/rows.js";
import type { Footing, ImageTables } from "../images/rows.js";
import type { LinkRow } from "../links/rows.js";
import type { PlanTables } from "../plans/rows.js";
import type { SignInTables } from "../sign-in/rows.js";

/** JSON, as text. */
type Json = string;

export interface AccountRow {
  id: string;
  name: string;
  administrator: 0 | 1;
  created_at_ms: number;
  disabled_at_ms: number | null;
}

export interface CredentialRow {
  id: string;
  account_id: string;
  /** `signin` is a code that becomes a `browser` session, once. A `device` comes from pairing, and an `oauth` grant from consent. */
  kind: "credential" | "signin" | "browser" | "device" | "key" | "oauth";
  role: Role | null;
  /** The ids of the workspaces that a key was made for; null for all. */
  scope: Json | null;
  label: string | null;
  used_at_ms: number | null;
  /** SHA-256. Tokens are random and long, so nothing slower is needed. */
  hash: string;
  /** The credential that this one was derived from, and dies with. */
  parent_id: string | null;
  created_at_ms: number;
  expires_at_ms: number | null;
  revoked_at_ms: number | null;
}

interface PairingCodeRow {
  hash: string;
  credential_id: string;
  expires_at_ms: number;
}

/** An MCP session. It acts as its credential, with no more than the token that opened it could do. */
export interface SessionRow {
  id: string;
  hash: string;
  account_id: string;
  credential_id: string;
  actions: Json;
  workspace_id: string | null;
  cwd: string;
  label: string | null;
  created_at_ms: number;
  used_at_ms: number;
  /** When the token that opened it expires. */
  expires_at_ms: number | null;
}

export interface WorkspaceRow extends Footing {
  id: string;
  account_id: string;
  name: string;
  parent_id: string | null;
  head_snapshot_id: string | null;
  /** The scoped key that it was forked with. */
  key_id: string | null;
  /** The snapshot that it was forked from. */
  origin_snapshot_id: string | null;
  /** The token of the newest lease; 0 before the first. */
  fencing_token: number;
  log_seq: number;
  /** Its egress policy; null for open. */
  network: Json | null;
  /** What was last read of its code. */
  code_summary: Json | null;
  /** The snapshot that that was read from; null if the workspace ran. */
  code_snapshot_id: string | null;
  created_at_ms: number;
  used_at_ms: number | null;
  archived_at_ms: number | null;
  deleted_at_ms: number | null;
}

export interface SnapshotRow {
  id: string;
  workspace_id: string;
  parent_id: string | null;
  /** Layer ids, bottom first. */
  layers: Json;
  cause: Snapshot["cause"];
  label: string | null;
  trail_id: string | null;
  log_seq: number;
  created_at_ms: number;
}

/** One stretch of running. Ended leases stay, as the meter's record. */
export interface LeaseRow {
  workspace_id: string;
  fencing_token: number;
  account_id: string;
  node: string;
  guest: string;
  /** The snapshot that the guest booted on. */
  snapshot_id: string | null;
  /** The layers below the guest's draft. */
  layers: Json;
  /** Set while the workspace's trail is newer than its head snapshot's. */
  trail_id: string | null;
  started_at_ms: number;
  /** When the guest was last known to run. */
  seen_at_ms: number;
  ended_at_ms: number | null;
}

interface EventRow {
  workspace_id: string;
  seq: number;
  at_ms: number;
  kind: string;
  data: Json;
}

export interface JobRow {
  id: string;
  workspace_id: string;
  argv: Json;
  /** 0 for none. */
  timeout_ms: number;
  started_at_ms: number;
  outcome: Json | null;
  idempotency_key: string | null;
  request_hash: string | null;
  /** The service that this is a run of. */
  service: string | null;
  /** The dev container's command that this is a run of, if no client waits for it. */
  hook: string | null;
  batch_id: string | null;
  /** In a batch: the lines changed in the workspace when the job ended. */
  changes: Json | null;
  queued: 0 | 1;
  /** When the job ended, for as long as its log is kept. */
  log_since_ms: number | null;
}

export interface ServiceRow {
  workspace_id: string;
  name: string;
  /** `argv`, `env`, `cwd` and `user`. */
  command: Json;
  port: number | null;
}

export interface AuditRow {
  id: string;
  at_ms: number;
  account_id: string | null;
  credential_id: string | null;
  via: string | null;
  address: string | null;
  action: string;
  workspace_id: string | null;
  workspace_name: string | null;
  detail: Json;
  refused: string | null;
}

export interface SecretRow {
  id: string;
  account_id: string;
  name: string;
  terms: Json;
  placeholder: string;
  /** The encrypted value, unless there is a reference. */
  sealed: string | null;
  reference: Json | null;
  created_at_ms: number;
  rotated_at_ms: number | null;
}

export type TrafficRow = Omit<TrafficEntry, "secrets"> & { workspace_id: string; secrets: Json };

export interface Tables extends FleetTables, ImageTables, PlanTables, SignInTables {
  audit: AuditRow;
  secrets: SecretRow;
  grants: { workspace_id: string; secret_id: string };
  traffic: TrafficRow;
  server_settings: { name: string; value: Json };
  /** Which blob of the backups holds a layer, or a job's log. One with no key is in the clear. */
  blobs: { name: string; digest: string; bytes: number; left_out: number; key: string | null };
  accounts: AccountRow;
  credentials: CredentialRow;
  workspaces: WorkspaceRow;
  snapshots: SnapshotRow;
  trails: { id: string; states: Json };
  /** States and commits that have reached a user's machine. */
  pulled: { account_id: string; id: string; how: "apply" | "branch" };
  leases: LeaseRow;
  events: EventRow;
  jobs: JobRow;
  services: ServiceRow;
  links: LinkRow;
  pairing_codes: PairingCodeRow;
  sessions: SessionRow;
  external_servers: ExternalServerRow;
}

/** The database, or a transaction on it. */
export type Db = Kysely<Tables>;
