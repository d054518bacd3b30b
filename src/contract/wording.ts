// How the CLI, the tools and the dashboard put figures and outcomes to people.
import type { Outcome } from "./jobs.js";

/** Words as a POSIX shell reads them back. */
export function shellWords(words: string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Such as "a, b and 3 more". */
export function someOf(names: string[], most: number): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))} s`;
  const minutes = Math.round(ms / 60_000);
  if (minutes < 120) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)} h` : `${Math.round(minutes / (24 * 60))} days`;
}

export function ago(atMs: number): string {
  const ms = Date.now() - atMs;
  return ms < 1000 ? "just now" : `${duration(Math.floor(ms / 1000) * 1000)} ago`;
}

export const timeOf = (ms: number) => new Date(ms).toISOString().replace(/\.\d+/, "");

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const endings = {
  timeout: "timed out",
  cancel: "cancelled",
  input_cut: "killed, as its input was cut short",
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
