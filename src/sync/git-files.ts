import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { missing, read, save, stat, unless } from "./files.js";
import { Walk } from "./look.js";
import { under } from "./paths.js";

/** Copies one of git's files to work on, and gives its stamp. Git tells by an index's age which entries it can trust. */
export function makeDraft({ path, draft }: { path: string; draft: string }): string {
  for (const left of [draft, `${draft}.lock`]) fs.rmSync(left, { force: true });
  const before = stat({ path });
  const data = read({ path });
  if (!before || !data) return "";
  save({ path: draft, data });
  setAge(draft, before.modifiedMs);
  return before.stamp;
}

/** Puts a draft in its file's place, under git's lock, unless the file has changed since it had this stamp. */
export function commitDraft({ path, draft, stamp }: { path: string; draft: string; stamp: string }) {
  const lock = `${path}.lock`;
  const fd = unless(["EEXIST"], () => fs.openSync(lock, "wx"));
  if (fd === undefined) return "locked";
  try {
    fs.closeSync(fd);
    if ((stat({ path })?.stamp ?? "") !== stamp) return "changed";
    fs.renameSync(draft, path);
    return "done";
  } finally {
    fs.rmSync(lock, { force: true });
  }
}

const setAge = (path: string, modifiedMs: number) => fs.utimesSync(path, new Date(), new Date(modifiedMs));

/** Git reads a file again if it was written in the same second as the index. This dates such files just before that second. */
export function backdate({ root, paths }: { root: string; paths: string[] }): void {
  // The kernel's clock for files is a tick behind.
  const second = Math.floor((Date.now() - 20) / 1000);
  const walk = new Walk(root);
  for (const path of paths) {
    const stats = walk.stat(path);
    if (stats?.isFile() && stats.mtimeMs >= second * 1000)
      unless([...missing, "EPERM"], () => fs.lutimesSync(under(root, path), stats.atime, second - 0.001));
  }
}

const idBytesOf = (hash: string) => (hash === "sha256" ? 32 : 20);

/** An entry starts with ten numbers from stat(2), and goes on with an id, flags and a name. See gitformat-index(5). */
const statBytes = 40;

/** Where each entry of stage 0 starts, in an index of version 2 or 3. */
function entriesOf(index: Buffer, hash: string): Map<string, number> {
  const entries = new Map<string, number>();
  if (index.readUInt32BE(4) > 3) return entries;
  for (let at = 12, left = index.readUInt32BE(8); left > 0; left--) {
    const flagsAt = at + statBytes + idBytesOf(hash);
    const flags = index.readUInt16BE(flagsAt);
    const nameAt = flagsAt + (flags & 0x4000 ? 4 : 2);
    const end = index.indexOf(0, nameAt);
    if (end < 0) break;
    if ((flags & 0x3000) === 0) entries.set(index.toString("latin1", nameAt, end), at);
    at += (end - at + 8) & ~7;
  }
  return entries;
}

/**
 * Gives entries of the index `to` the stat data that they have in the SHA-1 index `from`, so that git takes those files
 * for unchanged. Git has no command for that but one that runs each file's filter.
 */
export function copyStats({ from, to, hash }: { from: string; to: string; hash: string }): void {
  const [source, target] = [read({ path: from }), read({ path: to })];
  if (!source || !target) return;
  const modifiedMs = Math.min(...[from, to].map((path) => stat({ path })?.modifiedMs ?? 0));
  const places = entriesOf(target, hash);
  for (const [path, at] of entriesOf(source, "sha1")) {
    const place = places.get(path);
    if (place !== undefined) source.copy(target, place, at, at + statBytes);
  }
  const end = target.length - idBytesOf(hash);
  createHash(hash).update(target.subarray(0, end)).digest().copy(target, end);
  save({ path: to, data: target });
  setAge(to, modifiedMs);
}
