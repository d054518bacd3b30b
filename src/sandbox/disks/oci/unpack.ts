import {
  chmodSync,
  closeSync,
  ftruncateSync,
  lchownSync,
  linkSync,
  mkdirSync,
  openSync,
  symlinkSync,
  write,
  writeSync,
} from "node:fs";
import { promisify } from "node:util";
import { bytesStart } from "../../../contract/cut.js";
import { refusal } from "../../../contract/errors.js";
import { guestIds, type Identity, parts } from "../../layout.js";
import { errorCode } from "../../linux/libc.js";
import { bytes, makeFifo, makeWhiteout, mark, markAsHoldingWhiteouts, setModified } from "../entries.js";
import { pacer } from "../pacer.js";
import { mountPoints } from "./pack.js";
import { literal, opaqueName, type TarEntry, whiteoutPrefix } from "./tar.js";
import { badArchive, TarReader } from "./tar-reader.js";

const writeAsync = promisify(write);
/** For less, a trip to another thread costs more than the write. */
const largeBytes = 32 * 1024;

/** What the kernel's errors say of an entry. */
const faults: Record<string, string> = {
  EEXIST: "is there twice",
  ENAMETOOLONG: "has too long a name",
  EFBIG: "is larger than this file system allows",
  EMLINK: "is one link too many",
  ...Object.fromEntries(["ENOENT", "ENOTDIR", "ELOOP", "EPERM"].map((code) => [code, "links to no earlier file"])),
};

/**
 * Fills the empty directory `into` from an OCI layer that may be hostile. Each entry is made anew, in a directory that
 * an earlier entry made, so no symlink is followed. For a hard link's target that rests on `into` being in the view.
 */
export async function unpackLayer(
  tar: AsyncIterator<Buffer>,
  into: string,
  identity: Identity,
  isOwn = false,
  dropOwners = false,
): Promise<void> {
  const { mode, firstId, idCount } = identity;
  const reader = new TarReader(tar);
  const pace = pacer();
  const onDisk = (names: string[]) => [into, ...(names[0] === "usr" ? [] : ["root"]), ...names].join("/");
  /** From the root down to the directory that is being filled. */
  const open: { names: string[]; entry: TarEntry }[] = [];

  function setMetadata(path: string, entry: TarEntry): void {
    const [uid, gid] = idCount > 1 ? [entry.uid, entry.gid] : [0, 0];
    // A normal user's guest's root is that user on the host, to whom an archive may make nothing set-id.
    const isGuarded = !isOwn && mode === "user" && entry.type !== "directory";
    const dropped = isGuarded ? (uid === 0 ? 0o4000 : 0) | (gid === 0 ? 0o2000 : 0) : 0;
    lchownSync(bytes(path), firstId + uid, firstId + gid);
    if (entry.type !== "symlink") chmodSync(bytes(path), entry.mode & 0o7777 & ~dropped);
    setModified(path, entry.mtimeNs);
  }

  function closeDownTo(depth: number): void {
    for (const { names, entry } of open.splice(depth).reverse()) setMetadata(onDisk(names), entry);
  }

  async function add(entry: TarEntry): Promise<void> {
    const names = namesOf(entry.path);
    const [parent, name] = [names.slice(0, -1), names.at(-1) as string];
    closeDownTo(parent.length);
    if ((open.at(-1)?.names ?? []).join("/") !== parent.join("/"))
      throw badArchive("does not follow its directory", entry.path);
    if (entry.uid >= guestIds || entry.gid >= guestIds)
      throw badArchive("has an owner that no workspace has", entry.path);
    if (name.startsWith(whiteoutPrefix) && entry.comment !== literal) return hide(parent, name, entry);
    if (mountPoints.includes(names[0] as string)) throw badArchive("is where a workspace has a mount", entry.path);

    // In a workspace with no layers, /usr is the host's, and has no owner that a guest knows.
    if (idCount === 1 && !dropOwners && entry.uid + entry.gid > 0 && names.join("/") !== "usr") throw ownerLost(entry);

    const path = onDisk(names);
    if (entry.type === "directory") {
      if (names.join("/") !== "usr") mkdirSync(bytes(path), 0o700);
      return void open.push({ names, entry });
    }
    if (entry.type === "link") return linkSync(bytes(onDisk(namesOf(entry.target))), bytes(path));
    if (entry.type === "file") await writeFile(path, entry, reader);
    else if (entry.type === "fifo") makeFifo(path);
    else if (/^[^\0]+$/.test(entry.target)) symlinkSync(bytes(entry.target), bytes(path));
    else throw badArchive("is a symlink to nothing", entry.path);
    setMetadata(path, entry);
  }

  function hide(parent: string[], name: string, { path, type, size }: TarEntry): void {
    const hidden = name === opaqueName ? parent : namesOf([...parent, name.slice(whiteoutPrefix.length)].join("/"));
    if (type !== "file" || size > 0 || name === whiteoutPrefix) throw badArchive("is a broken whiteout", path);
    if (["", "usr", ...mountPoints].includes(hidden.join("/"))) throw badArchive("hides what a workspace needs", path);
    if (name === opaqueName) mark(onDisk(parent), identity, "opaque", "y");
    else makeWhiteout(onDisk(hidden));
    markAsHoldingWhiteouts(onDisk(parent), identity);
  }

  for (const part of parts) {
    mkdirSync(bytes(`${into}/${part}`), 0o755);
    lchownSync(bytes(`${into}/${part}`), firstId, firstId);
  }
  for (let entry = await reader.next(); entry; entry = await reader.next()) {
    await pace();
    try {
      await add(entry);
    } catch (error) {
      const fault = faults[errorCode(error) ?? ""];
      throw fault ? badArchive(fault, entry.path) : error;
    }
  }
  closeDownTo(0);
}

function ownerLost({ path, uid, gid }: TarEntry) {
  const name = JSON.stringify(`/${bytesStart(bytes(path), 200)}`);
  const detail = `${name} belongs to ${uid}:${gid}, and this server's workspaces have only one user, root.`;
  return refusal("owners_unavailable", { detail });
}

function namesOf(path: string): string[] {
  const names = path.replace(/\/$/, "").split("/");
  if (names.some((name) => /^\.{0,2}$|\0/.test(name))) throw badArchive("is no plain path below the root", path);
  return names;
}

async function writeFile(path: string, { size, extents }: TarEntry, reader: TarReader): Promise<void> {
  const fd = openSync(bytes(path), "wx", 0o600);
  try {
    let end = 0;
    for (const [offset, length] of extents.filter(([, length]) => length > 0)) {
      for (end = offset; end < offset + length; ) {
        const piece = await reader.some(offset + length - end);
        // A write that fills the disk is only short. The next one fails.
        for (let done = 0; done < piece.length; ) {
          const args = [fd, piece, done, piece.length - done, end + done] as const;
          done += piece.length < largeBytes ? writeSync(...args) : (await writeAsync(...args)).bytesWritten;
        }
        end += piece.length;
      }
    }
    if (end < size) ftruncateSync(fd, size);
  } finally {
    closeSync(fd);
  }
}
