import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { removeTree } from "../disks/remove-tree.js";
import type { Layout } from "../layout.js";
import { runProgram } from "../run-program.js";

export const digest = (value: unknown) => createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 12);

/** The directory of the skeleton that these inputs give. `fill` makes it, unless that has been done. */
export async function keptSkeleton(
  layout: Layout,
  inputs: unknown,
  fill: (dir: string) => void | Promise<void>,
): Promise<string> {
  const dir = join(layout.images, digest(inputs));
  if (existsSync(dir)) return dir;
  const unfinished = join(layout.scratch, randomUUID());
  mkdirSync(unfinished, { mode: 0o700 });
  try {
    await fill(unfinished);
    await runProgram("sync", ["--file-system", unfinished]);
    renameSync(unfinished, dir);
  } finally {
    await removeTree(unfinished);
  }
  return dir;
}
