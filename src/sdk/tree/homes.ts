import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, relative, sep } from "node:path";
import { isWithin } from "../../sync/paths.js";

/** Where homes usually are, also those of Windows as WSL mounts them. `$HOME` names only one, and may be set to another. */
const usualHome = /^(\/root|(\/var)?\/home(\/[^/]+)?|(\/mnt\/[a-z])?\/Users(\/[^/]+)?|\/mnt(\/[a-z])?)$/;

/** Whether a directory is a home, or has homes below it. `dir` has no symlink in it. */
export function holdsHome(dir: string): boolean {
  return dir === dirname(dir) || usualHome.test(dir) || isWithin(dir, ownHome());
}

/** Whether `dir` is one of the folders below `root` in which programs keep their settings and keys. */
export function isHiddenBelow(root: string, dir: string): boolean {
  return relative(root, dir)
    .split(sep)
    .some((part) => /^(\.|(Library|AppData)$)/.test(part));
}

function ownHome(): string {
  try {
    return realpathSync(homedir());
  } catch {
    return homedir();
  }
}
