import * as fs from "node:fs";
import { bytesOf } from "./bytes.js";
import { read, unless } from "./files.js";
import { Walk } from "./look.js";
import { under } from "./paths.js";

const isText = (raw: string) => !raw.slice(0, 8000).includes("\0");
const isCrlf = (raw: string) => raw.includes("\r\n") && !/(?<!\r)\n/.test(raw);
const isLf = (raw: string) => raw.includes("\n") && !raw.includes("\r");
const hasMarkers = (raw: string, label: string) =>
  raw.split(/^(?=<{7} )/m).some((part) => part.startsWith(`<<<<<<< ${label}`) && /^>{7} /m.test(part));

/** `untouched`: ours differs from the base in its line ends alone. `marked`: ours has markers of an earlier merge. */
export type Readiness = "binary" | "untouched" | "marked" | "text";

/** For each merge, of the files `N.ours`, `N.base` and `N.theirs` in `dir`. It gives all three our line ends. */
export function prepareMerges({ dir, numbers, label }: { dir: string; numbers: number[]; label: string }): Readiness[] {
  return numbers.map((number) => {
    const side = (name: string) => read({ path: `${dir}/${number}.${name}` })?.toString("latin1") ?? "\0";
    let [ours, base, theirs] = [side("ours"), side("base"), side("theirs")];
    if (![ours, base, theirs].every(isText)) return "binary";
    // A clone has LF where a checkout with autocrlf has CRLF.
    if (isCrlf(ours) && isLf(base)) {
      [base, theirs] = [base.replaceAll("\n", "\r\n"), theirs.replace(/\r?\n/g, "\r\n")];
      fs.writeFileSync(`${dir}/${number}.base`, bytesOf(base));
      fs.writeFileSync(`${dir}/${number}.theirs`, bytesOf(theirs));
    }
    return ours === base ? "untouched" : hasMarkers(ours, label) ? "marked" : "text";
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
