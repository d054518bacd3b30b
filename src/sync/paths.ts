import { isAbsolute, relative, sep } from "node:path";
import { bytesOf, rawOf } from "./bytes.js";

/** The full name of a raw path in a tree. */
export const under = (root: string, path: string) => bytesOf(rawOf(root + sep) + path);

export const parentOf = (path: string) => path.slice(0, Math.max(path.lastIndexOf("/"), 0));

export function isWithin(dir: string, path: string): boolean {
  const way = relative(dir, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** Whether a path stays in its tree, and out of `.git` as any file system may spell that. */
export function isSafe(path: string): boolean {
  return path.split(sep === "/" ? "/" : /[/\\]/).every((part) => !/^(\.{0,2}|(\.git|git~1)[. ]*(:.*)?)$/i.test(part));
}
