import { z } from "zod";
import { ExecRequest, Outcome } from "./jobs.js";
import { Port } from "./links.js";
import { Name } from "./workspaces.js";

export const ServiceRequest = ExecRequest.pick({ argv: true, env: true, cwd: true, user: true }).extend({
  name: Name,
  port: Port.nullish().describe("A visit to this port's link waits for the service to listen."),
});
export type ServiceRequest = z.infer<typeof ServiceRequest>;

export const Service = z
  .object({
    name: z.string(),
    argv: z.array(z.string()),
    port: Port.nullable(),
    state: z.enum(["running", "restarting", "stopped"]).describe("It is stopped while its workspace does not run."),
    failures: z.int().describe("How many times in a row it has ended soon after its start."),
    stale_secrets: z
      .array(z.string())
      .describe("Secrets that have changed since its run started. A restart follows them."),
    exec_id: z.string().nullable().describe("The job of its latest run, which has its log."),
    last_outcome: Outcome.nullable().describe("Of the latest run that has ended."),
  })
  .meta({ id: "Service" });
export type Service = z.infer<typeof Service>;
