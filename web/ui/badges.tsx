import { Check, LoaderCircle, X } from "lucide-react";
import type { ReactNode } from "react";
import { describeOutcome } from "../../src/contract/wording.js";
import type { JobSummary, State } from "../../src/sdk/index.js";
import { verdictOf } from "./commands.js";

export type Tone = "good" | "bad" | "warn" | "info" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export const states: Record<State, { word: string; tone: Tone }> = {
  running: { word: "Running", tone: "good" },
  sealing: { word: "Pausing", tone: "warn" },
  paused: { word: "Paused", tone: "plain" },
  never_started: { word: "Not started", tone: "plain" },
  archived: { word: "Archived", tone: "plain" },
};

/** With `bare`, the word is for screen readers and the pointer alone. */
export function StateMark({ state, bare }: { state: State; bare?: boolean }) {
  const { word, tone } = states[state];
  return (
    <span className="row state-mark" title={bare ? word : undefined}>
      <span className={`dot ${tone}`} />
      <span className={bare ? "unseen" : "muted clip"}>{word}</span>
    </span>
  );
}

const marks = { passed: [Check, "good"], failed: [X, "bad"], running: [LoaderCircle, "info spin"] } as const;

/** For where a badge has no room. */
export function JobMark({ job, label = verdictOf(job) }: { job: JobSummary; label?: string }) {
  const [Icon, look] = marks[verdictOf(job)];
  return <Icon className={look} role="img" aria-label={label} />;
}

export function JobBadge({ job: { queued, outcome } }: { job: Pick<JobSummary, "queued" | "outcome"> }) {
  if (queued) return <Badge>queued</Badge>;
  const passed = verdictOf({ outcome }) === "passed";
  const stopped = outcome?.ended_by === "pause" || outcome?.ended_by === "cancel" || outcome?.ended_by === "lost";
  return (
    <Badge tone={!outcome ? "info" : passed ? "good" : stopped ? "warn" : "bad"}>
      {!outcome ? <LoaderCircle className="spin" /> : passed ? <Check /> : !stopped && <X />}
      {describeOutcome(outcome)}
    </Badge>
  );
}
