import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { missing, unless } from "./files.js";
import { pacer } from "./pacer.js";
import { parentOf, under } from "./paths.js";
import { tellApart } from "./spellings.js";
import { type Found, modes, type Version } from "./versions.js";

const { O_NOFOLLOW = 0, O_NONBLOCK = 0 } = fs.constants;
const chunk = Buffer.allocUnsafe(2 ** 20);

const blobHash = (size: number) => createHash("sha1").update(`blob ${size}\0`);

/** Opens without following a symlink, and without waiting, as it would for a FIFO. */
export const openFile = (file: fs.PathLike, flags: number) => fs.openSync(file, flags | O_NOFOLLOW | O_NONBLOCK);

/** An open file's content, in pieces that the next one overwrites. */
export function* piecesOf(fd: number, from: number, to: number): Generator<Buffer> {
  for (let at = from; at < to; ) {
    const count = fs.readSync(fd, chunk, 0, Math.min(chunk.length, to - at), at);
    if (count === 0) return;
    at += count;
    yield chunk.subarray(0, count);
  }
}

export function versionOfOpen(fd: number, stats: fs.Stats): Version {
  const hash = blobHash(stats.size);
  for (const piece of piecesOf(fd, 0, stats.size)) hash.update(piece);
  return `${stats.mode & 0o100 ? modes.executable : modes.file} ${hash.digest("hex")}`;
}

/** Empty if it is neither a file nor a symlink, or has stopped being what `stats` say. */
export function versionOf(file: fs.PathLike, stats: fs.Stats): Version {
  const read = () => {
    if (stats.isSymbolicLink()) {
      const target = fs.readlinkSync(file, "buffer");
      return `${modes.symlink} ${blobHash(target.length).update(target).digest("hex")}`;
    }
    if (!stats.isFile()) return "";
    const fd = openFile(file, fs.constants.O_RDONLY);
    try {
      const now = fs.fstatSync(fd);
      return now.isFile() ? versionOfOpen(fd, now) : "";
    } finally {
      fs.closeSync(fd);
    }
  };
  return unless([...missing, "ELOOP", "EINVAL", "ENXIO"], read) ?? "";
}

export const statOf = (file: fs.PathLike) =>
  unless([...missing, "ENAMETOOLONG", "ELOOP"], () => fs.lstatSync(file, { throwIfNoEntry: false }));

export const isFile = (stats: fs.Stats | undefined) => Boolean(stats?.isFile() || stats?.isSymbolicLink());

/** Walks down to paths without following a symlink, and looks at each directory once. */
export class Walk {
  /** For each directory that was asked for, the first part of it that is no directory. */
  private readonly ends = new Map<string, { at: string; exists: boolean } | undefined>([["", undefined]]);

  constructor(private readonly root: string) {}

  end(dir: string): { at: string; exists: boolean } | undefined {
    if (this.ends.has(dir)) return this.ends.get(dir);
    let end = this.end(parentOf(dir));
    if (!end) {
      const stats = statOf(under(this.root, dir));
      if (!stats?.isDirectory()) end = { at: dir, exists: stats !== undefined };
    }
    this.ends.set(dir, end);
    return end;
  }

  stat(path: string): fs.Stats | undefined {
    return this.end(parentOf(path)) ? undefined : statOf(under(this.root, path));
  }
}

const namesIn = (root: string, dir: string) => unless(missing, () => fs.readdirSync(under(root, dir), "latin1")) ?? [];

/** All but the directories below a directory. */
export function* filesIn(root: string, dir: string): Generator<string> {
  for (const name of namesIn(root, dir)) {
    const path = `${dir}/${name}`;
    if (statOf(under(root, path))?.isDirectory()) yield* filesIn(root, path);
    else yield path;
  }
}

/** What is at each path. Those with nothing there and nothing in the way are left out. */
export async function look({ root, paths, inside }: { root: string; paths: string[]; inside: number }) {
  const walk = new Walk(root);
  const found = new Map<string, Found>();
  const pace = pacer();
  for (const path of paths) {
    if (pace.isDue()) await pace.rest();
    const end = walk.end(parentOf(path));
    if (end?.exists) found.set(path, { version: "", obstacle: end.at });
    const stats = walk.stat(path);
    if (!stats) continue;
    if (isFile(stats)) found.set(path, { version: versionOf(under(root, path), stats) });
    else if (!stats.isDirectory()) found.set(path, { version: "", obstacle: path });
    else {
      const files: string[] = [];
      for (const file of filesIn(root, path)) if (files.push(file) > inside) break;
      found.set(path, { version: "", obstacle: path, inside: files });
    }
  }
  tellApart(found, (dir) => namesIn(root, dir));
  return found;
}

/** Those of the paths at which there is a file or a symlink. */
export function present({ root, paths }: { root: string; paths: string[] }): string[] {
  const walk = new Walk(root);
  return paths.filter((path) => isFile(walk.stat(path)));
}

/** Those of the paths at which there is a directory with a `.git` in it. */
export function withGit({ root, paths }: { root: string; paths: string[] }): string[] {
  const walk = new Walk(root);
  return paths.filter((path) => walk.stat(`${path}/.git`));
}
