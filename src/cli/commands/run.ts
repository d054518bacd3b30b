import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import { isPattern } from "../../contract/patterns.js";
import { describeOutcome, duration } from "../../contract/wording.js";
import { BatchUnknown } from "../../sdk/batches.js";
import type { Batch } from "../../sdk/index.js";
import { timeoutMs, wholeNumber } from "../arguments.js";
import { SubcommandWithArgv } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes, Failure } from "../failure.js";
import { followJob } from "../follow.js";
import { standardInput, wasInputMissed } from "../input.js";
import { interruptible } from "../interrupt.js";
import { shorten, table } from "../text.js";
import { readAtMost } from "../whole-input.js";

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
      const code = await (isPattern(name) ? runMany : runOne)(context, name, argv, options);
      command.exitCode = code === 0 && wasInputMissed() ? exitCodes.coppiceFailed : code;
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

const sharedInputBytes = 512 * 1024;
const slowInputMs = 3000;

/** Every command gets the same, so it is read to its end before any starts. */
async function sharedInput({ output }: Context, wanted: boolean | undefined): Promise<Buffer | undefined> {
  const input = standardInput(wanted, output);
  if (!input) return undefined;
  const slow = setTimeout(
    () => output.error("waiting for the end of standard input. --no-stdin passes none."),
    slowInputMs,
  );
  const bytes = await readAtMost(input, sharedInputBytes).finally(() => clearTimeout(slow));
  if (bytes) return bytes.length > 0 ? bytes : undefined;
  const remedy = "Nothing was run. Put it in a file with `coppice cp`, or pass none with --no-stdin.";
  throw new Failure("invalid_usage", "The input for several workspaces is over 512 KiB.", remedy);
}

function unknown({ message, batchId, batch }: BatchUnknown): Failure {
  const jobs = (batch?.results ?? []).map(({ workspace, exec_id }) => ({ workspace: workspace.name, exec_id }));
  const remedy = batch
    ? [
        "These give each one's output and real outcome, or say that it never ran:",
        ...jobs.map(({ workspace, exec_id }) => `  coppice wait ${workspace} ${exec_id}`),
      ].join("\n")
    : "`coppice jobs NAME` shows what the server knows of each workspace's.";
  return new Failure("outcome_unknown", message, remedy, { batch_id: batchId ?? null, jobs });
}

async function runMany(context: Context, workspaces: string, argv: string[], options: RunOptions) {
  const { client, output, progress } = context;
  const { timeout, stdin: wanted, detach, snapshot, idempotencyKey, ...shared } = options;
  if (detach || idempotencyKey) {
    throw new Failure(
      "invalid_usage",
      "--detach and --idempotency-key are for one workspace.",
      "Leave them out, or name one.",
    );
  }
  const stdin = await sharedInput(context, wanted);
  const label = shorten(`before ${argv.join(" ").replace(/\p{Cc}+/gu, " ")}`, 80);
  const snapshots = new Map<string, string>();
  for (const workspace of snapshot ? await client.match(workspaces) : []) {
    const { id } = await workspace.snapshot(label);
    snapshots.set(workspace.id, id);
    output.note(`To undo it: coppice rewind ${workspace.name} ${id}`);
  }

  return interruptible(async (signal) => {
    const batch = await progress.during("Starting", (update) => {
      const onProgress = ({ results }: Batch) =>
        update(`${results.filter(({ outcome }) => outcome).length} of ${results.length} have ended`);
      return client.batches
        .run([{ workspaces, argv }], { ...shared, stdin, timeoutMs: timeout, signal, onProgress })
        .catch((error) => Promise.reject(error instanceof BatchUnknown ? unknown(error) : error));
    });
    const results = batch.results.map((each) => ({ ...each, snapshot_id: snapshots.get(each.workspace.id) }));
    const rows = batch.results.map(({ workspace, outcome, changes, last_output, exec_id }) => [
      workspace.name,
      describeOutcome(outcome),
      outcome ? duration(outcome.duration_ms) : "-",
      changes ? `+${changes.added} -${changes.removed}` : "-",
      exec_id,
      shorten(last_output, 80),
    ]);
    output.result(
      { ...batch, results },
      table([["WORKSPACE", "OUTCOME", "TOOK", "LINES", "JOB", "LAST OUTPUT"], ...rows]),
    );
    for (const { workspace, outcome } of batch.results)
      if (outcome?.notice) output.note(`${workspace.name}: ${outcome.notice}`);
    const denials = batch.results.flatMap(({ outcome }) => outcome?.denied ?? []);
    for (const reason of new Map(denials.map(({ host, reason }) => [host, reason])).values()) output.note(reason);
    if (signal.aborted) return exitCodes.interrupted;
    return batch.results.every(({ outcome }) => outcome?.exit_code === 0) ? 0 : exitCodes.failed;
  }).finally(() => wanted !== false && process.stdin.destroy());
}
