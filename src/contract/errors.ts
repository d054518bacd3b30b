import { codeRefusals } from "./code.js";
import { exportRefusals } from "./exports.js";
import { fileRefusals } from "./files.js";
import { imageRefusals } from "./image-refusals.js";
import { linkRefusals } from "./link-terms.js";
import { planRefusals } from "./plan-terms.js";
import { signInRefusals } from "./sign-in-terms.js";

/** Every way in which Coppice says no. REST, MCP and the CLI all show these entries. */
export const catalogue = {
  no_authority: {
    status: 401,
    remedy:
      "Send `Authorization: Bearer <credential>`; the CLI and the SDK take it from COPPICE_API_KEY or COPPICE_OPERATOR_TOKEN. On the server's machine, the credential is in owner.token in COPPICE_HOME (~/.coppice).",
  },
  not_authorized: { status: 403, remedy: "Use a credential of this account that is allowed to do this." },
  not_owner: { status: 403, remedy: "Use a credential with the owner role." },
  operator_token_revoked: { status: 401, remedy: "This credential was revoked. Ask an administrator for a new one." },
  api_key_unknown: { status: 401, remedy: "Check that the whole key was copied, and that it is for this server." },
  api_key_expired: { status: 401, remedy: "Ask the key's owner for a new one." },
  api_key_revoked: { status: 401, remedy: "Ask the key's owner for a new one." },
  api_key_out_of_scope: { status: 403, remedy: "Use a key whose scope includes this workspace." },
  user_not_found: { status: 404, remedy: "`coppice user list` shows the names." },
  user_exists: {
    status: 409,
    remedy: "Choose another name, or give that account a new credential with `coppice user rotate`.",
  },
  key_not_found: { status: 404, remedy: "`coppice key list` shows the ids." },
  key_limit: { status: 429, remedy: "Revoke a key with `coppice key revoke KEY_ID`." },
  host_not_allowed: { status: 403, remedy: "Use the URL that the server printed when it started." },
  https_required: {
    status: 403,
    remedy: "This port takes plain HTTP only from the server's own proxy. Use the server's https:// URL.",
  },
  origin_not_allowed: { status: 403, remedy: "Pages of another origin cannot call this server." },

  workspace_not_found: { status: 404, remedy: "List your workspaces, and use one of those names or ids." },
  workspace_archived: {
    status: 409,
    remedy: "An archived workspace does not run. Bring it back with `coppice unarchive`, or use another.",
  },
  workspace_stopping: { status: 409, remedy: "Try again in a moment." },
  workspace_unavailable: {
    status: 503,
    remedy: "Its files are kept. Run `coppice doctor` on the server's machine, then try again.",
  },
  workspace_disk_full: { status: 507, remedy: "Free some space on the disk that holds COPPICE_HOME, then try again." },
  name_taken: { status: 409, remedy: "Choose another name, or archive the workspace that has this one." },
  snapshot_not_found: { status: 404, remedy: "List the workspace's snapshots, and use one of those ids or labels." },
  lease_held: { status: 409, remedy: "Pause the workspace first." },
  stale_fencing_token: { status: 409, remedy: "Read the workspace again for its current lease, and decide anew." },

  empty_argv: { status: 400, remedy: 'Give the program and its arguments, such as ["sh", "-c", "npm test"].' },
  job_not_found: { status: 404, remedy: "List the workspace's jobs, and use one of those ids." },
  job_not_started: { status: 409, remedy: "Nothing of it ran, so it is safe to run it again." },
  idempotency_conflict: {
    status: 409,
    remedy: "That key was used for another command. Give each command a key of its own.",
  },
  port_taken: { status: 409, remedy: "Nothing was changed. Give another port, or remove or replace that service." },
  service_not_found: { status: 404, remedy: "List the workspace's services, and use one of those names." },
  exec_concurrency_exceeded: { status: 429, remedy: "Wait for a running command to end, or cancel one." },

  invalid_port: { status: 400, remedy: "Give a whole number from 1 to 65535 that the workspace's app listens on." },
  port_share_not_found: { status: 404, remedy: "List the workspace's ports to see which have a link." },
  nothing_listening: {
    status: 502,
    remedy:
      "Make the app a service, which starts whenever the workspace does: `coppice service add NAME web --port PORT -- npm run dev`. " +
      "A process from `coppice run` ends at a pause. `coppice ports NAME` shows which port this link is for.",
  },

  session_not_found: { status: 404, remedy: "It was ended, or expired while idle. Open a new session." },
  session_limit: {
    status: 429,
    remedy: "End a session with `coppice sessions end ID`, or wait for idle ones to expire.",
  },
  terminal_not_found: { status: 404, remedy: "It has ended, or another credential opened it. Open a new terminal." },
  terminal_limit: { status: 429, remedy: "End one of the account's kept terminals, or pause its workspace." },
  invalid_pairing_code: {
    status: 403,
    remedy: "A code is good once, and for ten minutes. Get one with `coppice pair`.",
  },
  pairing_locked: {
    status: 429,
    remedy: "Too many wrong codes were tried. Wait, then get a new one with `coppice pair`.",
  },
  device_not_found: { status: 404, remedy: "`coppice devices list` shows the ids." },
  gateway_timeout: { status: 504, remedy: "What was asked may still be under way. Look before you ask again." },

  server_not_found: { status: 404, remedy: "`coppice servers list` shows the names." },
  server_exists: { status: 409, remedy: "Choose another name, or replace the saved server." },
  invalid_server: { status: 400, remedy: "Correct the field that is named." },
  tool_not_found: { status: 404, remedy: "List the tools, and use one of those names." },

  secret_not_found: { status: 404, remedy: "`coppice secret list` shows the names." },
  secret_exists: { status: 409, remedy: "Rotate it to change its value, or replace it." },
  invalid_secret: { status: 400, remedy: "Correct the field that is named." },

  ...fileRefusals,
  ...codeRefusals,
  ...exportRefusals,
  ...imageRefusals,
  ...linkRefusals,
  ...planRefusals,
  ...signInRefusals,

  credits_exhausted: { status: 402, remedy: "Ask an administrator for more credits." },
  entitlement_limit: { status: 403, remedy: "Pause or archive a workspace, or ask an administrator for more room." },
  no_capacity: { status: 503, remedy: "Pause a workspace, or try again later." },
  store_unavailable: {
    status: 503,
    remedy: "The server's database does not answer. What was asked may or may not be done: look, once it is back.",
  },
  no_lead: {
    status: 503,
    remedy: "Nothing was done. Try again; if it lasts, an operator should read the logs of the API's pods.",
  },
  backups_off: { status: 409, remedy: "Set COPPICE_BLOB_URL and COPPICE_BACKUP_PASSWORD, and restart the server." },
  backup_failed: { status: 502, remedy: "Earlier backups are as they were. Check the storage, and try again." },
  backup_incomplete: {
    status: 500,
    remedy: "The rest is stored, and the last whole backup stays. Mend what is named, and back up again.",
  },
  node_draining: { status: 503, remedy: "The server is stopping. Try again once it is back." },

  invalid_name: {
    status: 400,
    remedy: "Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or a digit.",
  },
  invalid_repo: { status: 400, remedy: "Give the repository's URL, such as https://github.com/vitejs/vite." },
  invalid_ref: { status: 400, remedy: "Give a branch, a tag or a commit of `repo`, such as main." },
  invalid_json: { status: 400, remedy: "Send the body as one JSON object." },
  invalid_request: { status: 400, remedy: "Correct the field that is named. /v1/openapi.json describes each request." },
  upload_cut: { status: 400, remedy: "The upload ended early, and nothing was changed. Send it again." },
  body_too_large: { status: 413, remedy: "Send a smaller body." },
  route_not_found: { status: 404, remedy: "/v1/openapi.json lists the routes." },
  internal_error: { status: 500, remedy: "This is a fault in Coppice. The server's log has the cause." },
} as const satisfies Record<string, { status: number; remedy: string }>;

