import { InvalidArgumentError } from "commander";
import { refusal } from "../contract/errors.js";
import { limits } from "../contract/limits.js";

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : Number.NaN;
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** A port of this machine to listen on, where 0 picks a free one. */
export const listeningPort = wholeNumber(0, 65535);

/** A port in a workspace. Call it in the action: what it throws is the server's own refusal, and no usage error. */
export function guestPort(text: string): number {
  try {
    return wholeNumber(1, 65535)(text);
  } catch {
    throw refusal("invalid_port", { detail: `"${text}" is no port.` });
  }
}

const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A time such as `90s` or `1.5h`, in milliseconds. A bare number is seconds, as for timeout(1). */
export const timeoutMs = (text: string) => span(text, limits.timeoutMs, "90s, 10m or 2h");

/** How long a key or a link lasts. */
export const lifetimeMs = (text: string) => span(text, limits.lifetimeMs, "30m, 12h or 7d");

function span(text: string, most: number, examples: string): number {
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)?$/.exec(text) ?? [];
  const ms = Math.round(Number(amount) * unitMs[unit as keyof typeof unitMs]);
  if (ms >= 1 && ms <= most) return ms;
  throw new InvalidArgumentError(`Give a time such as ${examples}, from 1ms to ${most / unitMs.d}d.`);
}

/** Gathers each `NAME=VALUE` of a repeated option. */
export function variables(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Give it as NAME=VALUE.");
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}

/** Gathers each value of a repeated option. */
export const repeated = (text: string, earlier: string[] = []) => [...earlier, text];
