import { refusal } from "../../contract/errors.js";
import { timeoutMs, variables, wholeNumber } from "../arguments.js";
import { Subcommand, SubcommandWithArgv } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes } from "../failure.js";
import { followJob } from "../follow.js";
import { interruptible } from "../interrupt.js";
import { describeOutcome } from "../outcome.js";
import { ago, duration, shellWords, shorten, table } from "../text.js";

export function jobCommands(context: Context): Subcommand[] {
  return [run(context), jobs(context), cancel(context)];
}

interface RunOptions {
  cwd?: string;
  env?: Record<string, string>;
  timeout?: number;
}

function run(context: Context) {
  const command = new SubcommandWithArgv("run", {
    summary: "Run a command in a workspace",
    details:
      "There is no shell and no standard input. Exits with the command's code: 128+N for signal N, 124 for a " +
      "timeout, and 125 when Coppice itself failed or the outcome is UNKNOWN. Ctrl-C cancels the command.",
    examples: ["coppice run app -- npm test", "coppice run app --env CI=1 --timeout 30m -- sh -c 'npm ci && make'"],
  });
  command.failureCode = exitCodes.coppiceFailed;
  return command
    .usage("<name> [options] -- <argv...>")
    .argument("<name>", "the workspace, which wakes if it is paused")
    .argument("[argv...]", "the program and its arguments")
    .option("--cwd <dir>", "where to run; relative to $HOME/work if that exists, or else to $HOME")
    .option("--env <name=value>", "set a variable; may be repeated", variables)
    .option("--timeout <time>", "kill it after this long: 90s, 10m, 2h (default: the server's, 10m)", timeoutMs)
    .action(async (name: string, argv: string[], { cwd, env, timeout }: RunOptions) => {
      if (argv.length === 0) {
        throw refusal("empty_argv", { remedy: `Give the program and its arguments: coppice run ${name} -- npm test` });
      }
      const job = () => context.client.workspace(name).start(argv, { cwd, env, timeoutMs: timeout });
      command.exitCode = await interruptible((interrupt) => followJob(context, { workspace: name, job, interrupt }));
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
      const rows = found.map(({ exec_id, argv, started_at_ms, outcome }) => [
        exec_id,
        describeOutcome(outcome),
        ago(started_at_ms),
        outcome ? duration(outcome.duration_ms) : "-",
        shorten(shellWords(argv), 80),
      ]);
      const heading = ["JOB", "OUTCOME", "STARTED", "TOOK", "COMMAND"];
      output.result({ jobs: found }, rows.length ? table([heading, ...rows]) : "");
      if (!rows.length) output.note(`No command has run in ${name}.`);
    });
}

function cancel({ client, output, progress }: Context) {
  return new Subcommand("cancel", {
    summary: "Kill a job and all that it started",
    details: "Harmless once the job has ended.",
    examples: ["coppice cancel app JOB"],
  })
    .argument("<name>", "the workspace")
    .argument("<job>", "the job's id, from `coppice jobs`")
    .action(async (name: string, id: string) => {
      const job = await progress.during("Cancelling", () => client.workspace(name).job(id).cancel());
      const hadEnded = job.outcome && job.outcome.ended_by !== "cancel";
      output.result(
        { job },
        hadEnded ? `Job ${id} had already ended: ${describeOutcome(job.outcome)}.` : `Cancelled job ${id}.`,
      );
    });
}
