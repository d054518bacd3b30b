import { z } from "zod";
import { Authority } from "./accounts.js";
import { limits } from "./limits.js";
import { linkAccesses } from "./link-terms.js";

export const Port = z.int().min(1).max(65535);

export const PortRequest = Authority.extend({ port: Port });

const Access = z.enum(linkAccesses);

const LinkTerms = z.object({
  access: Access.optional().describe("Left out, an open link keeps its own, and a new one is `signed_in`."),
  expires_in_ms: z
    .int()
    .min(1)
    .max(limits.lifetimeMs)
    .nullish()
    .describe("From now; null for never. Left out, an open link keeps its expiry, and a new one has none."),
});
export type LinkTerms = z.infer<typeof LinkTerms>;

export const ExposeRequest = PortRequest.extend(LinkTerms.shape);

const EntryOptions = z.object({
  path: z.string().startsWith("/").max(4096).optional().describe("Where on the link to land. Default: `/`."),
  embedded: z.boolean().optional().describe("For an iframe in a page of the server's own origin."),
});
export type EntryOptions = z.infer<typeof EntryOptions>;

export const EntryRequest = PortRequest.extend(EntryOptions.shape);

export const LinkEntry = z.object({ url: z.string(), expires_at_ms: z.int() }).meta({ id: "LinkEntry" });
export type LinkEntry = z.infer<typeof LinkEntry>;

export const PortShare = z
  .object({
    token: z.string(),
    workspace_id: z.string(),
    port: Port,
    created_at_ms: z.int(),
    url: z.string(),
    access: Access,
    expires_at_ms: z.int().nullable(),
  })
  .meta({ id: "PortShare" });
export type PortShare = z.infer<typeof PortShare>;

export const PortCheck = z
  .object({
    port: Port,
    running: z.boolean(),
    listening: z.boolean(),
    service: z.string().nullable().describe("The service that has this port."),
    start_command: z.boolean().describe("The port is a dev container's, whose postStartCommand runs at each start."),
  })
  .describe("A check wakes nothing: in a workspace that is not running, nothing listens.")
  .meta({ id: "PortCheck" });
export type PortCheck = z.infer<typeof PortCheck>;
