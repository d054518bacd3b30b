import { OutcomeUnknown } from "../sdk/errors.js";
import type { Job } from "../sdk/job.js";
import type { Context } from "./context.js";
import { exitCodes, Failure } from "./failure.js";
import { exitCodeOf } from "./outcome.js";
import type { Output } from "./output.js";
import { Tail } from "./tail.js";

/** With `--json`, this much of the end of each stream goes into the result. */
const jsonOutputBytes = 16 * 1024 * 1024;

export interface Following {
  workspace: string;
  job: () => Job | Promise<Job>;
  /**
   * Given by whoever started the job, which is then cancelled when this aborts or when no one reads its output any
   * more. Without it the job is only watched.
   */
  interrupt?: AbortSignal;
}

/** Shows a job's output, and resolves to the code to exit with. */
export async function followJob({ output, progress }: Context, following: Following): Promise<number> {
  const { workspace, interrupt } = following;
  const readerLeft = new AbortController();
  const signal = interrupt && AbortSignal.any([interrupt, readerLeft.signal]);
  const tails = { 1: new Tail(jsonOutputBytes), 2: new Tail(jsonOutputBytes) };
  let job: Job | undefined;
  const replay = () => `\`coppice jobs ${workspace}${job ? ` ${job.id}` : ""}\``;

  const pass = async (fd: 1 | 2, data: Uint8Array) => {
    try {
      await writeUnlessAborted(output, fd, data, signal);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code !== "EPIPE") {
        const remedy = `The job was not cancelled. ${replay()} gives its output and exit code.`;
        throw new Failure("output_failed", `Cannot write the command's output (${message}).`, remedy);
      }
      readerLeft.abort();
      if (!interrupt) throw error;
    }
  };

  try {
    const outcome = await progress.during(`Running in ${workspace}`, async () => {
      job = await following.job();
      return job.follow({ signal, onOutput: output.json ? (fd, data) => tails[fd].add(data) : pass });
    });

    if (output.json) {
      const [stdout, stderr] = [tails[1].read(), tails[2].read()];
      const result = {
        exec_id: job?.id,
        ...outcome,
        truncated: outcome.truncated || stdout.droppedBytes + stderr.droppedBytes > 0,
        stdout: stdout.text,
        stderr: stderr.text,
        stdout_dropped_bytes: stdout.droppedBytes,
        stderr_dropped_bytes: stderr.droppedBytes,
      };
      output.result(result, "");
    }
    if (signal?.aborted && outcome.ended_by === "cancel") {
      if (!interrupt?.aborted) return exitCodes.brokenPipe;
      output.note(`Cancelled job ${job?.id}.`);
      return exitCodes.interrupted;
    }
    for (const { reason } of outcome.denied ?? []) output.note(reason);
    if (outcome.truncated) output.note("coppice: some of the command's output is missing.");
    return exitCodeOf(outcome);
  } catch (error) {
    if (error instanceof OutcomeUnknown) {
      const remedy = error.execId
        ? `${replay()} gives its output and real outcome.`
        : `\`coppice jobs ${workspace}\` shows what the server knows of it.`;
      throw new Failure("outcome_unknown", error.message, remedy, { exec_id: job?.id ?? null });
    }
    if (readerLeft.signal.aborted) return exitCodes.brokenPipe;
    throw error;
  }
}

/** A cancelled job's outcome comes after its output, so a reader that has stalled must not hold that up. */
function writeUnlessAborted(output: Output, fd: 1 | 2, data: Uint8Array, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) return resolve();
    const giveUp = () => resolve();
    signal?.addEventListener("abort", giveUp);
    output
      .write(fd, data)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", giveUp));
  });
}
