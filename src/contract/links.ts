import { z } from "zod";
import { Authority } from "./accounts.js";

export const Port = z.int().min(1).max(65535);

export const PortRequest = Authority.extend({ port: Port });

export const PortShare = z
  .object({ token: z.string(), workspace_id: z.string(), port: Port, created_at_ms: z.int(), url: z.string() })
  .meta({ id: "PortShare" });
export type PortShare = z.infer<typeof PortShare>;

export const PortCheck = z
  .object({
    port: Port,
    running: z.boolean(),
    listening: z.boolean(),
    service: z.string().nullable().describe("The service that has this port."),
  })
  .describe("A check wakes nothing: in a workspace that is not running, nothing listens.")
  .meta({ id: "PortCheck" });
export type PortCheck = z.infer<typeof PortCheck>;
