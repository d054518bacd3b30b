import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { refusal } from "../../contract/errors.js";
import { headers } from "../../contract/headers.js";
import { ExecEvent, ExecRequest, JobSummary, LogPage, LogQuery, WaitMs } from "../../contract/jobs.js";
import type { Command } from "../../core/jobs/jobs.js";
import type { Settings } from "../settings/settings.js";
import { execStream } from "./exec-stream.js";
import { route } from "./route.js";

const OneJob = z.object({ job: JobSummary });
const JobPath = Authority.extend({ job: z.string() });

/** All of a command but its program and its input. */
export function commandOf(
  { env, cwd, default_cwd, user, timeout_ms }: Partial<ExecRequest>,
  { execTimeoutMs }: Settings,
) {
  return {
    env: env ?? undefined,
    cwd: cwd ?? undefined,
    defaultCwd: default_cwd ?? undefined,
    user: user ?? undefined,
    timeoutMs: timeout_ms ?? execTimeoutMs,
  };
}

function stdinOf({ stdin, stdin_b64, stdin_follows }: ExecRequest): Command["stdin"] {
  if ([stdin, stdin_b64, stdin_follows || null].filter((given) => given != null).length > 1) {
    throw refusal("invalid_request", { detail: "Give only one of stdin, stdin_b64 and stdin_follows." });
  }
  if (stdin_follows) return "later";
  return stdin_b64 ? Buffer.from(stdin_b64, "base64") : stdin ? Buffer.from(stdin) : undefined;
}

export const jobRoutes = [
  route({
    method: "post",
    path: "/workspaces/:id/exec",
    summary: "Run a command, and stream its output. A dropped stream kills nothing",
    action: "workspace.exec",
    input: ExecRequest,
    answer: ExecEvent,
    stream: true,
    async handle({ core, settings, workspace, input }) {
      const waking = ["paused", "sealing"].includes(await core.views.state(workspace));
      const command = { ...commandOf(input, settings), argv: input.argv, stdin: stdinOf(input) };
      const extras = { idempotencyKey: input.idempotency_key ?? undefined, snapshot: input.snapshot ?? false };
      const { job, isNew, snapshotId } = await core.commands.start(workspace, command, extras);
      const stream = execStream(core.jobs, job, settings, waking && isNew);
      if (snapshotId) stream.headers.set(headers.snapshotId, snapshotId);
      if (!isNew) stream.headers.set(headers.replayed, "true");
      return stream;
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/jobs/:job/stdin",
    summary: "Stream the input of a job started with stdin_follows. If it is cut short, the job is killed",
    action: "workspace.exec",
    input: JobPath,
    answer: z.object({}),
    upload: true,
    async handle({ core, workspace, input, body }) {
      await core.jobs.feed(await core.commands.find(workspace, input.job), body());
      return {};
    },
  }),
  route({
    method: "get",
    path: "/workspaces/:id/jobs",
    summary: "A workspace's jobs, newest first",
    action: "workspace.read",
    input: Authority.extend({
      limit: z.coerce.number().int().min(1).max(1000).default(50),
      idempotency_key: z.string().optional(),
    }),
    answer: z.object({ jobs: z.array(JobSummary) }),
    handle: async ({ core, workspace, input }) => ({
      jobs: await core.commands.list(workspace, input.limit, input.idempotency_key),
    }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/jobs/:job",
    summary: "A job, with its outcome once it has ended, for which it waits up to wait_ms",
    action: "workspace.read",
    input: JobPath.extend({ wait_ms: WaitMs }),
    answer: OneJob,
    handle: async ({ core, workspace, input }) => ({
      job: await core.commands.wait(workspace, input.job, input.wait_ms),
    }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/jobs/:job/log",
    summary: "Lines of a job's output so far, by range or by search",
    action: "workspace.read",
    input: JobPath.extend(LogQuery.shape),
    answer: LogPage,
    handle: async ({ core, workspace, input }) => core.logs.read(await core.commands.find(workspace, input.job), input),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/jobs/:job/stream",
    summary: "A job's output from its start, and then its outcome",
    action: "workspace.read",
    input: JobPath,
    answer: ExecEvent,
    stream: true,
    async handle({ core, settings, workspace, input }) {
      const job = await core.commands.find(workspace, input.job);
      return execStream(core.jobs, job, settings, false);
    },
  }),
  route({
    method: "post",
    path: "/workspaces/:id/jobs/:job/cancel",
    summary: "Kill a job, and all that it started",
    action: "workspace.exec",
    input: Authority,
    answer: OneJob,
    handle: async ({ core, workspace, params }) => ({
      job: await core.jobs.cancel(await core.commands.find(workspace, params.job ?? "")),
    }),
  }),
];
