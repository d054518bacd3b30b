import { createReadStream, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parts } from "../layout.js";
import { errorCode } from "../linux/libc.js";
import { runProgram } from "../run-program.js";

/** An entry of a draft, as `find` saw it. */
export interface Listed {
  /** As for `find -type`. */
  type: string;
  inode: string;
  links: number;
  /** Roughly what it costs to copy, in KiB. */
  weight: number;
}

const format = "%y %i %n %k %s %C@ %p\\0";
const entryWeight = 16;

function parse(line: string): [path: string, Listed] {
  const [head, type, inode, links, kib] = /^\t?[=?](\S) (\d+) (\d+) (\d+) \S+ \S+ /.exec(line) as string[];
  const listed = { type, inode, links: Number(links), weight: Number(kib) + entryWeight } as Listed;
  return [line.slice(head?.length), listed];
}

/**
 * Dates `file` just before now, by the file system's own clock. That clock moves in ticks, so a file that was changed
 * in this tick can change again and keep its ctime.
 */
export function stampNow(file: string): void {
  writeFileSync(file, "");
  const before = (statSync(file).ctimeMs - 1) / 1000;
  utimesSync(file, before, before);
}

/** Writes a line for each entry of the draft. Those changed after `stamp` get one that no later listing will match. */
export async function list(draft: string, file: string, stamp?: string): Promise<void> {
  const unsure = stamp ? ["-cnewer", stamp, "-fprintf", file, `?${format}`, "-o"] : [];
  await runProgram("find", [...parts, ...unsure, "-fprintf", file, `=${format}`], { cwd: draft });
  await runProgram("sort", ["-z", "--buffer-size=32M", "-T", dirname(file), "-o", file, file]);
}

export async function weightOf(listing: string): Promise<number> {
  let weight = 0;
  let rest = "";
  for await (const text of createReadStream(listing, "latin1")) {
    const lines = (rest + text).split("\0");
    rest = lines.pop() as string;
    for (const line of lines) weight += parse(line)[1].weight;
  }
  return weight;
}

/** The entries that differ, by path, as they were and as they are. */
export type Changes = Record<"before" | "after", Map<string, Listed>>;

/** Undefined when there are too many to hold. */
export async function compare(earlier: string, later: string): Promise<Changes | undefined> {
  const printed = await runProgram("comm", ["-z", "-3", earlier, later]).catch((error) => {
    if (errorCode(error) !== "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") throw error;
  });
  if (printed === undefined) return undefined;
  const changes: Changes = { before: new Map(), after: new Map() };
  for (const line of printed.split("\0").slice(0, -1))
    changes[line[0] === "\t" ? "after" : "before"].set(...parse(line));
  return changes;
}
