import type { CallEvent } from "../../../src/contract/gateway.js";

export const callsKept = 200;

export interface Call extends Pick<CallEvent, "call_id" | "tool" | "subject" | "by"> {
  /** `unknown`: the feed broke while it ran, and nothing was heard of it since. */
  state: "running" | "finished" | "failed" | "cancelled" | "unknown";
  /** Its latest report. */
  step?: CallEvent | undefined;
  /** When it was first heard of. */
  atMs: number;
  /** Only if both its start and its end were seen. */
  tookMs?: number | undefined;
  sawStart: boolean;
}

/** Newest first. */
export function withEvent(calls: Call[], event: CallEvent): Call[] {
  const { call_id, tool, subject, by, progress, ended, timestamp } = event;
  const known = calls.find((call) => call.call_id === call_id);
  const { atMs = Date.parse(timestamp), sawStart = progress === 0, step } = known ?? {};
  const call: Call = {
    ...{ call_id, tool, subject, by, atMs, sawStart },
    state: ended ?? "running",
    step: ended || progress === 0 ? step : event,
    tookMs: ended && sawStart ? Date.parse(timestamp) - atMs : undefined,
  };
  return known ? calls.map((one) => (one === known ? call : one)) : [call, ...calls.slice(0, callsKept - 1)];
}

export const afterBreak = (calls: Call[]): Call[] =>
  calls.map((call) => (call.state === "running" ? { ...call, state: "unknown" } : call));
