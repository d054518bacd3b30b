import { linkSync, mkdirSync, readdirSync } from "node:fs";
import type { Identity } from "../layout.js";
import { bytes, copyMetadata, isWhiteout, latin1, mark, markAsHoldingWhiteouts, markersOf, statOf } from "./entries.js";
import { pacer } from "./pacer.js";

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
export async function mergeLayers(layers: string[], into: string, identity: Identity): Promise<void> {
  let merged: Below = { base: "", children: new Map() };
  const pace = pacer();

  async function stack(source: string, below: Below): Promise<Directory> {
    const children = new Map(below.children);
    for (const name of readdirSync(bytes(source), "latin1")) {
      await pace();
      const path = `${source}/${name}`;
      const stat = statOf(path);
      if (!stat.isDirectory()) {
        children.set(name, { source: path, whiteout: isWhiteout(stat) });
        continue;
      }
      const { opaque, redirect: target = name } = markersOf(path, identity);
      const start = target.startsWith("/") ? merged : below;
      children.set(name, await stack(path, opaque ? nothing : target.split("/").filter(Boolean).reduce(step, start)));
    }
    return { source, base: below.base, children };
  }

  async function write(directory: Directory, path: string, natural: string | null): Promise<void> {
    mkdirSync(bytes(path));
    for (const [name, child] of directory.children) {
      await pace();
      if ("children" in child) {
        await write(child, `${path}/${name}`, directory.base === null ? null : `${directory.base}/${name}`);
      } else if (!child.whiteout || directory.base !== null) {
        linkSync(bytes(child.source), bytes(`${path}/${name}`));
      }
    }
    if (directory.base !== natural) {
      if (directory.base === null) mark(path, identity, "opaque", "y");
      else mark(path, identity, "redirect", directory.base);
    }
    if (directory.base && [...directory.children.values()].some((child) => "whiteout" in child && child.whiteout)) {
      markAsHoldingWhiteouts(path, identity);
    }
    copyMetadata(directory.source, path, identity);
  }

  for (const layer of layers) merged = await stack(latin1(layer), merged);
  await write(merged as Directory, latin1(into), "");
}