export type RefusalCode = keyof typeof catalogue;

/** `detail` names the cause. Other facts are numbers, mostly; `remedy` replaces the catalogue's. */
export interface Facts {
  detail?: string;
  remedy?: string;
  retry_after_ms?: number;
  [fact: string]: unknown;
}

export interface RefusalBody extends Facts {
  error: string;
  remedy: string;
}

/** A refusal. Its body is public; its `cause` is for the server's log alone. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    readonly status: number,
    readonly body: RefusalBody,
    options?: ErrorOptions,
  ) {
    super(describeRefusal(body), options);
  }

  /** One of the catalogue's codes, or one that a newer server added. */
  get code(): string {
    return this.body.error;
  }
}

export function refusal(code: RefusalCode, facts: Facts = {}, options?: ErrorOptions): Refusal {
  const { status, remedy } = catalogue[code];
  return new Refusal(status, { error: code, remedy, ...facts }, options);
}

/** The code, the cause, the numbers and the remedy, as text for a person or a model. */
export function describeRefusal({ error, detail, remedy, ...facts }: RefusalBody): string {
  const numbers = Object.entries(facts).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return `${error}${detail ? `: ${detail}` : ""}${numbers.length ? ` (${numbers.join(", ")})` : ""}\n${remedy}`;
}
