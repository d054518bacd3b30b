import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { Secret, SecretRequest, SecretSource, StaleService } from "../../contract/secrets.js";
import type { Core } from "../../core/core.js";
import { route } from "./route.js";

const OneSecret = z.object({
  secret: Secret,
  stale_services: z.array(StaleService).describe("They run, and follow the change only once they are restarted."),
});
const SecretPath = Authority.extend({ secret: z.string() });

async function changed(core: Core, accountId: string, secret: Secret) {
  return { secret, stale_services: await core.services.stale(accountId, secret.name) };
}

export const secretRoutes = [
  route({
    method: "post",
    path: "/secrets",
    summary: "Add a secret. No route gives its value back",
    action: "secret.manage",
    input: Authority.extend(SecretRequest.shape),
    answer: OneSecret,
    status: 201,
    invalid: "invalid_secret",
    handle: async ({ core, principal, input }) =>
      changed(core, principal.accountId, await core.secrets.add(principal, input)),
  }),
  route({
    method: "get",
    path: "/secrets",
    summary: "The account's secrets, each with the live workspaces that have it",
    action: "secret.grant",
    input: Authority,
    answer: z.object({ secrets: z.array(Secret.extend({ workspaces: z.array(z.string()) })) }),
    handle: async ({ core, principal }) => ({ secrets: await core.secrets.list(principal.accountId) }),
  }),
  route({
    method: "post",
    path: "/secrets/:secret/rotate",
    summary: "Give a secret a new value",
    action: "secret.manage",
    input: SecretPath.extend(SecretSource.shape),
    answer: OneSecret,
    invalid: "invalid_secret",
    handle: async ({ core, principal, input }) =>
      changed(core, principal.accountId, await core.secrets.rotate(principal, input.secret, input)),
  }),
  route({
    method: "post",
    path: "/secrets/:secret/remove",
    summary: "Take a secret from every workspace, and forget it",
    action: "secret.manage",
    input: SecretPath,
    answer: OneSecret,
    handle: async ({ core, principal, input }) =>
      changed(core, principal.accountId, await core.secrets.remove(principal.accountId, input.secret)),
  }),
  route({
    method: "post",
    path: "/server/rotate-secrets-key",
    summary: "Encrypt every secret under a new key",
    action: "server.configure",
    input: Authority,
    answer: z.object({
      resealed: z.int(),
      unreadable: z.int().describe("Sealed with a key that the server does not have."),
    }),
    handle: ({ core }) => core.vault.rotateKey(),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/secrets",
    summary: "The secrets that a workspace has",
    action: "workspace.read",
    input: Authority,
    answer: z.object({ secrets: z.array(Secret) }),
    handle: async ({ core, workspace }) => ({ secrets: await core.secrets.of(workspace) }),
  }),
  ...(["grant", "revoke"] as const).map((verb) =>
    route({
      method: "post",
      path: `/workspaces/:id/secrets/:secret/${verb}`,
      summary: `${verb === "grant" ? "Give a secret to" : "Take a secret from"} a workspace and its forks`,
      action: "secret.manage",
      input: SecretPath,
      answer: OneSecret,
      handle: async ({ core, workspace, input }) =>
        changed(core, workspace.account_id, await core.secrets.setGranted(workspace, input.secret, verb === "grant")),
    }),
  ),
];
