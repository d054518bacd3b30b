import { constants } from "node:os";
import type { Outcome } from "../sdk/index.js";
import { exitCodes } from "./failure.js";

/** The code that a shell would give for the command. */
export function exitCodeOf({
  timed_out,
  exit_code,
  signal,
}: Pick<Outcome, "timed_out" | "exit_code" | "signal">): number {
  if (timed_out) return exitCodes.timedOut;
  if (exit_code !== null) return exit_code;
  // Real-time signals have a number in place of a name.
  const number = constants.signals[signal as NodeJS.Signals] ?? Number(signal?.match(/\d+$/)?.[0]);
  return number ? 128 + number : exitCodes.coppiceFailed;
}
