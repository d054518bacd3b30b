import { limits } from "../../contract/limits.js";
import type { Environment } from "../../contract/settings.js";

export type Reader = ReturnType<typeof readerOf>;

/** Reads settings by their variables' names. Read every one at each start, whether or not it will be used. */
export function readerOf(env: Environment) {
  const text = (name: string) => env[name]?.trim() || undefined;
  /** The error for a value that does not fit. `wanted` completes "Set it to". */
  const misfit = (name: string, wanted: string) =>
    new Error(`${name} is "${text(name)}". Set it to ${wanted}, or unset it.`);
  const number = (name: string, fallback: number, least: number, most: number = limits.timeoutMs) => {
    const given = text(name);
    if (!given) return fallback;
    if (/^\d+$/.test(given) && Number(given) >= least && Number(given) <= most) return Number(given);
    throw misfit(name, `a whole number from ${least} to ${most}`);
  };
  return {
    text,
    misfit,
    number,
    seconds: (name: string, fallbackMs: number) => 1000 * number(name, fallbackMs / 1000, 1, limits.timeoutMs / 1000),
    list: (name: string) => (text(name) ?? "").split(/[\s,]+/).filter(Boolean),
    flag(name: string, fallback = false) {
      const given = text(name);
      if (given && !/^(1|0|true|false|yes|no|on|off)$/i.test(given)) throw misfit(name, "true or false");
      return given ? /^(1|true|yes|on)$/i.test(given) : fallback;
    },
  };
}
