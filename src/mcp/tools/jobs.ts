import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { refusal } from "../../contract/errors.js";
import type { LogQuery } from "../../contract/jobs.js";
import type { Job } from "../../sdk/job.js";
import type { Workspace } from "../../sdk/workspace.js";
import { CommandOutput } from "../command-output.js";
import { denialsSince, denialsSoFar, describeDenials } from "../denials.js";
import { describeJob } from "../outcome.js";
import { clip, fitLines, listBytes } from "../text.js";
import { environment, readOnly, tool } from "../tool.js";
import { wait_ms } from "./arguments.js";

/** The stream of a job that runs has no end to wait for, so this is how long its past gets to arrive. */
const catchUpMs = 500;

const getJob = tool({
  name: "get_job",
  title: "Wait for a job, or read its log",
  description:
    "Waits for a job from run_command or run_many, and gives its outcome and the end of its output, as run_command " +
    "does. It works after a pause or a restart of the server, and turns an UNKNOWN into the real outcome. " +
    "With `search`, `from_line` or `service` it does not wait, and gives numbered lines of the log.",
  input: z.strictObject({
    environment,
    job: z.string().optional().describe("The job's id."),
    service: z.string().optional().describe("In place of `job`: the latest run of this service."),
    wait_ms,
    search: z.string().optional().describe("Only lines with this text, in any case."),
    from_line: z.int().optional().describe("The first line is 1. With -N, the last N lines."),
    lines: z.int().optional().describe("At most this many. Default: as many as fit."),
  }),
  annotations: readOnly,
  action: "workspace.read",
  async run({ environment, job: given, service, wait_ms, ...query }, { client, signal, progress }) {
    const workspace = client.workspace(environment);
    const id = service === undefined ? given : (await workspace.services.get(service)).exec_id;
    if (id === null)
      return `The service ${service} has not run in this environment yet. It starts when the environment does.`;
    if (id === undefined)
      throw refusal("invalid_request", { detail: "Give `job` or `service`.", remedy: "get_environment lists both." });
    const job = workspace.job(id);
    if (Object.keys(query).length > 0) return readLog(workspace, job, query);
    if (service !== undefined) return readLog(workspace, job, { from_line: -60 });

    const output = new CommandOutput(progress);
    try {
      const { outcome: hasEnded } = await job.status();
      const until = hasEnded ? signal : AbortSignal.any([signal, AbortSignal.timeout(Math.max(wait_ms, catchUpMs))]);
      const outcome = await job.watch(until, output.handlers);
      return output.answer(id, outcome, outcome ? [] : await denialsSoFar(workspace, job));
    } catch (error) {
      return output.unknown(error);
    }
  },
});

async function readLog(workspace: Workspace, job: Job, query: LogQuery): Promise<string> {
  const status = await job.status();
  const { lines, matches, total_lines, truncated } = await job.log(query);
  const fromEnd = (query.from_line ?? 1) < 0;
  const fitted = fitLines(
    fromEnd ? lines.toReversed() : lines,
    ({ n, text }) => `${n}: ${clip(stripVTControlCharacters(text), listBytes - 100)}`,
  );
  const shown = fromEnd ? fitted.lines.reverse() : fitted.lines;
  const next = (lines[shown.length - 1]?.n ?? 0) + 1;
  return [
    describeJob(status),
    ...(status.outcome
      ? describeDenials(status.outcome.denied, 1)
      : await denialsSince(workspace, status.started_at_ms, 1)),
    `${shown.length} of ${total_lines} lines${query.search ? `; ${matches} match` : ""}:`,
    ...shown,
    ...(!fromEnd && matches > shown.length
      ? [`${matches - shown.length} more follow. Go on with from_line ${next}.`]
      : []),
    ...(truncated ? ["The server has dropped part or all of this log, for its size or its age."] : []),
  ].join("\n");
}

const killJob = tool({
  name: "kill_job",
  title: "Kill a job",
  description:
    "Kills a job and all that it started. Harmless once the job has ended. A service would start again: use remove_service for that.",
  input: z.strictObject({ environment, job: z.string().describe("The job's id.") }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "workspace.exec",
  run: async ({ environment, job }, { client }) => describeJob(await client.workspace(environment).job(job).cancel()),
});

export const jobTools = [getJob, killJob];
