import { chmodSync, chownSync, linkSync, lstatSync, mkdirSync, readdirSync, utimesSync } from "node:fs";
import { setImmediate as breathe } from "node:timers/promises";
import { type Mode, overlayAttributes } from "../layout.js";
import { readAttributes, writeAttribute } from "../linux/xattrs.js";

// Names are latin1 strings here, one character for each byte, since a guest's need not be UTF-8.
const bytes = (path: string) => Buffer.from(path, "latin1");

interface Leaf {
  /** The file in the topmost layer that has it. A whiteout is such a file too. */
  source: string;
  whiteout: boolean;
}

/** A directory as the layers merged so far show it. */
interface Directory {
  source: string;
  /** The directory of the kept layers that shows through this one; null when none does. */
  base: string | null;
  children: Map<string, Directory | Leaf>;
}

type Below = Pick<Directory, "base" | "children">;
const nothing: Below = { base: null, children: new Map() };

/** What a directory would be stacked on, were it the child `name` of `parent`. */
function step(parent: Below, name: string): Below {
  const child = parent.children.get(name);
  if (child) return "children" in child ? child : nothing;
  return parent.base === null ? nothing : { base: `${parent.base}/${name}`, children: nothing.children };
}

/**
 * Writes one overlay layer that has the effect of `layers`, given bottom first, on whatever is kept below them.
 * Files are hard links. It follows overlayfs's lookup: a whiteout or a file hides all below it, an opaque directory
 * hides the one below, and a redirect names the directory below by another name or by a path from the root.
 */
export async function mergeLayers(layers: string[], into: string, mode: Mode): Promise<void> {
  const prefix = overlayAttributes(mode);
  let merged: Below = { base: "", children: new Map() };
  let steps = 0;
  const pace = () => (++steps % 256 === 0 ? breathe() : undefined);

  async function stack(source: string, below: Below): Promise<Directory> {
    const children = new Map(below.children);
    for (const name of readdirSync(bytes(source), "latin1")) {
      await pace();
      const path = `${source}/${name}`;
      const stat = lstatSync(bytes(path));
      if (!stat.isDirectory()) {
        children.set(name, { source: path, whiteout: stat.isCharacterDevice() && stat.rdev === 0 });
        continue;
      }
      const attributes = readAttributes(bytes(path));
      const target = attributes.get(`${prefix}redirect`)?.toString("latin1") ?? name;
      const opaque = attributes.get(`${prefix}opaque`)?.toString() === "y";
      const start = target.startsWith("/") ? merged : below;
      children.set(name, await stack(path, opaque ? nothing : target.split("/").filter(Boolean).reduce(step, start)));
    }
    return { source, base: below.base, children };
  }

  async function write(directory: Directory, path: string, natural: string | null): Promise<void> {
    const target = bytes(path);
    mkdirSync(target);
    for (const [name, child] of directory.children) {
      await pace();
      if ("children" in child) {
        await write(child, `${path}/${name}`, directory.base === null ? null : `${directory.base}/${name}`);
      } else if (!child.whiteout || directory.base !== null) {
        linkSync(bytes(child.source), bytes(`${path}/${name}`));
      }
    }
    if (directory.base !== natural) {
      if (directory.base === null) writeAttribute(target, `${prefix}opaque`, bytes("y"));
      else writeAttribute(target, `${prefix}redirect`, bytes(directory.base));
    }
    // Where the kept layers turn out to have no such directory, overlayfs would list these whiteouts as files,
    // unless the directory is marked as once copied up.
    if (directory.base && [...directory.children.values()].some((child) => "whiteout" in child && child.whiteout)) {
      writeAttribute(target, `${prefix}origin`, Buffer.alloc(0));
    }
    const stat = lstatSync(bytes(directory.source));
    chownSync(target, stat.uid, stat.gid);
    for (const [name, value] of readAttributes(bytes(directory.source))) {
      if (!name.startsWith(prefix) || name.startsWith(`${prefix}overlay.`)) writeAttribute(target, name, value);
    }
    chmodSync(target, stat.mode);
    utimesSync(target, stat.atimeMs / 1000, stat.mtimeMs / 1000);
  }

  const latin1 = (path: string) => Buffer.from(path).toString("latin1");
  for (const layer of layers) merged = await stack(latin1(layer), merged);
  await write(merged as Directory, latin1(into), "");
}
