import { lstatSync, type Stats } from "node:fs";
import { isAbsolute, relative, sep } from "node:path";
import { bytesOf } from "./git.js";

/** `path` is in git's bytes. */
export const under = (root: string, path: string) => Buffer.concat([Buffer.from(root + sep), bytesOf(path)]);

export function isWithin(dir: string, path: string): boolean {
  const way = relative(dir, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

export const isFile = (stats: Stats | undefined) => Boolean(stats?.isFile() || stats?.isSymbolicLink());

/**
 * Walks down to a path without following a symlink, and stops at the first part that is no directory. `stats` is
 * undefined where that part does not exist.
 */
export function reach(root: string, path: string): { at: string; stats: Stats | undefined } {
  for (let end = path.indexOf("/"); ; end = path.indexOf("/", end + 1)) {
    const at = end < 0 ? path : path.slice(0, end);
    const stats = lstatSync(under(root, at), { throwIfNoEntry: false });
    if (end < 0 || !stats?.isDirectory()) return { at, stats };
  }
}

export function statOf(root: string, path: string): Stats | undefined {
  const { at, stats } = reach(root, path);
  return at === path ? stats : undefined;
}

/** Whether a path stays in its tree, and out of `.git` as any file system may spell that. */
export function isSafe(path: string): boolean {
  return path.split(sep === "/" ? "/" : /[/\\]/).every((part) => !/^(\.{0,2}|(\.git|git~1)[. ]*(:.*)?)$/i.test(part));
}
