import { z } from "zod";
import { limits } from "./limits.js";

export const AuditEntry = z
  .object({
    id: z.string(),
    at_ms: z.int(),
    user_id: z.string().nullable().describe("Null for a sign-in that failed."),
    user_name: z.string().nullable(),
    credential_id: z.string().nullable().describe("The credential, key, device or browser session that was used."),
    via: z.string().nullable(),
    address: z.string().nullable(),
    action: z.string().describe("Such as workspaces.fork or keys.revoke."),
    workspace: z.object({ id: z.string(), name: z.string() }).nullable(),
    detail: z.record(z.string(), z.unknown()).describe("Names, ids and numbers; never a token, a value or content."),
    refused: z.string().nullable().describe("The refusal's code."),
  })
  .meta({ id: "AuditEntry" });
export type AuditEntry = z.infer<typeof AuditEntry>;

export const AuditQuery = z.object({
  user: z.string().optional().describe("An account's name or id."),
  workspace: z.string().optional().describe("A workspace's id, or the name that it had then."),
  action: z.string().optional().describe("Actions that start with this."),
  since_ms: z.coerce.number().int().min(0).optional(),
  before: z.string().optional().describe("The `next` of the page before."),
  limit: z.coerce.number().int().min(1).max(limits.page).optional().describe("100 by default."),
});
export type AuditQuery = z.infer<typeof AuditQuery>;

export const AuditPage = z.object({ entries: z.array(AuditEntry), next: z.string().nullable() });
export type AuditPage = z.infer<typeof AuditPage>;
