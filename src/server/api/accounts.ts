import { z } from "zod";
import { Authority, Balance, IdentitySession, ServerInfo, SignIn } from "../../contract/accounts.js";
import { refusal } from "../../contract/errors.js";
import { version } from "../../contract/version.js";
import { route } from "./route.js";

/** Long enough for the answer to leave. */
const lastWordsMs = 20;

export const accountRoutes = [
  ...["/identity/session", "/operator/session"].map((path) =>
    route({
      method: "post",
      path,
      summary: "Trade a credential for a short-lived identity token",
      action: "account.identity",
      input: Authority,
      answer: IdentitySession,
      async handle({ core, principal }) {
        const { token, expires } = core.credentials.identityToken(principal);
        const { accountId, credentialId } = principal;
        return { user_id: accountId, principal_id: credentialId, identity_token: token, expires_at_ms: expires };
      },
    }),
  ),
  route({
    method: "post",
    path: "/credits/balance",
    summary: "The account's credits, and what it has used",
    action: "account.credits",
    input: Authority,
    answer: Balance,
    handle: ({ core, principal }) => core.plans.balance(principal.accountId),
  }),
  route({
    method: "post",
    path: "/browser-sessions",
    summary: "Make a URL that signs a browser in, once",
    action: "account.session",
    input: Authority,
    answer: SignIn,
    async handle({ core, principal, origins }) {
      const { token, expires } = await core.signIn.browsers.issue("signin", principal);
      return { url: `${origins.url}/signin?code=${token}`, expires_at_ms: expires };
    },
  }),
  route({
    method: "get",
    path: "/server",
    summary: "The server, and what this credential may do on it",
    action: "server.read",
    input: Authority,
    answer: ServerInfo,
    handle: async ({ core, principal, origins, settings }) => ({
      version,
      url: origins.url,
      node: core.node,
      fleet: settings.fleet !== undefined,
      user_id: principal.accountId,
      user_name: (await core.users.find(principal.accountId)).name,
      role: principal.role ?? null,
      actions: principal.actions,
      workspace_id: principal.workspaceId ?? null,
      exec_timeout_ms: settings.execTimeoutMs,
      exec_grace_ms: settings.execGraceMs,
      limitations: core.limitations,
    }),
  }),
  route({
    method: "post",
    path: "/server/stop",
    summary: "Pause every workspace, and end the server",
    action: "server.stop",
    input: Authority,
    answer: z.object({ paused: z.int() }),
    async handle({ core, health, end, settings }) {
      if (settings.fleet) {
        throw refusal("invalid_request", {
          detail: "This server is a fleet, which Kubernetes keeps running. Nothing was paused.",
          remedy: "Pause workspaces with `coppice pause`, or empty a node with `kubectl drain`.",
        });
      }
      const paused = await health.draining(() => core.lifecycle.drain());
      await core.jobs.settled();
      setTimeout(end, lastWordsMs);
      return { paused };
    },
  }),
];
