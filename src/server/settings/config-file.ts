import { existsSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { textStart } from "../../contract/cut.js";
import { localHome } from "../../contract/local-home.js";
import type { Environment } from "../../contract/settings.js";

const mostBytes = 1024 * 1024;

interface Entry {
  /** As it is written, with its tables. */
  key: string;
  value: unknown;
  /** The file, and the line where that can be told. */
  place: string;
}

export interface ConfigFile {
  path: string;
  /** A table is a prefix: `cert_file` under `[tls]` is `tls_cert_file`. */
  entries: Map<string, Entry>;
}

/** The file that is named, or else the home's, if it has one. */
export async function findConfigFile(env: Environment, named?: string): Promise<ConfigFile | undefined> {
  const wanted = named ?? (env.COPPICE_CONFIG?.trim() || undefined);
  const path = resolve(wanted ?? join(localHome(env).dir, "coppice.toml"));
  if (wanted === undefined && !existsSync(path)) return undefined;
  const text = readText(path);
  const { parse, TomlError } = await import("smol-toml");
  try {
    return { path, entries: entriesOf(parse(text), path, text.split("\n")) };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold a secret.
    const what = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "");
    throw new Error(
      `${path}:${error.line}: not valid TOML at column ${error.column} (${what}). ` +
        'Write each setting once, as key = value, with texts in quotes: host = "127.0.0.1".',
    );
  }
}

function readText(path: string): string {
  try {
    if (statSync(path).size > mostBytes) throw new Error("it is larger than 1 MiB");
    const text = new TextDecoder().decode(readFileSync(path));
    if (text.includes("\0")) throw new Error("it is not saved as UTF-8");
    return text;
  } catch (cause) {
    const remedy = "Mend it, or name another with --config or COPPICE_CONFIG.";
    throw new Error(`Cannot read the config file ${path}: ${(cause as Error).message}. ${remedy}`, { cause });
  }
}

function entriesOf(document: object, path: string, lines: string[]): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  const lineOf = linesOfKeys(lines);
  const visit = (table: object, prefix: string) => {
    for (const [name, value] of Object.entries(table)) {
      const key = prefix + name;
      if (typeof value === "object" && !Array.isArray(value) && !(value instanceof Date)) {
        visit(value, `${key}.`);
        continue;
      }
      const place = lineOf.has(key) ? `${path}:${lineOf.get(key)}` : path;
      const flat = key.replaceAll(".", "_");
      const twin = entries.get(flat);
      if (twin) throw new Error(`${place}: ${key} is the same setting as ${twin.key}. Remove one of them.`);
      entries.set(flat, { key, value, place });
    }
  };
  visit(document, "");
  return entries;
}

/** For messages only, since the parser keeps no positions. A key that is quoted or in an inline table gets none. */
function linesOfKeys(lines: string[]): Map<string, number> {
  const found = new Map<string, number>();
  let prefix = "";
  lines.forEach((line, index) => {
    const [, table, key] = /^(?:\[([\w.-]+)\]|([\w.-]+)\s*=)/.exec(line.trim()) ?? [];
    if (table) prefix = `${table}.`;
    if (key) found.set(prefix + key, index + 1);
  });
  return found;
}

/** Refuses every key that is no setting, and names the nearest that is. */
export function checkKeys({ entries }: ConfigFile, known: string[]): void {
  const complaints = [...entries]
    .filter(([flat]) => !known.includes(flat))
    .slice(0, 20)
    .map(([flat, { key, place }]) => `${place}: ${key} is not a setting. ${hintFor(flat, key, known)}`);
  if (complaints.length > 0) throw new Error(complaints.join("\n"));
}

function hintFor(flat: string, key: string, known: string[]): string {
  if (flat === "home") return "Set COPPICE_HOME in the environment, where clients read it too.";
  const own = key.split(".").at(-1) ?? "";
  if (known.includes(own)) return `Move ${own} above the first [table].`;
  const spelled = textStart(flat, 100)
    .toLowerCase()
    .replace(/^coppice_/, "");
  const distance = (name: string) => (name.startsWith(`${spelled}_`) ? 1 : editsBetween(spelled, name));
  const [nearest] = known.toSorted((a, b) => distance(a) - distance(b));
  return `The nearest is ${nearest}.`;
}

function editsBetween(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (const [line, letter] of [...from].entries()) {
    const above = row;
    row = [line + 1];
    for (const [at, other] of [...to].entries()) {
      const replaced = Number(above[at]) + (letter === other ? 0 : 1);
      row.push(Math.min(replaced, Number(above[at + 1]) + 1, Number(row[at]) + 1));
    }
  }
  return Number(row.at(-1));
}
