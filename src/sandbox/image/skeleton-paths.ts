import { lstatSync, readlinkSync } from "node:fs";
import { join, posix } from "node:path";

/** As many as Linux follows in one path. */
const mostLinks = 40;

/** Where a guest's path lies in a layer, which has one part for `/` and one for `/usr`. */
export const inLayer = (dir: string, path: string) => join(dir, path.startsWith("/usr/") ? path : `root${path}`);

/**
 * The same, with the layer's symlinks followed as a guest would follow them. The kernel would follow an absolute one
 * to the host's own files. The result is inside `dir`, passes through no link, and need not exist.
 */
export function resolveInLayer(dir: string, path: string): string {
  const names = path.split("/");
  let reached = "/";
  for (let links = 0; names.length > 0; ) {
    const next = posix.join(reached, names.shift() ?? "");
    if (!lstatSync(inLayer(dir, next), { throwIfNoEntry: false })?.isSymbolicLink()) reached = next;
    else if (++links > mostLinks) throw new Error(`The host's ${path} is behind a circle of symbolic links.`);
    else {
      const target = readlinkSync(inLayer(dir, next));
      if (target.startsWith("/")) reached = "/";
      names.unshift(...target.split("/"));
    }
  }
  return inLayer(dir, reached);
}
