import { Failure } from "./failure.js";

export interface Assignment {
  name: string;
  /** Undefined for a line that has only a name. */
  value: string | undefined;
  line: number;
  /** It has `${NAME}` outside single quotes, which some tools fill in and others do not. */
  hasReference: boolean;
}

const blank = /[ \t]*(#.*)?(\n|$)/y;
const start = /[ \t]*(?:export[ \t]+)?([\w.-]+)(?:[ \t]*=|:(?=[ \t]))([ \t]*)/y;
const quoted = /"((?:[^"\\]|\\[\s\S])*)"|'([^']*)'|`([^`]*)`/y;
const onlyName = /[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*(?:#.*)?(?:\n|$)/y;
/** dotenv keeps these backslashes. python-dotenv or Docker Compose takes them for escapes. */
const disputedEscape = /\\[\\'"$abftv]/;

/**
 * Reads a .env file as dotenv does, but refuses a line that dotenv would pass over, or that other usual parsers read
 * differently. Errors name a line and never quote it.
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
    const fail = (problem: string, remedy = "Mend that line, or start it with #.") =>
      new Failure("invalid_env_file", `Line ${first} ${problem}.`, `Nothing was imported. ${remedy}`);
    const [, alone] = take(onlyName) ?? [];
    if (alone) {
      if (!found.has(alone)) found.set(alone, { name: alone, value: undefined, line: first, hasReference: false });
      continue;
    }
    const [, name, gap] = take(start) ?? [];
    if (!name) throw fail("is not NAME=VALUE");
    if (!/["'`]/.test(text[at] ?? "")) {
      const value = `${gap}${take(/[^\n]*/y)?.[0]}`.split(/[ \t]#/)[0]?.trim() ?? "";
      if (value.includes("#")) {
        throw fail(
          "has a # that some tools take for a part of the value, and others for the start of a comment",
          "Put the value in single quotes, or a space before the comment.",
        );
      }
      found.set(name, { name, value, line: first, hasReference: value.includes("${") });
      continue;
    }
    const [whole, double, single, backticks] = take(quoted) ?? [];
    if (!whole) throw fail("has a quote that is never closed");
    if (!take(blank)) throw fail("has text after its closing quote");
    if (disputedEscape.test(double ?? "")) {
      throw fail(
        "has a backslash that some tools take for an escape, and others for a part of the value",
        "Put the value in single quotes, where each character stands for itself.",
      );
    }
    if ((single ?? backticks)?.endsWith("\\"))
      throw fail(
        "has a backslash before its closing quote, which some tools take for an escape",
        "Leave the quotes out.",
      );
    const value = double?.replaceAll("\\n", "\n").replaceAll("\\r", "\r") ?? single ?? backticks ?? "";
    found.set(name, { name, value, line: first, hasReference: double?.includes("${") ?? false });
  }
  return [...found.values()];
}
