import { Action } from "../../contract/accounts.js";
import type { Role } from "../../contract/roles.js";

/** The kinds of token, each with its name for people. */
export const tokenNames = {
  credential: "credential",
  key: "API key",
  identity: "identity token",
  biscuit: "biscuit",
  browser: "browser session",
  page: "page's token",
  session: "MCP session",
  oauth: "connector's token",
};
export type Via = keyof typeof tokenNames;

export const except = (actions: Action[], others: Action[]) => actions.filter((action) => !others.includes(action));

/** Only a credential has this rank, and the pages of a browser that it signed in. */
export const ofRank: Action[] = ["server.stop", "server.configure", "external.manage", "user.manage"];
/** These make or show other ways into the account, so they are for a person's own credential. */
const personal: Action[] = ["account.session", "key.manage", "audit.read"];
const ordinary = except(Action.options, [...ofRank, ...personal]);

/** What a key to some workspaces lacks: each would reach beyond them, or widen what they can reach. */
export const beyondScope: Action[] = [
  "workspace.create",
  "image.manage",
  "session.manage",
  "secret.grant",
  "secret.manage",
  "network.manage",
  "external.use",
];

/** What a token for one workspace lacks. */
export const beyondWorkspace: Action[] = [
  ...beyondScope,
  ...personal,
  ...ofRank,
  "account.identity",
  "account.credits",
  "workspace.list",
  "workspace.token",
  "workspace.delete",
];

const agent = except(ordinary, [
  "account.identity",
  "workspace.token",
  "image.manage",
  "session.open",
  "session.manage",
  "secret.manage",
  "network.manage",
]);

const byToken: Record<Via, Action[]> = {
  credential: except(Action.options, ofRank),
  key: ordinary,
  // A short-lived token must not renew itself.
  identity: except(ordinary, ["account.identity"]),
  biscuit: except(ordinary, beyondWorkspace),
  browser: ["link.visit"],
  page: except(Action.options, ofRank),
  session: agent,
  oauth: agent,
};

const viewer: Action[] = [
  "server.read",
  "account.identity",
  "account.credits",
  "workspace.list",
  "workspace.token",
  "workspace.read",
  "link.visit",
  "session.open",
];

export const byRole: Record<Role, Action[]> = {
  viewer,
  collaborator: [
    ...viewer,
    "workspace.create",
    "workspace.write",
    "workspace.exec",
    "workspace.fork",
    "workspace.pause",
    "workspace.archive",
    "secret.grant",
    "external.use",
  ],
  owner: ordinary,
};

export function actionsFor(via: Via, administrator: boolean, role?: Role, scoped = false): Action[] {
  const all = (via === "credential" || via === "page") && administrator ? Action.options : byToken[via];
  const ofRole = role ? all.filter((action) => byRole[role].includes(action)) : all;
  return scoped ? except(ofRole, beyondScope) : ofRole;
}
