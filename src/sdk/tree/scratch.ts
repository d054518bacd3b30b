import { lstat, mkdir, readdir, readlink, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isAlive, ownName } from "./owners.js";

/** Containers can share a temporary directory, and a process's id means something only in its own. */
async function ownPrefix(): Promise<string> {
  const namespace = await readlink("/proc/self/ns/pid").catch(() => "");
  return `coppice-run-${namespace.replace(/\D/g, "")}-`;
}

export const removeScratch = (dir: string) => rm(dir, { recursive: true, force: true, maxRetries: 2 });

/** Makes a private temporary directory, and deletes those that killed runs have left: they hold the project's files. */
export async function newScratch(): Promise<string> {
  const prefix = await ownPrefix();
  for (const name of await readdir(tmpdir())) {
    if (!name.startsWith(prefix) || isAlive(name.slice(prefix.length))) continue;
    const left = join(tmpdir(), name);
    // Another run may be deleting it too.
    await lstat(left)
      .then(({ uid }) => (uid === (process.getuid?.() ?? uid) ? removeScratch(left) : undefined))
      .catch(() => {});
  }
  const dir = join(tmpdir(), prefix + ownName());
  await mkdir(dir, { mode: 0o700 });
  return dir;
}
