import { closeSync, existsSync, openSync, rmSync, statfsSync } from "node:fs";
import { bind } from "../sandbox/linux/libc.js";
import type { Home } from "./home.js";

const fallocate = bind<[number, number, number, number]>("fallocate", ["int", "int", "long", "long"]);
const FALLOC_FL_KEEP_SIZE = 1;

/** SQLite reuses its journal from 4 MiB on, unless the database cannot grow. The rest is some hundreds of changes. */
const journalBytes = 16 * 2 ** 20;
const startBytes = 4 * 2 ** 20;
const topUpMs = 60_000;

/** A start writes a few small files, which a full disk would refuse. */
export function releaseReserve(home: Home): void {
  rmSync(home.reserve, { force: true });
}

/** The way out of a full disk is a pause and a delete. Those take a server and rows, so room is kept for both. */
export function keepReserve(home: Home): void {
  const topUp = () => {
    if (existsSync(home.database)) allocate(`${home.database}-wal`, journalBytes);
    allocate(home.reserve, startBytes);
  };
  topUp();
  setInterval(topUp, topUpMs).unref();
}

/** The file's length and content stay as they are. */
function allocate(file: string, bytes: number): void {
  let fd: number | undefined;
  try {
    fd = openSync(file, "a", 0o600);
    const { bavail, bsize } = statfsSync(file);
    fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, Math.min(bytes, (bavail * bsize) / 2));
  } catch {
    // There is no room just now, or the file system cannot keep any.
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
