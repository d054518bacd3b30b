import { ago, describeOutcome, duration, shellWords } from "../../contract/wording.js";
import { timeoutMs, wholeNumber } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes, Failure } from "../failure.js";
import { followJob } from "../follow.js";
import { type LogOptions, showLog, withLogOptions } from "../log.js";
import { exitCodeOf } from "../outcome.js";
import { shorten } from "../text.js";

export function jobCommands(context: Context): Subcommand[] {
  return [jobs(context), logs(context), wait(context), cancel(context)];
}

const naming = (command: Subcommand) =>
  command.argument("<name>", "the workspace").argument("<job>", "the job's id, from `coppice jobs`");

function logs(context: Context) {
  const command = new Subcommand("logs", {
    summary: "Read or search a job's output so far",
    examples: ["coppice logs app JOB --tail 20", "coppice logs app JOB --search error"],
  });
  return withLogOptions(naming(command)).action(async (name: string, id: string, options: LogOptions) => {
    command.exitCode = await showLog(context, name, context.client.workspace(name).job(id), options);
  });
}

function wait({ client, output, progress }: Context) {
  const command = new Subcommand("wait", {
    summary: "Wait for a job, and exit as `run` does",
    examples: ["coppice wait app $(coppice run app --detach -- make)"],
  });
  command.failureCode = exitCodes.coppiceFailed;
  return naming(command)
    .option("--timeout <time>", "give up after this long, which kills nothing", timeoutMs)
    .action(async (name: string, id: string, { timeout }: { timeout?: number }) => {
      const job = await progress.during("Waiting", () => client.workspace(name).job(id).wait(timeout));
      if (!job.outcome) throw new Failure("still_running", `Job ${id} is still running.`, "Wait again, or cancel it.");
      output.result({ job }, describeOutcome(job.outcome));
      command.exitCode = exitCodeOf(job.outcome);
    });
}

function jobs(context: Context) {
  const { client, output } = context;
  return new Subcommand("jobs", {
    summary: "List a workspace's jobs, or follow one",
    details:
      "Given a job, shows its output from the start, waits for its end and exits as `run` does: " +
      "this turns an UNKNOWN into the real outcome. Ctrl-C leaves the job running.",
    examples: ["coppice jobs app", "coppice jobs app JOB"],
  })
    .argument("<name>", "the workspace")
    .argument("[job]", "the id of the job to follow")
    .option("--limit <n>", "how many to list, newest first", wholeNumber(1, 1000), 50)
    .action(async (name: string, id: string | undefined, { limit }: { limit: number }, command: Subcommand) => {
      if (id !== undefined) {
        command.failureCode = exitCodes.coppiceFailed;
        command.exitCode = await followJob(context, { workspace: name, job: () => client.workspace(name).job(id) });
        return;
      }
      const found = await client.workspace(name).jobs(limit);
      const rows = found.map(({ exec_id, argv, started_at_ms, queued, outcome }) => [
        exec_id,
        queued ? "waiting" : describeOutcome(outcome),
        ago(started_at_ms),
        outcome ? duration(outcome.duration_ms) : "-",
        shorten(shellWords(argv), 80),
      ]);
      const heading = ["JOB", "OUTCOME", "STARTED", "TOOK", "COMMAND"];
      output.list({ jobs: found }, heading, rows, `No command has run in ${name}.`);
    });
}

function cancel({ client, output, progress }: Context) {
  return naming(
    new Subcommand("cancel", {
      summary: "Kill a job and all that it started",
      details: "Harmless once the job has ended.",
      examples: ["coppice cancel app JOB"],
    }),
  )
    .alias("kill")
    .action(async (name: string, id: string) => {
      const job = await progress.during("Cancelling", () => client.workspace(name).job(id).cancel());
      const hadEnded = job.outcome && job.outcome.ended_by !== "cancel";
      output.result(
        { job },
        hadEnded ? `Job ${id} had already ended: ${describeOutcome(job.outcome)}.` : `Cancelled job ${id}.`,
      );
    });
}
