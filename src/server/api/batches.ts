import { availableParallelism } from "node:os";
import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { Batch, BatchRequest } from "../../contract/batches.js";
import { refusal } from "../../contract/errors.js";
import { WaitMs } from "../../contract/jobs.js";
import { limits } from "../../contract/limits.js";
import { authorize } from "../../core/accounts/principal.js";
import { commandOf } from "./jobs.js";
import { route } from "./route.js";

export const batchRoutes = [
  route({
    method: "post",
    path: "/batches",
    summary: "Run commands across many workspaces, a few at a time",
    action: "workspace.list",
    input: BatchRequest,
    answer: Batch,
    status: 201,
    async handle({ core, settings, principal, input }) {
      const commands = [];
      const stdin = input.stdin_b64 ? Buffer.from(input.stdin_b64, "base64") : undefined;
      for (const { workspaces, argv } of input.commands) {
        for (const workspace of await core.workspaces.match(principal, workspaces)) {
          authorize(principal, "workspace.exec", workspace);
          const env = { ...input.env, COPPICE_WORKSPACE: workspace.name };
          commands.push({ workspace, command: { ...commandOf(input, settings), argv, env, stdin } });
        }
        if (commands.length > limits.jobsInBatch) {
          throw refusal("invalid_request", {
            detail: "That is too many commands for one batch.",
            remedy: "Split it.",
            max_jobs: limits.jobsInBatch,
          });
        }
      }
      const id = await core.batches.start(commands, input.concurrency ?? Math.max(4, availableParallelism()));
      return core.batches.read(principal, id, 0);
    },
  }),
  route({
    method: "get",
    path: "/batches/:batch",
    summary: "A batch's results, for which it waits up to wait_ms",
    action: "workspace.list",
    input: Authority.extend({ batch: z.string(), wait_ms: WaitMs }),
    answer: Batch,
    handle: ({ core, principal, input }) => core.batches.read(principal, input.batch, input.wait_ms),
  }),
];
