import { z } from "zod";
import { Authority } from "./accounts.js";
import { ExecRequest, JobSummary } from "./jobs.js";
import { limits } from "./limits.js";
import { WorkspaceRef } from "./workspaces.js";

const Pattern = z.string().min(1).max(16_384).describe("Names or ids, with `*` and `?`, separated by commas.");

export const BatchRequest = Authority.extend({
  commands: z
    .array(z.object({ workspaces: Pattern, argv: ExecRequest.shape.argv }))
    .min(1)
    .max(limits.jobsInBatch),
  ...ExecRequest.pick({ env: true, cwd: true, user: true, timeout_ms: true, stdin_b64: true }).shape,
  concurrency: z
    .int()
    .min(1)
    .max(limits.jobsInBatch)
    .nullish()
    .describe("Default: the machine's cores, and at least 4."),
});
export type BatchRequest = z.infer<typeof BatchRequest>;

export const LinesChanged = z.object({ files: z.int(), added: z.int(), removed: z.int() });
export type LinesChanged = z.infer<typeof LinesChanged>;

export const Batch = z
  .object({
    batch_id: z.string(),
    done: z.boolean(),
    results: z.array(
      JobSummary.extend({
        workspace: WorkspaceRef,
        changes: LinesChanged.nullable().describe("As the diff gave them when the command ended; null with no diff."),
        last_output: z.string().describe("The last line that holds anything."),
      }),
    ),
  })
  .meta({ id: "Batch" });
export type Batch = z.infer<typeof Batch>;
