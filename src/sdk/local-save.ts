import { existsSync, lstatSync, type Stats } from "node:fs";
import { chmod, chown, mkdir, mkdtemp, readdir, realpath, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";

type Chunks = AsyncIterable<Uint8Array>;

const lookAt = (path: string) => lstatSync(path, { throwIfNoEntry: false });

/** Saves a download as `path`, or as `name` in it. */
export function saveFile(path: string, name: string, content: Chunks, mode: number): Promise<void> {
  return staged(path, name, async (fresh, target) => {
    await writeFile(fresh, content);
    await chmod(fresh, mode);
    await settle(fresh, target);
  });
}

/** The same for a tar archive, whose entries are added to the directory. */
export function saveTree(path: string, name: string, archive: Chunks, skipped: string[]): Promise<void> {
  return staged(path, name, async (fresh, target) => {
    const modes = await (await import("./local-archive.js")).unpack(archive, fresh, skipped);
    const added = [...modes].filter(([dir]) => !existsSync(join(target, dir)));
    await settle(fresh, target);
    // Last, since a read-only directory can be neither filled nor moved.
    for (const [dir, mode] of added.reverse()) await chmod(join(target, dir), mode);
  });
}

/**
 * Only symlinks in `path`, which the user wrote, are followed. One further down may come from an earlier download.
 * The stage is in the nearest directory that exists, so that a rename reaches the target.
 */
async function staged(path: string, name: string, work: (fresh: string, target: string) => Promise<void>) {
  const target = join(existsSync(path) ? await realpath(path) : resolve(path), name);
  let near = lookAt(target)?.isDirectory() ? target : dirname(target);
  while (!existsSync(near)) near = dirname(near);
  const stage = await mkdtemp(join(near, ".coppice-download-"));
  try {
    await work(join(stage, "new"), target);
  } finally {
    await rm(stage, { recursive: true, force: true });
  }
}

interface Move {
  from: string;
  to: string;
  /** The file that it replaces. */
  old?: Stats | undefined;
}

/** Finds every clash before it moves anything. */
async function settle(fresh: string, target: string): Promise<void> {
  const moves: Move[] = [];
  await plan(fresh, target, moves);
  await mkdir(dirname(target), { recursive: true });
  for (const { from, to, old } of moves) {
    if (old) {
      // Only root may give a file away.
      await chown(from, old.uid, old.gid).catch(() => {});
      await chmod(from, old.mode & 0o777);
    }
    await rename(from, to);
  }
}

async function plan(from: string, to: string, moves: Move[]): Promise<void> {
  const [fresh, old] = [lstatSync(from), lookAt(to)];
  if (fresh.isDirectory() && old?.isDirectory()) {
    for (const name of await readdir(from)) await plan(join(from, name), join(to, name), moves);
  } else if (!old || (!fresh.isDirectory() && (old.isFile() || old.isSymbolicLink()))) {
    moves.push({ from, to, old: fresh.isFile() && old?.isFile() ? old : undefined });
  } else {
    throw new Error(`${to} is ${kindOf(old)}, which ${kindOf(fresh)} cannot replace. Nothing was copied.`);
  }
}

function kindOf(found: Stats): string {
  if (found.isDirectory()) return "a directory";
  if (found.isSymbolicLink()) return "a symlink";
  return found.isFile() ? "a file" : "a device, a FIFO or a socket";
}
