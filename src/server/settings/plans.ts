import {
  creditRange,
  describeRange,
  eachLimit,
  parseAmount,
  planTerms,
  type Range,
} from "../../contract/plan-terms.js";
import type { Reader } from "./reader.js";

export function planSettings({ text, misfit, number }: Reader) {
  const amount = (name: string, range: Range) => {
    const given = text(name);
    const value = given ? parseAmount(given, range) : undefined;
    if (given && value === undefined) throw misfit(name, describeRange(range));
    return value;
  };
  const limit = (name: string, range: Range) => (text(name) === "unlimited" ? null : (amount(name, range) ?? null));
  const credits = limit("COPPICE_DEFAULT_CREDITS", creditRange);
  return {
    limits: eachLimit((name) => limit(`COPPICE_DEFAULT_${planTerms[name].word.toUpperCase()}`, planTerms[name])),
    millicredits: credits && Math.round(credits * 1000),
    floorBytes: amount("COPPICE_DISK_FLOOR", planTerms.disk_bytes),
    diskPollMs: number("COPPICE_DISK_POLL_MS", 10_000, 50),
  };
}
