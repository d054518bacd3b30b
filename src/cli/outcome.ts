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

const endings = {
  timeout: "timed out",
  cancel: "cancelled",
  pause: "ended by a pause",
  memory: "out of memory",
  crash: "ended with its workspace",
  lost: "UNKNOWN",
};

export function describeOutcome(outcome: Outcome | null): string {
  if (!outcome) return "running";
  if (outcome.refusal) return `never ran: ${outcome.refusal.error}`;
  if (outcome.pause_reason) return `ended by a pause: ${outcome.pause_reason.error}`;
  if (outcome.exceeded?.memory_bytes && outcome.exit_code) return `exit ${outcome.exit_code}, out of memory`;
  if (outcome.ended_by) return endings[outcome.ended_by] ?? `ended by ${outcome.ended_by}`;
  return outcome.exit_code === null ? `killed by ${outcome.signal}` : `exit ${outcome.exit_code}`;
}
