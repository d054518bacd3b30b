import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import { isPattern } from "../../contract/patterns.js";
import type { Batch } from "../../sdk/index.js";
import { timeoutMs, wholeNumber } from "../arguments.js";
import { SubcommandWithArgv } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes, Failure } from "../failure.js";
import { followJob } from "../follow.js";
import { standardInput } from "../input.js";
import { interruptible } from "../interrupt.js";
import { describeOutcome } from "../outcome.js";
import { duration, shorten, table } from "../text.js";

interface RunOptions {
  cwd?: string;
  env?: Record<string, string>;
  user?: string;
  timeout?: number;
  stdin?: boolean;
  detach?: boolean;
  snapshot?: boolean;
  idempotencyKey?: string;
  concurrency?: number;
}

export function runCommands(context: Context): SubcommandWithArgv[] {
  const command = new SubcommandWithArgv("run", {
    summary: "Run a command in a workspace, or in many",
    details:
      "There is no shell. Exits with the command's code: 128+N for signal N, 124 for a timeout, and 125 when " +
      "Coppice itself failed or the outcome is UNKNOWN. Ctrl-C cancels the command. " +
      "With a pattern, prints one table, and exits with 1 unless every command exited with 0.",
    examples: [
      "coppice run app -- npm test",
      "coppice run 'app-*' -- npm test",
      "coppice run app --snapshot -- npm update",
    ],
  });
  command.failureCode = exitCodes.coppiceFailed;
  command
    .usage("<name> [options] -- <argv...>")
    .argument("<name>", "the workspace, which wakes if it is paused; or several, as in 'app-*' or a,b")
    .argument("[argv...]", "the program and its arguments")
    .withSetting()
    .option("--timeout <time>", "kill it after this long: 90s, 10m, 2h (default: the server's, 10m)", timeoutMs)
    .option("--stdin", "pass standard input on, whatever it is (default: if it is a pipe or a file)")
    .option("-n, --no-stdin", "pass none on")
    .option("-d, --detach", "print the job's id, and leave it running")
    .option("--snapshot", "take a snapshot first")
    .option("--idempotency-key <key>", "if this key was used before, show that job and run nothing")
    .option(
      "--concurrency <n>",
      "with a pattern, how many at once (default: the cores, and at least 4)",
      wholeNumber(1, limits.jobsInBatch),
    )
    .action(async (name: string, argv: string[], options: RunOptions) => {
      if (argv.length === 0) {
        throw refusal("empty_argv", { remedy: `Give the program and its arguments: coppice run ${name} -- npm test` });
      }
      command.exitCode = await (isPattern(name) ? runMany : runOne)(context, name, argv, options);
    });
  return [command];
}

async function runOne(
  context: Context,
  name: string,
  argv: string[],
  { timeout, detach, stdin: wanted, ...options }: RunOptions,
) {
  const { client, output } = context;
  if (detach && wanted)
    throw new Failure("invalid_usage", "A detached command gets no input.", "Leave out --stdin or --detach.");
  const stdin = detach ? undefined : standardInput(wanted, output);
  const job = async () => {
    const started = await client.workspace(name).start(argv, { ...options, stdin, timeoutMs: timeout });
    if (started.snapshotId) output.note(`To undo it: coppice rewind ${name} ${started.snapshotId}`);
    return started;
  };
  if (!detach) {
    const following = interruptible((interrupt) => followJob(context, { workspace: name, job, interrupt }));
    return following.finally(() => stdin && process.stdin.destroy());
  }
  const started = await job();
  await started.watch(AbortSignal.abort());
  output.result({ exec_id: started.id, snapshot_id: started.snapshotId }, started.id);
  return 0;
}

async function runMany({ client, output, progress }: Context, workspaces: string, argv: string[], options: RunOptions) {
  const { timeout, stdin, detach, snapshot, idempotencyKey, ...shared } = options;
  if (stdin || detach || idempotencyKey) {
    throw new Failure(
      "invalid_usage",
      "--stdin, --detach and --idempotency-key are for one workspace.",
      "Leave them out, or name one.",
    );
  }
  const label = shorten(`before ${argv.join(" ").replace(/\p{Cc}+/gu, " ")}`, 80);
  if (snapshot) for (const workspace of await client.match(workspaces)) await workspace.snapshot(label);

  return interruptible(async (signal) => {
    const batch = await progress.during("Starting", (update) => {
      const onProgress = ({ results }: Batch) =>
        update(`${results.filter(({ outcome }) => outcome).length} of ${results.length} have ended`);
      return client.batches.run([{ workspaces, argv }], { ...shared, timeoutMs: timeout, signal, onProgress });
    });
    const rows = batch.results.map(({ workspace, outcome, changes, last_output, exec_id }) => [
      workspace.name,
      describeOutcome(outcome),
      outcome ? duration(outcome.duration_ms) : "-",
      changes ? `+${changes.added} -${changes.removed}` : "-",
      exec_id,
      shorten(last_output, 80),
    ]);
    output.result(batch, table([["WORKSPACE", "OUTCOME", "TOOK", "LINES", "JOB", "LAST OUTPUT"], ...rows]));
    const denials = batch.results.flatMap(({ outcome }) => outcome?.denied ?? []);
    for (const reason of new Map(denials.map(({ host, reason }) => [host, reason])).values()) output.note(reason);
    if (signal.aborted) return exitCodes.interrupted;
    return batch.results.every(({ outcome }) => outcome?.exit_code === 0) ? 0 : exitCodes.failed;
  });
}
