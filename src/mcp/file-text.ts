import type { FileInfo, Found, Listing, TextPage } from "../contract/file-messages.js";
import { clip, counted, fitLines } from "./text.js";

/** A name with a newline must not pass for two. */
export const pathText = (path: string) => clip(/\p{Cc}/u.test(path) ? JSON.stringify(path) : path, 500);

/** Undefined if not even the first line fits. */
export function describePage({ path, first_line, lines: all, total_lines, lossy, next }: TextPage): string | undefined {
  if (total_lines === 0) return `${pathText(path)} is empty.`;
  const has = `${pathText(path)} has ${counted(total_lines, "line")}`;
  if (all.length === 0) return `${has}, so there is no line ${first_line}.`;
  const { lines, leftOut } = fitLines([...all.entries()], ([index, line]) => `${first_line + index}\t${line}`);
  if (lines.length === 0) return undefined;
  const last = first_line + lines.length - 1;
  const notes = lossy
    ? ["[Bytes that are not UTF-8 are shown as \uFFFD. An edit keeps them, but cannot match them.]"]
    : [];
  if (next?.skip_bytes) {
    notes.push(`[Line ${last} is cut. For more of it: offset=${last}, skip_bytes=${next.skip_bytes}.]`);
  } else if (next || leftOut.length) notes.push(`[${counted(total_lines - last, "more line")}: offset=${last + 1}.]`);
  return [`${has}. Lines ${first_line}-${last}:`, ...lines, ...notes].join("\n");
}

function entryText({ path, type, size, target = "" }: FileInfo): string {
  const after = { directory: "/", file: ` (${size} B)`, symlink: ` -> ${pathText(target)}`, other: " (special file)" };
  return pathText(path) + after[type];
}

export function describeListing({ path, entries, total }: Listing, offset: number): string {
  const { lines } = fitLines(entries, entryText);
  const next = offset + lines.length;
  const heading = `${pathText(path)} is a directory with ${total} ${total === 1 ? "entry" : "entries"}.`;
  return [heading, ...lines, ...(next <= total ? [`[${total - next + 1} more: offset=${next}.]`] : [])].join("\n");
}

export function describeFound({ results, total, complete, problems }: Found, offset: number): string {
  const { lines } = fitLines(
    results,
    ({ path, line, text, is_context, is_cut }) => {
      const mark = is_context ? "-" : ":";
      return pathText(path) + (line ? `${mark}${line}${mark}${text}${is_cut ? " [line cut]" : ""}` : "");
    },
    8500,
  );
  const next = offset + lines.length;
  const all = `${complete ? "" : problems ? "at least " : "more than "}${counted(total, "result")}`;
  if (total === 0) lines.push(complete ? "Nothing was found." : "The search is INCOMPLETE, and found nothing so far.");
  else if (lines.length === 0) lines.push(`[The search has ${all}, and gives none at offset ${offset}.]`);
  else if (next <= total || !(complete || problems)) {
    lines.push(
      `[${offset}-${next - 1} of ${all}. Narrow the search${next <= total ? `, or give offset=${next}` : ""}.]`,
    );
  }
  if (problems) lines.push(`[Incomplete. Not all could be searched: ${clip(problems.trim(), 600)}]`);
  return lines.join("\n");
}
