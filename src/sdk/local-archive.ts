import { closeSync, fchmodSync, mkdirSync, openSync, type Stats, symlinkSync, writeFileSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { create, Parser, type ReadEntry } from "tar";

/** A directory's contents as a tar archive. What is neither a file, a directory nor a symlink is added to `skipped`. */
export async function pack(dir: string, skipped: string[]): Promise<AsyncIterable<Uint8Array>> {
  const filter = (path: string, entry: Stats | ReadEntry) => {
    const found = entry as Stats;
    // Each hard link goes as a file of its own, as with cp.
    found.nlink = 1;
    const isCopied = found.isFile() || found.isDirectory() || found.isSymbolicLink();
    if (!isCopied) skipped.push(join(path));
    return isCopied;
  };
  return create({ cwd: await realpath(dir), strict: true, maxReadSize: 1024 * 1024, filter }, ["."]);
}

const hostile = (why: string) => new Error(`The workspace sent an archive that ${why}. Nothing was copied.`);

/**
 * Unpacks an archive that is not trusted, as the new directory `root`. An entry goes only into a directory that was
 * made here, and never over another, so none passes through a symlink. (tar's own `extract` rewrites symlinks.)
 * @returns the mode that each directory is to get, by its path from `root`, parents first.
 */
export async function unpack(archive: AsyncIterable<Uint8Array>, root: string, skipped: string[]) {
  mkdirSync(root);
  const directories = new Map([[".", 0o755]]);
  let file: number | undefined;
  const closeFile = () => {
    if (file !== undefined) closeSync(file);
    file = undefined;
  };
  const place = (entry: ReadEntry) => {
    const parts = entry.path.split("/").filter((part) => part !== "" && part !== ".");
    const escapes = (part: string) => part === ".." || (sep === "\\" && /[\\:]/.test(part));
    const name = join(".", ...parts);
    if (entry.path.startsWith("/") || parts.some(escapes) || !directories.has(dirname(name))) {
      throw hostile(`puts ${JSON.stringify(entry.path)} outside its own directories`);
    }
    const path = join(root, name);
    const mode = (entry.mode ?? 0o644) & 0o777;
    if (entry.type === "Directory") {
      if (name !== ".") mkdirSync(path);
      directories.set(name, mode);
    } else if (entry.type === "File") {
      closeFile();
      const fd = openSync(path, "wx");
      file = fd;
      fchmodSync(fd, mode);
      entry.on("data", (data) => writeFileSync(fd, data));
    } else if (entry.type === "SymbolicLink") symlinkSync(entry.linkpath ?? "", path);
    else skipped.push(name);
    entry.resume();
  };

  let isWhole = false;
  // All happens within `write`, so faults are thrown from there, and nothing queues up.
  const parser = new Parser({ strict: true, onReadEntry: place })
    .on("ignoredEntry", (entry: ReadEntry) => skipped.push(entry.path))
    .on("eof", () => (isWhole = true))
    .on("error", (error: Error) => {
      throw hostile(`is damaged (${error.message})`);
    });
  try {
    for await (const chunk of archive) if (!isWhole) parser.write(Buffer.from(chunk));
  } finally {
    closeFile();
  }
  if (!isWhole) throw hostile("is cut short");
  return directories;
}
