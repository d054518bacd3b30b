import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { ExecEvent, ExecRequest, JobSummary } from "../../contract/jobs.js";
import { summaryOf } from "../../core/jobs/jobs.js";
import { execStream } from "./exec-stream.js";
import { route } from "./route.js";

const OneJob = z.object({ job: JobSummary });
const JobPath = Authority.extend({ job: z.string() });

export const jobRoutes = [
  route({
    method: "post",
    path: "/workspaces/:id/exec",
    summary: "Run a command, and stream its output. A dropped stream kills nothing",
    action: "workspace.exec",
    input: ExecRequest,
    answer: ExecEvent,
    stream: true,
    async handle({ core, settings, workspace, input: { argv, env, cwd, default_cwd, timeout_ms } }) {
      const waking = ["paused", "sealing"].includes(await core.views.state(workspace));
      const timeoutMs = timeout_ms ?? settings.execTimeoutMs;
      const job = await core.jobs.start(workspace, {
        argv,
        env: env ?? undefined,
        cwd: cwd ?? undefined,
        defaultCwd: default_cwd ?? undefined,
        timeoutMs,
      });
      return execStream(core.jobs, job, settings, waking);
    },
  }),
  route({
    method: "get",
    path: "/workspaces/:id/jobs",
    summary: "A workspace's jobs, newest first",
    action: "workspace.read",
    input: Authority.extend({ limit: z.coerce.number().int().min(1).max(1000).default(50) }),
    answer: z.object({ jobs: z.array(JobSummary) }),
    handle: async ({ core, workspace, input }) => ({ jobs: await core.jobs.list(workspace, input.limit) }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/jobs/:job",
    summary: "A job, with its outcome once it has ended",
    action: "workspace.read",
    input: JobPath,
    answer: OneJob,
    handle: async ({ core, workspace, input }) => ({ job: summaryOf(await core.jobs.find(workspace, input.job)) }),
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
      const job = await core.jobs.find(workspace, input.job);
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
      job: await core.jobs.cancel(await core.jobs.find(workspace, params.job ?? "")),
    }),
  }),
];
