import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { limits } from "../../contract/limits.js";
import type { Environment } from "../../contract/settings.js";
import type { ConfigFile } from "./config-file.js";

export type Reader = ReturnType<typeof readerOf>;

/** A setting's key in the config file. */
export const keyOf = (name: string) => name.replace(/^COPPICE_/, "").toLowerCase();

/** A setting whose name ends like this is never printed. */
const secretName = /_(SECRET|TOKEN|PASSWORD|DATABASE_URL|BLOB_URL)$/;

const isText = (value: unknown) => typeof value === "string";
const isNumber = (value: unknown) => typeof value === "number";

/**
 * Reads settings by their variables' names, from the environment or else from the config file. Read every one at each
 * start, whether or not it will be used: that is how the file's keys are known.
 */
export function readerOf(env: Environment, file?: ConfigFile) {
  const names = new Set<string>();
  const entryOf = (name: string) =>
    env[name]?.trim() || !name.startsWith("COPPICE_") ? undefined : file?.entries.get(keyOf(name));
  /** The setting as whoever set it knows it: the variable, or the place in the file. */
  const source = (name: string) => {
    const entry = entryOf(name);
    return entry ? `${entry.place}: ${entry.key}` : name;
  };

  /** The error for a value that does not fit. `wanted` completes "Set it to". */
  const misfit = (name: string, wanted: string) => {
    const entry = entryOf(name);
    const value = JSON.stringify(entry ? entry.value : (env[name]?.trim() ?? ""));
    const shown = secretName.test(name) ? "not usable" : value.replace(/\/\/[^/]*@/g, "//***@");
    return new Error(`${source(name)} is ${shown}. Set it to ${wanted}, or ${entry ? "remove" : "unset"} it.`);
  };

  /** The value as a variable would hold it. In the file, it must be of a type that `fits`. */
  const given = (name: string, wanted: string, fits: (value: unknown) => boolean) => {
    if (name.startsWith("COPPICE_")) names.add(name);
    const entry = entryOf(name);
    if (entry && !fits(entry.value)) throw misfit(name, wanted);
    return (entry ? String(entry.value) : env[name])?.trim() || undefined;
  };

  const number = (name: string, fallback: number, least: number, most: number = limits.timeoutMs) => {
    const wanted = `a whole number from ${least} to ${most}`;
    const text = given(name, `${wanted}, without quotes`, isNumber);
    if (!text) return fallback;
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw misfit(name, wanted);
  };

  return {
    /** Those that have been read so far. */
    names,
    source,
    misfit,
    number,
    /** A number passes too, for what is a number or a text by its unit, such as 512 and "4G". */
    text: (name: string) => given(name, "a text in quotes", (value) => isText(value) || isNumber(value)),
    seconds: (name: string, fallbackMs: number) => 1000 * number(name, fallbackMs / 1000, 1, limits.timeoutMs / 1000),
    list(name: string) {
      const text = given(name, 'a list of texts, such as ["one", "two"]', (value) => [value].flat().every(isText));
      return (text ?? "").split(/[\s,]+/).filter(Boolean);
    },
    flag(name: string, fallback = false) {
      const text = given(name, "true or false, without quotes", (value) => typeof value === "boolean");
      if (text && !/^(1|0|true|false|yes|no|on|off)$/i.test(text)) throw misfit(name, "true or false");
      return text ? /^(1|true|yes|on)$/i.test(text) : fallback;
    },
    /** In the file, a relative path starts at the file's directory. */
    path(name: string) {
      const text = given(name, "a path in quotes", isText)?.replace(/^~(?=\/)/, homedir());
      return text && resolve(file && entryOf(name) ? dirname(file.path) : ".", text);
    },
  };
}
