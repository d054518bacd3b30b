import { linkSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Identity, parts } from "../layout.js";
import { runProgram } from "../run-program.js";
import { bytes, copyMetadata, latin1, makeWhiteout, mark, markAsHoldingWhiteouts, markersOf } from "./entries.js";
import type { Changes } from "./listing.js";
import { pacer } from "./pacer.js";

/**
 * Fills `into` with a layer that, on top of `base`, an earlier copy of the draft, has the effect of the draft as it is
 * now. False, with nothing written, when no such layer is easily made.
 */
export async function writeDelta(
  { before, after }: Changes,
  where: { draft: string; base: string; into: string },
  identity: Identity,
): Promise<boolean> {
  const [draft, base, into] = [where.draft, where.base, where.into].map(latin1);
  const pace = pacer();
  const directories = new Set<string>(parts);
  const opaque = new Set<string>();
  const namesOfFiles = new Map<string, [string, ...string[]]>();
  const whiteouts: string[] = [];

  for (const [path, { type, inode }] of after) {
    await pace();
    if (type === "c") whiteouts.push(path);
    else if (type !== "d") namesOfFiles.get(inode)?.push(path) ?? namesOfFiles.set(inode, [path]);
    else {
      directories.add(path);
      const markers = markersOf(`${draft}/${path}`, identity);
      if (before.get(path)?.type === "d") {
        // It will lie on its copy, whose markers then lead further down.
        if (!isDeepStrictEqual(markers, markersOf(`${base}/${path}`, identity))) return false;
      } else if (markers.redirect !== undefined) {
        // It means a directory below the base, and would find one in it.
        return false;
      } else if (markers.opaque) opaque.add(path);
    }
  }
  const files = [...namesOfFiles.values()];
  // A file that moved with its directory would be parted from its other names.
  if (files.some((names) => names.length !== after.get(names[0])?.links)) return false;

  const isStillDirectory = (path: string) => !before.has(path) || after.get(path)?.type === "d";
  for (const path of before.keys()) if (!after.has(path) && isStillDirectory(dirname(path))) whiteouts.push(path);
  for (const path of [...after.keys(), ...whiteouts]) {
    for (let dir = dirname(path); dir !== "." && !directories.has(dir); dir = dirname(dir)) directories.add(dir);
  }

  for (const path of [...directories].sort()) {
    await pace();
    mkdirSync(bytes(`${into}/${path}`));
  }
  const copy = ["cp", "-a", "--reflink=auto", "--parents", `--target-directory=${where.into}`, "--"];
  const input = bytes(files.map(([first]) => first).join("\0"));
  // Through xargs, since Node cannot pass an argument that is not UTF-8.
  await runProgram("xargs", ["--null", "--no-run-if-empty", ...copy], { cwd: where.draft, input });
  for (const [first, ...others] of files) {
    await pace();
    for (const other of others) linkSync(bytes(`${into}/${first}`), bytes(`${into}/${other}`));
  }
  for (const path of whiteouts) {
    await pace();
    makeWhiteout(`${into}/${path}`);
    markAsHoldingWhiteouts(`${into}/${dirname(path)}`, identity);
  }
  for (const path of directories) {
    await pace();
    if (opaque.has(path)) mark(`${into}/${path}`, identity, "opaque", "y");
    copyMetadata(`${draft}/${path}`, `${into}/${path}`, identity);
  }
  return true;
}
