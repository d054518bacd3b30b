import * as fs from "node:fs";
import { dirname } from "node:path";

const { O_RDONLY, O_NONBLOCK = 0 } = fs.constants;
const readBytes = 2 ** 28;

export const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code ?? "";

/** The result, or undefined if the call fails with one of these error numbers. */
export function unless<Result>(codes: string[], call: () => Result): Result | undefined {
  try {
    return call();
  } catch (error) {
    if (codes.includes(codeOf(error))) return undefined;
    throw error;
  }
}

export const missing = ["ENOENT", "ENOTDIR"];

/** A regular file's content. Opening does not wait, as it would for a FIFO that a guest has put in its place. */
export function read({
  path,
  limit = readBytes,
}: {
  path: string | Buffer;
  limit?: number | undefined;
}): Buffer | undefined {
  const fd = unless(missing, () => fs.openSync(path, O_RDONLY | O_NONBLOCK));
  if (fd === undefined) return undefined;
  try {
    const stats = fs.fstatSync(fd);
    if (!stats.isFile() || stats.size > limit)
      throw Object.assign(new Error(`${path} is no regular file of at most ${limit} bytes.`), { code: "EINVAL", path });
    return fs.readFileSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** Replaces a file in one step, and makes its directory if need be. */
export function save({ path, data, mode = 0o666 }: { path: string; data: Uint8Array | string; mode?: number }): void {
  const draft = `${path}.new`;
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.rmSync(draft, { force: true });
  fs.writeFileSync(draft, data, { flag: "wx", mode });
  fs.renameSync(draft, path);
}

/** Removes files and whole directories. One that is missing is no error. */
export function remove({ paths }: { paths: string[] }): void {
  for (const path of paths) fs.rmSync(path, { recursive: true, force: true, maxRetries: 2 });
}

export function makeDirectories({ paths }: { paths: string[] }): void {
  for (const path of paths) fs.mkdirSync(path, { recursive: true });
}

export function rename({ from, to }: { from: string; to: string }): void {
  fs.renameSync(from, to);
}

export interface Stat {
  kind: "file" | "directory" | "other";
  /** Without symlinks. */
  realPath: string;
  modifiedMs: number;
  /** Changes when the file is written or replaced. */
  stamp: string;
}

export function stat({ path }: { path: string }): Stat | undefined {
  return unless(missing, () => {
    const stats = fs.statSync(path, { bigint: true });
    return {
      kind: stats.isFile() ? "file" : stats.isDirectory() ? "directory" : "other",
      realPath: fs.realpathSync.native(path),
      modifiedMs: Number(stats.mtimeMs),
      stamp: `${stats.ino} ${stats.size} ${stats.mtimeNs}`,
    };
  });
}

/** The names in a directory, or none if it is missing. */
export function list({ path }: { path: string }): string[] {
  return unless(missing, () => fs.readdirSync(path)) ?? [];
}
