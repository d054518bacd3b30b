import { type BigIntStats, closeSync, constants, openSync, readSync } from "node:fs";
import { bind, errorCode } from "../../linux/libc.js";
import { bytes } from "../entries.js";
import { type Extent, mostExtents, type TarEntry } from "./tar.js";
import { headerOf, padding } from "./tar-writer.js";

const lseek = bind<[number, number, number]>("lseek", ["int", "long", "int"], "long");
const SEEK_DATA = 3;
const SEEK_HOLE = 4;
const pieceBytes = 256 * 1024;

/** A regular file's header and content. */
export function* fileContent(path: string, stat: BigIntStats, entry: TarEntry): Generator<Buffer> {
  const size = Number(stat.size);
  const fd = openSync(bytes(path), constants.O_RDONLY | constants.O_NOFOLLOW);
  try {
    const extents: Extent[] = stat.blocks * 512n < stat.size ? extentsOf(fd, size) : [[0, size]];
    yield headerOf({ ...entry, size, extents });
    let stored = 0;
    for (const [offset, length] of extents) {
      for (let done = 0; done < length; ) {
        const piece = Buffer.allocUnsafe(Math.min(pieceBytes, length - done));
        const read = readSync(fd, piece, 0, piece.length, offset + done);
        if (read === 0) throw new Error("a file of the image shrank while it was read");
        done += read;
        yield piece.subarray(0, read);
      }
      stored += length;
    }
    yield padding(stored);
  } finally {
    closeSync(fd);
  }
}

function extentsOf(fd: number, size: number): Extent[] {
  const extents: Extent[] = [];
  try {
    for (let end = 0; end < size; ) {
      const start = lseek(fd, end, SEEK_DATA);
      end = extents.length + 1 < mostExtents ? lseek(fd, start, SEEK_HOLE) : size;
      extents.push([start, end - start]);
    }
  } catch (error) {
    // Only a hole is left.
    if (errorCode(error) !== "ENXIO") throw error;
  }
  return extents;
}
