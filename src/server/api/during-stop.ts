import type { Action } from "../../contract/accounts.js";
import { isAudited } from "./audited.js";
import type { Route } from "./route.js";

/** What it takes to sign in, to shut an intruder out, to set the server right and to lift the stop. */
const actions: Action[] = [
  "account.session",
  "session.open",
  "session.manage",
  "key.manage",
  "user.manage",
  "server.stop",
  "server.configure",
];

/** Each of these runs nothing of a user's, and either takes something away or keeps evidence. */
const paths = new Set([
  "/workspaces/:id/release",
  "/workspaces/:id/archive",
  "/workspaces/:id/snapshots",
  "/workspaces/:id/jobs/:job/cancel",
  "/workspaces/:id/terminals/:job/end",
  "/workspaces/:id/services/:service/remove",
  "/workspaces/:id/port-shares/revoke",
  "/workspaces/:id/network",
  "/workspaces/:id/secrets/:secret/revoke",
  "/secrets/:secret/rotate",
  "/secrets/:secret/remove",
  "/external-servers/:server/edit",
  "/external-servers/:server/remove",
]);

/** The emergency stop refuses every route that changes something, a new one too, unless it is named here. */
export const worksDuringStop = (route: Route) =>
  route.method === "get" || !isAudited(route) || actions.includes(route.action) || paths.has(route.path);
