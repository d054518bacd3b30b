import * as fs from "node:fs";
import { type Content, collector, writePieces } from "./contents.js";
import { codeOf, missing, unless } from "./files.js";
import { openFile, piecesOf, statOf, versionOf, versionOfOpen } from "./look.js";
import { idOf, isSymlink, modeOf, modes, type Version } from "./versions.js";

// How one file is replaced. Each function looks at it again first, gives false on a surprise, and never yields.

export interface Replacement {
  file: Buffer;
  from: Version;
  to: Version;
  /** Absent for a deletion. */
  content: Content | undefined;
  /** A free name beside the file. */
  draft: Buffer;
  /** Where the old file goes. */
  displaced: string;
}

/**
 * Makes other programs wait before they open this file, until it is closed. That takes a call which Node lacks, so the
 * file server puts its own here.
 */
export const exclusion = { take(_fd: number): void {} };

/** A change of the executable bit alone is no edit to lose, and some disks have none. */
const isSame = (found: Version, expected: Version) => idOf(found) === idOf(expected);

/** Keeps who may read it. */
function modeFor(to: Version, old: fs.Stats | undefined): number {
  const plain = old?.isFile() ? old.mode & 0o666 : 0o666;
  return modeOf(to) === modes.executable ? plain | 0o100 | ((plain & 0o044) >> 2) : plain;
}

/** Makes a file where there is none, and leaves none if that fails. */
export function create(file: Buffer, to: Version, content: Content, old?: fs.Stats): void {
  if (isSymlink(to)) {
    fs.symlinkSync(Buffer.concat([...content.pieces(0, Math.min(content.size, 2 ** 16))]), file);
    return;
  }
  const fd = fs.openSync(file, "wx", modeFor(to, old));
  try {
    writePieces(fd, content.pieces(0, content.size), 0);
    if (!old?.isFile()) return;
    unless(["EPERM", "EINVAL", "ENOTSUP"], () => fs.fchownSync(fd, old.uid, old.gid));
    unless(["EPERM", "ENOTSUP"], () => fs.fchmodSync(fd, modeFor(to, old)));
  } catch (error) {
    fs.unlinkSync(file);
    throw error;
  } finally {
    fs.closeSync(fd);
  }
}

/** Renames, across disks too. */
function move(from: fs.PathLike, to: fs.PathLike): void {
  try {
    fs.renameSync(from, to);
  } catch (error) {
    if (codeOf(error) !== "EXDEV") throw error;
    copyAsItIs(from, to);
    fs.unlinkSync(from);
  }
}

function copyAsItIs(from: fs.PathLike, to: fs.PathLike): void {
  const stats = fs.lstatSync(from);
  if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from, "buffer"), to);
  else if (stats.isFile()) fs.copyFileSync(from, to, fs.constants.COPYFILE_EXCL);
  else throw Object.assign(new Error("It is no longer a file."), { code: "EEXIST" });
  fs.lutimesSync(to, stats.atime, stats.mtime);
}

/** Gives a file another name, unless that is taken: a rename would overwrite what someone has just saved there. */
export function moveIfFree(from: fs.PathLike, to: fs.PathLike): boolean {
  try {
    try {
      if (fs.lstatSync(from).isSymbolicLink()) copyAsItIs(from, to);
      else fs.linkSync(from, to);
    } catch (error) {
      if (!["EXDEV", "EPERM", "ENOTSUP", "ENOSYS", "EMLINK"].includes(codeOf(error))) throw error;
      copyAsItIs(from, to);
    }
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
  fs.unlinkSync(from);
  return true;
}

/** Moves the old file away, and puts a whole new one in its place. `onStranded`: the old one could not be put back. */
export function replaceByRename({ file, from, to, content, draft, displaced }: Replacement, onStranded: () => void) {
  if (content) create(draft, to, content, from ? statOf(file) : undefined);
  let isDrafted = content !== undefined;
  const putBack = () => {
    if (!moveIfFree(displaced, file)) onStranded();
    return false;
  };
  try {
    if (from) {
      const seen = statOf(file);
      if (!seen || !isSame(versionOf(file, seen), from)) return false;
      move(file, displaced);
      const moved = fs.lstatSync(displaced);
      const isAnother = moved.dev === seen.dev && (moved.ino !== seen.ino || moved.mtimeMs !== seen.mtimeMs);
      if (moved.size !== seen.size || (isAnother && !isSame(versionOf(displaced, moved), from))) return putBack();
    }
    if (!content) return true;
    isDrafted = !moveIfFree(draft, file);
    if (isDrafted && from) onStranded();
    return !isDrafted;
  } catch (error) {
    if (statOf(displaced)) putBack();
    throw error;
  } finally {
    if (isDrafted) unless(missing, () => fs.unlinkSync(draft));
  }
}

/**
 * Writes into the same file, so that watchers and open descriptors go on working. Undefined where that cannot be: for a
 * symlink, a program that runs, a read-only file, or one with other names, as pnpm's store has.
 */
export function replaceInPlace({ file, from, to, content }: Replacement, spool: string): boolean | undefined {
  if (!content || !from || isSymlink(from) || isSymlink(to)) return undefined;
  const fd = unless(["EACCES", "ETXTBSY", "EAGAIN"], () => openFile(file, fs.constants.O_RDWR));
  if (fd === undefined) return undefined;
  let old: ReturnType<typeof collector> | undefined;
  try {
    exclusion.take(fd);
    const stats = fs.fstatSync(fd);
    if (!stats.isFile() || stats.nlink === 0) return false;
    const mode = modeOf(from) === modeOf(to) ? undefined : modeFor(to, stats);
    if (stats.nlink > 1) return undefined;
    old = collector(stats.size, spool);
    for (const piece of piecesOf(fd, 0, stats.size)) old.add(piece);
    if (!isSame(versionOfOpen(fd, stats), from)) return false;
    const now = fs.fstatSync(fd);
    if (now.size !== stats.size || now.mtimeMs !== stats.mtimeMs || now.nlink === 0) return false;
    if (mode !== undefined) fs.fchmodSync(fd, mode);
    if (!isSame(from, to)) overwrite(fd, old, content);
    return true;
  } finally {
    old?.close();
    fs.closeSync(fd);
  }
}

/** The end goes first, which reserves the space. If the disk fills all the same, the old bytes come back. */
function overwrite(fd: number, old: Content, content: Content): void {
  const shared = Math.min(old.size, content.size);
  let reached = 0;
  try {
    writePieces(fd, content.pieces(shared, content.size), shared);
    reached = shared;
    writePieces(fd, content.pieces(0, shared), 0);
  } catch (error) {
    fs.ftruncateSync(fd, old.size);
    unless(["ENOSPC", "EDQUOT"], () => writePieces(fd, old.pieces(0, reached), 0));
    throw error;
  }
  if (content.size < old.size) fs.ftruncateSync(fd, content.size);
}
