import { Action } from "../../contract/accounts.js";
import { refusal } from "../../contract/errors.js";
import type { WorkspaceRow } from "../store/schema.js";

/** Who is asking, and through what. */
export interface Principal {
  accountId: string;
  /** The stored credential behind the token. */
  credentialId: string;
  via: keyof typeof names;
  actions: Action[];
  /** Whether the account is an administrator's. Only `actions` tell whether this token has that rank. */
  ofAdministrator: boolean;
  /** The only workspace that it can touch, if it is so confined. */
  workspaceId?: string | undefined;
  /** When the token stops being good, if ever. */
  expiresAtMs?: number | undefined;
}

const names = {
  credential: "credential",
  identity: "identity token",
  biscuit: "biscuit",
  browser: "browser session",
  session: "MCP session",
};

const except = (actions: Action[], others: Action[]) => actions.filter((action) => !others.includes(action));

/** Only a credential itself has this rank, never a token signed from it. */
const ofRank: Action[] = ["server.stop", "server.configure", "external.manage"];
const ordinary = except(Action.options, ofRank);
const acrossWorkspaces: Action[] = [
  "account.session",
  "account.credits",
  "workspace.create",
  "workspace.list",
  "workspace.token",
  "workspace.delete",
  "session.manage",
  "secret.grant",
  "secret.manage",
  "network.manage",
  "external.use",
  ...ofRank,
];

const granted: Record<Principal["via"], Action[]> = {
  credential: ordinary,
  // A short-lived token must not renew itself.
  identity: except(ordinary, ["account.session"]),
  biscuit: except(ordinary, acrossWorkspaces),
  browser: ["link.visit"],
  session: except(ordinary, [
    "account.session",
    "workspace.token",
    "session.open",
    "session.manage",
    "secret.manage",
    "network.manage",
  ]),
};

export function actionsFor(via: Principal["via"], administrator: boolean): Action[] {
  return via === "credential" && administrator ? Action.options : granted[via];
}

/** The principal, able to do no more than `limit` allows. */
export function narrowed(principal: Principal, limit: Pick<Principal, "actions" | "workspaceId">): Principal {
  const workspaceId = principal.workspaceId ?? limit.workspaceId;
  if (limit.workspaceId && limit.workspaceId !== workspaceId) {
    throw refusal("not_authorized", { detail: "This token is for another workspace." });
  }
  const actions = principal.actions.filter((action) => limit.actions.includes(action));
  return { ...principal, workspaceId, actions: workspaceId ? except(actions, acrossWorkspaces) : actions };
}

/** Decides every request. @throws the refusal. */
export function authorize(principal: Principal, action: Action, workspace?: WorkspaceRow): void {
  // A link is for whoever is signed in and has it. Otherwise, another account's workspace does not exist.
  if (workspace && workspace.account_id !== principal.accountId && action !== "link.visit") {
    throw refusal("workspace_not_found");
  }
  if (workspace && principal.workspaceId && principal.workspaceId !== workspace.id) {
    throw refusal("not_authorized", { detail: "This token is for another workspace." });
  }
  if (!principal.actions.includes(action)) {
    const remedy = ofRank.includes(action) ? { remedy: "Use an administrator's credential." } : {};
    throw refusal("not_authorized", { detail: `This ${names[principal.via]} does not allow ${action}.`, ...remedy });
  }
}
