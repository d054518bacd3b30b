import { z } from "zod";
import { roles } from "./roles.js";

/** What a request can ask for. One function on the server decides each. */
export const Action = z.enum([
  "account.identity",
  "account.session",
  "account.credits",
  "server.read",
  "server.stop",
  "server.configure",
  "workspace.create",
  "workspace.list",
  "workspace.token",
  "workspace.read",
  "workspace.write",
  "workspace.exec",
  "workspace.fork",
  "workspace.pause",
  "workspace.archive",
  "workspace.delete",
  "image.manage",
  "link.manage",
  "link.visit",
  "session.open",
  "session.manage",
  "secret.grant",
  "secret.manage",
  "network.manage",
  "external.use",
  "external.manage",
  "key.manage",
  "user.manage",
  "audit.read",
]);
export type Action = z.infer<typeof Action>;

/** Fields that can stand in for the `Authorization` header. */
export const Authority = z.object({
  user_id: z.string().optional().describe("Refused unless it is the credential's account."),
  identity_token: z.string().optional(),
  biscuit: z.string().optional(),
});

export const IdentitySession = z
  .object({ user_id: z.string(), principal_id: z.string(), identity_token: z.string(), expires_at_ms: z.int() })
  .meta({ id: "IdentitySession" });
export type IdentitySession = z.infer<typeof IdentitySession>;

export const Balance = z
  .object({
    balance_millicredits: z.int(),
    balance_credits: z.number(),
    unit: z.string(),
    updated_at_ms: z.int(),
    unlimited: z.boolean(),
    used_millicredits: z.int().describe("All that the account's workspaces have used, those running now included."),
  })
  .meta({ id: "Balance" });
export type Balance = z.infer<typeof Balance>;

export const ServerInfo = z
  .object({
    version: z.string(),
    url: z.string(),
    node: z.string().describe("The machine's name, or the fleet's."),
    fleet: z.boolean().describe("Workspaces run on many nodes."),
    user_id: z.string(),
    user_name: z.string(),
    role: z.enum(roles).nullable().describe("An API key's, or a remote connector's."),
    actions: z.array(Action).describe("What this credential may do."),
    workspace_id: z.string().nullable().describe("The only workspace that it can touch, if it is so confined."),
    exec_timeout_ms: z.int(),
    exec_grace_ms: z.int(),
    limitations: z.array(z.string()).describe("What workspaces cannot do on this machine."),
  })
  .meta({ id: "ServerInfo" });
export type ServerInfo = z.infer<typeof ServerInfo>;

export const SignIn = z.object({ url: z.string(), expires_at_ms: z.int() }).meta({ id: "SignIn" });
export type SignIn = z.infer<typeof SignIn>;
