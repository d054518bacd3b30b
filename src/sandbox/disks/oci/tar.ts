// The pax format, with GNU's sparse files (1.0). Node's tar libraries take names as UTF-8, and know no holes.

export const block = 512;
export const padded = (size: number) => Math.ceil(size / block) * block;

export const typeFlags = { file: "0", link: "1", symlink: "2", directory: "5", fifo: "6" } as const;

/** A stretch of a file that is no hole. */
export type Extent = [offset: number, length: number];
export const mostExtents = 100_000;

/** Its strings have one character for each byte. */
export interface TarEntry {
  path: string;
  type: keyof typeof typeFlags;
  mode: number;
  uid: number;
  gid: number;
  mtimeNs: bigint;
  /** Of a link or a symlink. */
  target: string;
  size: number;
  /** What the archive holds of a file. */
  extents: Extent[];
  comment: string;
}

/** Offsets and lengths in a header. */
export const fields = {
  path: [0, 100],
  mode: [100, 8],
  uid: [108, 8],
  gid: [116, 8],
  size: [124, 12],
  mtime: [136, 12],
  checksum: [148, 8],
  type: [156, 1],
  linkpath: [157, 100],
  magic: [257, 8],
  prefix: [345, 155],
} as const;

/** Its own field counts as spaces. */
export function checksumOf(header: Buffer): number {
  const [start, length] = fields.checksum;
  let sum = 0;
  for (let at = 0; at < block; at++) sum += at >= start && at < start + length ? 32 : (header[at] as number);
  return sum;
}

export const whiteoutPrefix = ".wh.";
export const opaqueName = ".wh..wh..opq";
/** The comment of an entry that is named like a whiteout, and is none. OCI has no way to say so. */
export const literal = "not a whiteout";
