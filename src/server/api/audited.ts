import type { Action } from "../../contract/accounts.js";
import { textStart } from "../../contract/cut.js";
import { headers } from "../../contract/headers.js";
import { withoutPasswords, withoutValue } from "../../contract/hidden-values.js";
import { looksLikeToken } from "../../core/accounts/tokens.js";
import type { Route } from "./route.js";

const reading: Action[] = ["server.read", "account.credits", "account.identity", "workspace.read", "workspace.token"];

/** What changes something is audited, and so is an export. Any request that is turned away for its authority is too. */
export const isAudited = ({ method, action }: Route) =>
  (method === "post" && !reading.includes(action)) || action === "workspace.fork";

/** `/workspaces/:id/fork` is `workspaces.fork`; a POST to `/keys` is `keys.create`, and a GET `keys.read`. */
export function actionOf({ method, path }: Route): string {
  const words = path.split("/").filter((word) => word && !word.startsWith(":"));
  const last = method === "get" ? (path.endsWith("/export") ? "" : "read") : path.endsWith("s") ? "create" : "";
  return [...words, last].filter(Boolean).join(".");
}

/** Only these are kept, so that a new field that holds a value or a file's content never gets into the log. */
const named = new Set(
  `name user key key_id role label expires_in_ms workspaces administrator disabled device session secret secrets hosts
   server tool service job exec_id batch_id port access mode snapshot count path discard credits connector image template shared
   max_workspaces max_concurrent exec_max_concurrent disk_bytes memory_bytes cpus processes reason note remove repair`.split(
    /\s+/,
  ),
);

/** Free text. Each of the others is a name, and a refused one can be anything, such as `NAME=value`. */
const prose = new Set(["label", "path", "remove", "reason", "note"]);

export function detailOf(fields: Record<string, unknown>): object {
  const brief = (value: unknown, name: string): unknown => {
    if (Array.isArray(value))
      return value.slice(0, 20).flatMap((item) => (typeof item === "string" ? brief(item, name) : []));
    if (typeof value !== "string") return typeof value === "object" ? undefined : value;
    if (looksLikeToken(value)) return "(a token)";
    return textStart(prose.has(name) ? withoutPasswords(value) : withoutValue(value), 200);
  };
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, value]) => (named.has(name) ? [[name, brief(value, name)]] : [])),
  );
}

/** The ids of what a request has made. */
export function madeBy(answer: unknown): object {
  if (answer instanceof Response) return { exec_id: answer.headers.get(headers.execId) };
  const { key_id, batch_id } = answer as Record<string, unknown>;
  return { key_id, batch_id };
}
