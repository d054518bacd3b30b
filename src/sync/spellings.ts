import { textOf } from "./bytes.js";
import type { Found } from "./versions.js";

const folded = (path: string) => textOf(path).normalize().toLowerCase();

/**
 * On a disk that ignores case, `Button.tsx` and `button.tsx` both find one file. This leaves it to the path that is
 * spelt as on the disk, and makes it an obstacle to the others. `namesIn` lists a directory.
 */
export function tellApart(found: Map<string, Found>, namesIn: (dir: string) => string[]): void {
  const alike = new Map<string, string[]>();
  for (const [path, { version }] of found) {
    const key = folded(path);
    if (version) alike.get(key)?.push(path) ?? alike.set(key, [path]);
  }
  const listed = new Map<string, Set<string>>();
  const misspeltParts = (path: string) =>
    path.split("/").filter((name, at, parts) => {
      const dir = parts.slice(0, at).join("/");
      const names = listed.get(dir) ?? new Set(namesIn(dir));
      listed.set(dir, names);
      return !names.has(name);
    }).length;

  for (const paths of alike.values()) {
    if (paths.length === 1) continue;
    const [owner = "", ...others] = paths.sort((one, other) => misspeltParts(one) - misspeltParts(other));
    for (const path of others)
      if (misspeltParts(path) > 0) found.set(path, { version: "", obstacle: path, inside: [owner] });
  }
}
