import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { Header, Parser, Pax } from "tar";

/** Every file has this time or an earlier one, so that the same files make the same bytes. */
export const epoch = 1_700_000_000;

/** An archive of `names` in `dir`, which root owns and everyone may read. `options` are GNU tar's. */
export function pack(dir, names, options = []) {
  const plain = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go=rX", `--mtime=@${epoch}`];
  return execFileSync("tar", ["--create", ...plain, ...options, "-C", dir, ...names], { maxBuffer: 2 ** 31 });
}

/** mmdebstrap's archive in the form that a machine unpacks as a layer: no `./`, and nothing where guests have mounts. */
export function asLayer(file) {
  const pieces = [];
  const bare = (path) => path.replace(/^\.\//, "");
  const onReadEntry = (entry) => {
    const { type, mode, uid, gid, mtime, size, linkpath } = entry;
    const path = bare(entry.path);
    if (/^$|^(dev|proc|sys)(\/|$)/.test(path)) return entry.resume();
    const fields = { path, size, linkpath: type === "Link" ? bare(linkpath) : linkpath };
    const header = new Header({ ...fields, type, mode, uid, gid, mtime });
    if (header.encode()) pieces.push(new Pax({ ...fields, mtime }).encode());
    pieces.push(header.block);
    entry.on("data", (data) => pieces.push(data)).on("end", () => pieces.push(Buffer.alloc(-size & 511)));
  };
  // Whole, since the library would read each part of the file into the same buffer.
  new Parser({ strict: true, onReadEntry }).end(readFileSync(file));
  return Buffer.concat([...pieces, Buffer.alloc(1024)]);
}
