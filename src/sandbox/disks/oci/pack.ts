import { type BigIntStats, readlinkSync } from "node:fs";
import type { Identity, parts } from "../../layout.js";
import { bytes, statOf } from "../entries.js";
import { fileContent } from "./file-content.js";
import type { Found, Stack } from "./stack.js";
import { literal, opaqueName, type TarEntry, whiteoutPrefix } from "./tar.js";
import { endOfArchive, headerOf } from "./tar-writer.js";

/** What a boot mounts on. A guest can change nothing there. */
export const mountPoints = ["dev", "proc", "sys"];
/** Linux takes paths of 4,095 bytes, and a layer's own place needs some of them. */
const longestPath = 3700;
const nobody = 65_534;
const chunkBytes = 128 * 1024;
const blank = { mode: 0, uid: 0, gid: 0, mtimeNs: 0n, target: "", size: 0, extents: [], comment: "" };

/** All that the layers change in the image, as one OCI layer. Each directory comes just before what is in it. */
export function packLayers(
  stacks: Record<(typeof parts)[number], Stack>,
  identity: Identity,
  onLeftOut?: () => void,
): Generator<Buffer> {
  const firstNames = new Map<string, string>();
  const guestId = (id: bigint) => {
    const shifted = Number(id) - identity.firstId;
    return shifted >= 0 && shifted < identity.idCount ? shifted : undefined;
  };
  const marker = (path: string) => headerOf({ ...blank, type: "file", path });
  const describe = (path: string, type: TarEntry["type"], stat: BigIntStats): TarEntry => ({
    ...blank,
    path,
    type,
    mode: Number(stat.mode) & 0o7777,
    uid: guestId(stat.uid) ?? nobody,
    gid: guestId(stat.gid) ?? nobody,
    mtimeNs: stat.mtimeNs,
    comment: path.includes(whiteoutPrefix) ? literal : "",
  });

  /** Where the server can read more of the host's /usr than a guest can, that stays behind. */
  function isPrivate({ stat, sources }: Found): boolean {
    const needed = stat.isDirectory() ? 0o5n : 0o4n;
    return sources[0].isImage && guestId(stat.uid) === undefined && (stat.mode & needed) !== needed;
  }

  /** With `whole`, nothing of the image will show through, so its files are written too. */
  function* children(stack: Stack, directory: Stack["root"], prefix: string, whole: boolean): Generator<Buffer> {
    const image = directory.filter(({ isImage }) => isImage);
    for (const name of stack.names(whole ? directory : directory.filter(({ isImage }) => !isImage))) {
      if (prefix === "" && [...mountPoints, "usr"].includes(name)) continue;
      if (onLeftOut && prefix.length + name.length > longestPath) {
        onLeftOut();
        continue;
      }
      const found = stack.find(directory, name);
      if (!found) {
        // Where it is not known what will lie below, every whiteout may hide something.
        if (!whole && (!stack.root.at(-1)?.isImage || stack.find(image, name)))
          yield marker(prefix + whiteoutPrefix + name);
      } else if (found.stat.isDirectory()) {
        yield headerOf(describe(`${prefix}${name}/`, "directory", found.stat));
        if (found.displaces && !whole) yield marker(`${prefix}${name}/${opaqueName}`);
        if (!isPrivate(found)) yield* children(stack, found.sources, `${prefix}${name}/`, whole || found.displaces);
      } else if (!isPrivate(found)) yield* leaf(prefix + name, found);
    }
  }

  function* leaf(path: string, { stat, sources: [source] }: Found): Generator<Buffer> {
    if (!stat.isFile() && !stat.isSymbolicLink() && !stat.isFIFO()) return;
    const inode = `${stat.dev} ${stat.ino}`;
    const target = firstNames.get(inode);
    if (target !== undefined) return yield headerOf({ ...describe(path, "link", stat), target });
    if (stat.nlink > 1n) firstNames.set(inode, path);
    if (stat.isFile()) yield* fileContent(source.path, stat, describe(path, "file", stat));
    else if (stat.isFIFO()) yield headerOf(describe(path, "fifo", stat));
    else yield headerOf({ ...describe(path, "symlink", stat), target: readlinkSync(bytes(source.path), "latin1") });
  }

  function* archive(): Generator<Buffer> {
    const { root, usr } = stacks;
    yield* children(root, root.root, "", false);
    yield headerOf(describe("usr/", "directory", statOf(usr.root[0]?.path as string)));
    yield* children(usr, usr.root, "usr/", false);
    yield endOfArchive();
  }
  return gathered(archive());
}

/** Each chunk costs its reader a trip to another thread. */
function* gathered(pieces: Iterable<Buffer>): Generator<Buffer> {
  const held: Buffer[] = [];
  let size = 0;
  for (const piece of pieces) {
    held.push(piece);
    size += piece.length;
    if (size < chunkBytes) continue;
    yield held.length === 1 ? (held.pop() as Buffer) : Buffer.concat(held.splice(0));
    size = 0;
  }
  yield Buffer.concat(held);
}
