import type { Action } from "../../contract/accounts.js";
import { type Refusal, refusal } from "../../contract/errors.js";
import { type Role, roles } from "../../contract/roles.js";
import type { WorkspaceRow } from "../store/schema.js";
import { beyondScope, beyondWorkspace, byRole, except, ofRank, tokenNames, type Via } from "./actions.js";

/** Who is asking, and through what. */
export interface Principal {
  accountId: string;
  /** The stored credential behind the token. */
  credentialId: string;
  /**
   * The credential that what this principal makes to last, such as a key, dies with. For a browser's session that is
   * the one that signed it in, so that signing out revokes no key.
   */
  anchorId: string;
  via: Via;
  actions: Action[];
  /** Whether the account is an administrator's. Only `actions` tell whether this token has that rank. */
  ofAdministrator: boolean;
  role?: Role | undefined;
  /** The workspaces of a key that was made for some: those named, and the forks made with it. */
  scope?: { keyId: string; named: string[] } | undefined;
  /** The only workspace that it can touch, if it is so confined. */
  workspaceId?: string | undefined;
  /** Whether the token lies in a workspace, where any code that runs there may have read it. */
  isInGuest?: boolean | undefined;
  /** When the token stops being good, if ever. */
  expiresAtMs?: number | undefined;
}

type Limit = Pick<Principal, "actions" | "workspaceId" | "role" | "scope">;

/** The principal, able to do no more than `limit` allows. */
export function narrowed(principal: Principal, limit: Limit): Principal {
  const workspaceId = principal.workspaceId ?? limit.workspaceId;
  if (limit.workspaceId && limit.workspaceId !== workspaceId) {
    throw refusal("not_authorized", { detail: "This token is for another workspace." });
  }
  const scope = principal.scope ?? limit.scope;
  if (limit.scope && limit.scope.keyId !== scope?.keyId) {
    throw refusal("api_key_out_of_scope", { detail: "Another key, with a scope of its own, opened this session." });
  }
  const role = roles.find((role) => role === principal.role || role === limit.role);
  const actions = principal.actions.filter((action) => limit.actions.includes(action));
  return { ...principal, workspaceId, scope, role, actions: workspaceId ? except(actions, beyondWorkspace) : actions };
}

export function inScope({ scope }: Principal, { id, key_id }: Pick<WorkspaceRow, "id" | "key_id">): boolean {
  return !scope || key_id === scope.keyId || scope.named.includes(id);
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
  if (workspace && !inScope(principal, workspace)) {
    throw refusal("api_key_out_of_scope", { detail: "This key was made for other workspaces." });
  }
  if (!principal.actions.includes(action)) throw whyNot(principal, action);
}

function whyNot({ via, role, scope }: Principal, action: Action): Refusal {
  const needed = roles.find((role) => byRole[role].includes(action));
  if (role && needed && !byRole[role].includes(action)) {
    const detail = `A ${role} may not do ${action}.`;
    if (needed === "owner") return refusal("not_owner", { detail });
    return refusal("not_authorized", { detail, remedy: `Use a key with the ${needed} role.` });
  }
  if (scope && beyondScope.includes(action)) {
    const remedy = "Use a key that was made without --workspace. This one can fork the workspaces that it has.";
    return refusal("api_key_out_of_scope", { detail: `A key to some workspaces may not do ${action}.`, remedy });
  }
  const remedy = ofRank.includes(action) ? { remedy: "Use an administrator's credential." } : {};
  return refusal("not_authorized", { detail: `This ${tokenNames[via]} does not allow ${action}.`, ...remedy });
}
