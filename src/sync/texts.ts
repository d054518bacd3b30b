import * as fs from "node:fs";
import { bytesOf } from "./bytes.js";
import { read, unless } from "./files.js";
import { Walk } from "./look.js";
import { under } from "./paths.js";

const isText = (raw: string) => !raw.slice(0, 8000).includes("\0");
const countOf = (raw: string, pattern: RegExp) => raw.length - raw.replace(pattern, "").length;
/** How most of its lines end. Undefined if none does. */
const endingOf = (raw: string) =>
  raw.includes("\n") ? (countOf(raw, /\r(?=\n)/g) * 2 > countOf(raw, /\n/g) ? "\r\n" : "\n") : undefined;
const hasMarkers = (raw: string, label: string) =>
  raw.split(/^(?=<{7} )/m).some((part) => part.startsWith(`<<<<<<< ${label}`) && /^>{7} /m.test(part));

/**
 * `untouched`: ours differs from the base in its line ends alone. `nothing new`: theirs does. `marked`: ours has markers
 * of an earlier merge.
 */
export type Readiness = "binary" | "untouched" | "nothing new" | "marked" | "text";

/**
 * For each merge, of the files `N.ours`, `N.base` and `N.theirs` in `dir`. On either side, a checkout may have converted
 * a file's line ends. So those are merged by themselves, as a mode is, and all three files get the result.
 */
export function prepareMerges({ dir, numbers, label }: { dir: string; numbers: number[]; label: string }): Readiness[] {
  return numbers.map((number) => {
    const paths = ["ours", "base", "theirs"].map((side) => `${dir}/${number}.${side}`);
    const texts = paths.map((path) => read({ path })?.toString("latin1") ?? "\0");
    if (!texts.every(isText)) return "binary";
    const endings = texts.map(endingOf);
    const ending = endings[0] === endings[1] ? endings[2] : endings[0];
    const [ours = "", base, theirs] = texts.map((text, at) => {
      if (!ending || endings[at] === ending) return text;
      const converted = text.replace(/\r?\n/g, ending);
      fs.writeFileSync(paths[at] as string, bytesOf(converted));
      return converted;
    });
    if (ours === base) return "untouched";
    return theirs === base ? "nothing new" : hasMarkers(ours, label) ? "marked" : "text";
  });
}

/** Those of the files that have the markers of a conflict. */
export function marked({ root, paths, label }: { root: string; paths: string[]; label: string }): string[] {
  const walk = new Walk(root);
  return paths.filter((path) => {
    if (!walk.stat(path)?.isFile()) return false;
    const content = unless(["EINVAL"], () => read({ path: under(root, path) }));
    return content !== undefined && hasMarkers(content.toString("latin1"), label);
  });
}
