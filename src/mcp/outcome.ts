import type { JobSummary, Outcome } from "../contract/jobs.js";
import { describeExceeded } from "../contract/plan-terms.js";
import { describeStaleSecrets } from "../contract/secret-terms.js";
import type { Service } from "../contract/services.js";
import { timeOf } from "../contract/wording.js";
import { clip } from "./text.js";

/** How a command ended, in one line. */
export function describeOutcome(outcome: Outcome): string {
  const { pause_reason, exceeded } = outcome;
  const ending = describeEnding(outcome) + (pause_reason ? ` (${pause_reason.error})` : "");
  const rolledBack = outcome.notice ? ["its files had gone back to a snapshot, since its node was lost"] : [];
  return [ending, ...rolledBack, ...describeExceeded(exceeded)].join("; ");
}

function describeEnding({ exit_code, signal, duration_ms, timed_out, ended_by, refusal, lost_node }: Outcome): string {
  const after = `after ${duration_ms < 1000 ? `${duration_ms} ms` : `${(duration_ms / 1000).toFixed(1)} s`}`;
  if (refusal) return `never ran (${refusal.error})`;
  if (lost_node) return `UNKNOWN: its node, ${lost_node}, was lost, and it runs no more`;
  if (ended_by === "lost") return "UNKNOWN: the server lost track of it";
  if (timed_out) return `timed out ${after}, and was killed with all that it started`;
  if (ended_by === "cancel") return `cancelled ${after}, and killed with all that it started`;
  if (ended_by === "input_cut") return `killed ${after}, because its input was cut short`;
  if (ended_by === "pause") return `killed ${after}, because the environment was paused`;
  if (ended_by === "crash") return `killed ${after}, with every other process, because the environment's PID 1 died`;
  return exit_code === null ? `killed by ${signal} ${after}` : `exit code ${exit_code} ${after}`;
}

export function describeJob({ exec_id, argv, started_at_ms, queued, outcome }: JobSummary): string {
  return `${exec_id} ${timeOf(started_at_ms)} ${clip(JSON.stringify(argv), 120)}: ${outcome ? describeOutcome(outcome) : queued ? "waiting for its turn" : "still running"}`;
}

export function describeService(service: Service): string {
  const { name, argv, port, state, failures, last_outcome } = service;
  const stale = describeStaleSecrets(service);
  const trouble =
    failures > 0 && last_outcome
      ? `; ended early ${failures} times in a row, last with ${describeOutcome(last_outcome)}`
      : "";
  return `${name}${port ? `, port ${port}` : ""} ${clip(JSON.stringify(argv), 120)}: ${state}${trouble}${stale ? `; it ${stale}: call set_service with its name and no argv` : ""}`;
}
