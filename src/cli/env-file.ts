import { Failure } from "./failure.js";

export interface Assignment {
  name: string;
  value: string;
  line: number;
  /** It has `${NAME}` outside single quotes, which some tools fill in and others do not. */
  hasReference: boolean;
}

const blank = /[ \t]*(#.*)?(\n|$)/y;
const start = /[ \t]*(?:export[ \t]+)?([\w.-]+)(?:[ \t]*=|:(?=[ \t]))([ \t]*)/y;
const quoted = /"((?:[^"\\]|\\[\s\S])*)"|'([^']*)'|`([^`]*)`/y;
const escapes: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\", $: "$" };

/**
 * Reads a .env file. dotenv's own parser is not used, since it passes over a line that it cannot read, and cuts a
 * password at its `#`. Errors name a line and never quote it.
 */
export function parseEnvFile(source: string): Assignment[] {
  if (source.includes("\0"))
    throw new Failure("invalid_env_file", "The file is not UTF-8 text; it may be UTF-16.", "Save it as UTF-8.");
  const text = source.replace(/\r\n?/g, "\n");
  const found = new Map<string, Assignment>();
  let [at, line] = [0, 1];
  const take = (pattern: RegExp) => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    at += match?.[0].length ?? 0;
    line += match ? match[0].split("\n").length - 1 : 0;
    return match;
  };

  while (at < text.length) {
    if (take(blank)) continue;
    const first = line;
    const fail = (problem: string) =>
      new Failure(
        "invalid_env_file",
        `Line ${first} ${problem}.`,
        "Nothing was imported. Mend that line, or start it with #.",
      );
    const [, name, gap] = take(start) ?? [];
    if (!name) throw fail("is not NAME=VALUE");
    if (!/["'`]/.test(text[at] ?? "")) {
      const value = `${gap}${take(/[^\n]*/y)?.[0]}`.split(/[ \t]#/)[0]?.trim() ?? "";
      found.set(name, { name, value, line: first, hasReference: value.includes("${") });
      continue;
    }
    const [whole, double, single, backticks] = take(quoted) ?? [];
    if (!whole) throw fail("has a quote that is never closed");
    if (!take(blank)) throw fail("has text after its closing quote");
    const value =
      double?.replace(/\\(.)/g, (spelled, letter) => escapes[letter] ?? spelled) ?? single ?? backticks ?? "";
    found.set(name, { name, value, line: first, hasReference: /(?<!\\)\$\{/.test(double ?? "") });
  }
  return [...found.values()];
}
