import { exitCodes, Failure, report } from "./failure.js";
import type { Output } from "./output.js";

/** Runs `work` with a signal that the first Ctrl-C aborts. A second one ends the program, as usual. */
export async function interruptible<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const controller = new AbortController();
  const abort = () => controller.abort();
  process.once("SIGINT", abort);
  try {
    return await work(controller.signal);
  } finally {
    process.off("SIGINT", abort);
  }
}

/**
 * The same, for work on files. If Ctrl-C ends it, `left` says what state they are in. It is given the error with which
 * the work ended, or nothing when a second Ctrl-C does not wait for that.
 */
export function stoppable<Result>(
  output: Output,
  left: string | ((error?: unknown) => string),
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const failure = (error?: unknown) => interrupted(typeof left === "string" ? left : left(error));
  const quit = () => {
    report(failure(), output);
    process.exit(exitCodes.interrupted);
  };
  return interruptible(async (signal) => {
    signal.addEventListener("abort", () => process.once("SIGINT", quit));
    try {
      return await work(signal);
    } catch (error) {
      // A terminal sends Ctrl-C to git too, so the error can be of any kind.
      throw signal.aborted ? failure(error) : error;
    } finally {
      process.off("SIGINT", quit);
    }
  });
}

export const interrupted = (left: string) =>
  Object.assign(new Failure("interrupted", "Interrupted.", left), { exitCode: exitCodes.interrupted });
