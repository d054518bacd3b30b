import { createHash, randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { posix } from "node:path";
import { isFile, statOf, under } from "./paths.js";

/** A file's content and kind. A symlink's content is its target. Undefined stands for no file. */
export interface Version {
  kind: "file" | "executable" | "symlink";
  data: Buffer;
}

export const same = (one?: Version, other?: Version) =>
  one && other ? one.kind === other.kind && one.data.equals(other.data) : one === other;

export const digest = (version?: Version) =>
  version ? createHash("sha256").update(version.kind).update(version.data).digest("hex") : "";

export function readVersion(root: string, path: string): Version | undefined {
  const stats = statOf(root, path);
  if (!stats || !isFile(stats)) return undefined;
  if (stats.isSymbolicLink()) return { kind: "symlink", data: fs.readlinkSync(under(root, path), "buffer") };
  return { kind: stats.mode & 0o100 ? "executable" : "file", data: fs.readFileSync(under(root, path)) };
}

/** Replaces the file in one step, and keeps who may read it. No part of the way there may be a symlink. */
export function writeVersion(root: string, path: string, { kind, data }: Version): void {
  const old = statOf(root, path);
  const dir = posix.dirname(path);
  fs.mkdirSync(under(root, dir), { recursive: true });
  const draft = under(root, `${dir}/.coppice-${randomBytes(6).toString("hex")}`);
  try {
    if (kind === "symlink") fs.symlinkSync(data, draft);
    else {
      const plain = old?.isFile() ? old.mode & 0o666 : 0o666;
      const mode = kind === "file" ? plain : plain | 0o100 | ((plain & 0o044) >> 2);
      fs.writeFileSync(draft, data, { flag: "wx", mode });
      if (old?.isFile()) fs.chmodSync(draft, mode);
    }
    fs.renameSync(draft, under(root, path));
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

/** Also removes the directories that this leaves empty, as git does. */
export function removeFile(root: string, path: string): void {
  fs.unlinkSync(under(root, path));
  for (let dir = posix.dirname(path); dir !== "." && removeIfEmpty(root, dir); ) dir = posix.dirname(dir);
}

export function removeIfEmpty(root: string, dir: string): boolean {
  if (fs.readdirSync(under(root, dir)).length > 0) return false;
  fs.rmdirSync(under(root, dir));
  return true;
}
