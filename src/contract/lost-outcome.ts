import type { Outcome } from "./jobs.js";

export const lostOutcome: Outcome = {
  exit_code: null,
  signal: null,
  duration_ms: 0,
  truncated: true,
  timed_out: false,
  ended_by: "lost",
};
