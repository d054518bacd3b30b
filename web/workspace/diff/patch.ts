import { client } from "../../server/client.js";
import type { Comparison, FileChange } from "./comparison.js";

export const mostPatchBytes = 4 * 2 ** 20;

/** One file's part of a patch, without its first line. A file that became a symlink, or the reverse, has two. */
export interface Section {
  parts: string[];
  /** The patch went on, beyond what is read. */
  cut: boolean;
}

/** The files' sections, by path. With `all`, the files are the whole diff. */
export async function readSections(comparison: Comparison, files: FileChange[], all: boolean, signal: AbortSignal) {
  const found = new Map<string, Section>();
  // A file that overruns one reading must not hide those after it.
  for (let left = files; left.length > 0; ) {
    const named = left.flatMap(({ from, path }) => (from ? [from, path] : [path]));
    const paths = all && left === files ? undefined : named.map((path) => `:(literal)${path}`);
    const { text, cut } = await readPatch(comparison, paths, signal);
    const sections = sectionsOf(text, cut);
    for (const { path, from = path } of left) {
      const section = sections.get(`${quoted(`a/${from}`)} ${quoted(`b/${path}`)}`);
      if (section) found.set(path, section);
    }
    const missing = left.filter(({ path }) => !found.has(path));
    left = cut && missing.length < left.length ? missing : [];
  }
  return found;
}

async function readPatch({ id, base }: Comparison, paths: string[] | undefined, signal: AbortSignal) {
  const decoder = new TextDecoder();
  let [text, room] = ["", mostPatchBytes];
  for await (const chunk of await client.workspace(id).code.patch({ ...base, paths, binary: false, signal })) {
    text += decoder.decode(chunk.subarray(0, room), { stream: true });
    room -= chunk.length;
    if (room < 0) break;
  }
  return { text, cut: room < 0 };
}

/** By the pair of names on their first line. */
function sectionsOf(text: string, cut: boolean) {
  const sections = new Map<string, Section>();
  const [, ...parts] = `\n${text}`.split("\ndiff --git ");
  for (const [index, part] of parts.entries()) {
    const [names = ""] = part.split("\n", 1);
    const before = sections.get(names)?.parts ?? [];
    sections.set(names, { parts: [...before, part.slice(names.length)], cut: cut && index === parts.length - 1 });
  }
  return sections;
}

const escapes = Object.fromEntries([...'\x07\b\t\n\v\f\r"\\'].map((raw, index) => [raw, 'abtnvfr"\\'[index]]));

/** A path as git writes it with core.quotePath off. With spaces in names, git's line cannot be read the other way. */
function quoted(path: string): string {
  const escaped = path.replace(
    /[^ -~\x80-\uffff]|["\\]/g,
    (raw) => `\\${escapes[raw] ?? raw.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return escaped === path ? path : `"${escaped}"`;
}
