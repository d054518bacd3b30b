import { Action } from "../../contract/accounts.js";
import { refusal } from "../../contract/errors.js";
import type { WorkspaceRow } from "../store/schema.js";

/** Who is asking, and through what. */
export interface Principal {
  accountId: string;
  /** The stored credential behind the token. */
  credentialId: string;
  via: "credential" | "identity" | "biscuit" | "browser";
  /** Only a credential itself has this rank, never a token derived from it. */
  administrator: boolean;
  /** The only workspace that it can touch, if it is so confined. */
  workspaceId?: string;
}

const inOneWorkspace: Action[] = [
  "server.read",
  "workspace.read",
  "workspace.exec",
  "workspace.fork",
  "workspace.pause",
  "workspace.archive",
  "link.manage",
  "link.visit",
];

const granted: Record<Principal["via"], Action[]> = {
  credential: Action.options,
  // A short-lived token must not renew itself.
  identity: Action.options.filter((action) => action !== "account.session"),
  biscuit: inOneWorkspace,
  browser: ["link.visit"],
};

const names = { credential: "credential", identity: "identity token", biscuit: "biscuit", browser: "browser session" };

export function allowedActions(principal: Principal): Action[] {
  return granted[principal.via].filter((action) => action !== "server.stop" || principal.administrator);
}

/** Decides every request. @throws the refusal. */
export function authorize(principal: Principal, action: Action, workspace?: WorkspaceRow): void {
  // A link is for whoever is signed in and has it. Otherwise, another account's workspace does not exist.
  if (workspace && workspace.account_id !== principal.accountId && action !== "link.visit") {
    throw refusal("workspace_not_found");
  }
  if (workspace && principal.workspaceId && principal.workspaceId !== workspace.id) {
    throw refusal("not_authorized", { detail: `This ${names[principal.via]} is for another workspace.` });
  }
  if (!allowedActions(principal).includes(action)) {
    throw refusal("not_authorized", { detail: `This ${names[principal.via]} does not allow ${action}.` });
  }
}
