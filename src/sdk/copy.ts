import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { Refusal } from "../contract/errors.js";
import type { Workspace } from "./workspace.js";

/** A path in a workspace, or with none, on this machine. */
export interface Location {
  workspace?: Workspace | undefined;
  path: string;
}

export interface CopyOptions {
  signal?: AbortSignal | undefined;
  /** `total` is known for a file. */
  onProgress?: ((bytes: number, total?: number) => void) | undefined;
}

export interface Copied {
  /** Where the copy is. */
  path: string;
  type: "file" | "directory";
  /** For a directory, those of its archive. */
  bytes: number;
  /** Devices, FIFOs and the like, which are not copied to or from this machine. */
  skipped: string[];
}

/** What a path leads to, through symlinks. */
async function look({ workspace, path }: Location) {
  if (workspace) return workspace.files.stat(path);
  const found = await stat(path);
  const type = found.isDirectory() ? "directory" : found.isFile() ? "file" : "other";
  return { type, size: found.size, mode: (found.mode & 0o777).toString(8).padStart(3, "0") };
}

export async function isDirectory(location: Location): Promise<boolean> {
  try {
    return (await look(location)).type === "directory";
  } catch (error) {
    if ((error as Refusal).code === (error instanceof Refusal ? "file_not_found" : "ENOENT")) return false;
    throw error;
  }
}

/** The name that a copy gets inside a directory. It is never the workspace's word. `DIR/.` has none, as for cp. */
function nameOf({ workspace, path }: Location): string {
  const name = workspace && /^(~|\$HOME)\/*$/.test(path) ? "" : basename(path);
  return /^\.{0,2}$/.test(name) ? "" : name;
}

/** Copies a file or a directory as `cp -RH` does: into `to` if that is a directory, and otherwise as `to`. */
export async function copy(from: Location, to: Location, { signal, onProgress }: CopyOptions = {}): Promise<Copied> {
  const [source, toDirectory] = await Promise.all([look(from), isDirectory(to)]);
  const type = source.type === "directory" ? "directory" : "file";
  const name = toDirectory || (type === "file" && to.path.endsWith("/")) ? nameOf(from) : "";
  const mode = source.type === "file" ? source.mode.slice(-3) : "644";
  const skipped: string[] = [];
  let bytes = 0;

  async function* content() {
    for await (const chunk of await open(from, type, skipped, signal)) {
      signal?.throwIfAborted();
      bytes += chunk.length;
      onProgress?.(bytes, source.type === "file" ? source.size : undefined);
      yield chunk;
    }
  }

  if (to.workspace) {
    const { files } = to.workspace;
    const target = name ? to.path.replace(/\/?$/, () => `/${name}`) : to.path;
    const written = await (type === "file"
      ? files.write(target, content(), { mode, signal })
      : files.uploadArchive(target, content(), { signal }));
    return { path: written.path, type, bytes, skipped };
  }
  const { saveFile, saveTree } = await import("./local-save.js");
  if (type === "file") await saveFile(to.path, name, content(), Number.parseInt(mode, 8));
  else await saveTree(to.path, name, content(), skipped);
  return { path: join(to.path, name), type, bytes, skipped };
}

async function open({ workspace, path }: Location, type: Copied["type"], skipped: string[], signal?: AbortSignal) {
  if (workspace) return workspace.files[type === "file" ? "download" : "downloadArchive"](path, { signal });
  if (type === "file") return createReadStream(path, { signal }) as AsyncIterable<Uint8Array>;
  return (await import("./local-archive.js")).pack(path, skipped);
}
