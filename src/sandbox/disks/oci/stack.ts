import { type BigIntStats, lstatSync, readdirSync } from "node:fs";
import type { Identity } from "../../layout.js";
import { bytes, isWhiteout, markersOf } from "../entries.js";

/** One layer's share in an entry. */
interface Source {
  path: string;
  /** 0 for the top layer. */
  depth: number;
  isImage: boolean;
}

export interface Found {
  /** Top first. Only a directory can have several. */
  sources: [Source, ...Source[]];
  stat: BigIntStats;
  /** The layers hide the image's directory at this path, or put another in its place. */
  displaces: boolean;
}

/** Looks names up in directories that lie on one another, as overlayfs does, with nothing mounted. */
export class Stack {
  readonly root: Source[];

  /** Both are given top first. */
  constructor(
    layers: string[],
    image: string[],
    private readonly identity: Identity,
  ) {
    this.root = [...layers, ...image].map((path, depth) => ({ path, depth, isImage: depth >= layers.length }));
  }

  /** Those of whiteouts too. */
  names(directory: Source[]): string[] {
    return [...new Set(directory.flatMap(({ path }) => readdirSync(bytes(path), "latin1")))].sort();
  }

  find(directory: Source[], wanted: string): Found | undefined {
    const sources: Source[] = [];
    let top: BigIntStats | undefined;
    let displaces = false;
    let name = wanted;
    for (const parent of directory) {
      const source = { ...parent, path: `${parent.path}/${name}` };
      const stat = lstatSync(bytes(source.path), { bigint: true, throwIfNoEntry: false });
      if (!stat) continue;
      if (!stat.isDirectory() && !top) return isWhiteout(stat) ? undefined : { sources: [source], stat, displaces };
      top ??= stat;
      if (stat.isDirectory()) sources.push(source);
      // Anything but a directory hides all below it.
      const { opaque, redirect } = stat.isDirectory() ? markersOf(source.path, this.identity) : { opaque: true };
      displaces ||= !source.isImage && (opaque || redirect !== undefined);
      if (opaque) break;
      if (redirect?.startsWith("/")) {
        sources.push(...this.directoryAt(redirect, this.root.slice(source.depth + 1)));
        break;
      }
      name = redirect ?? name;
    }
    return top && { sources: sources as Found["sources"], stat: top, displaces };
  }

  private directoryAt(path: string, root: Source[]): Source[] {
    const step = (directory: Source[], name: string) => {
      const found = this.find(directory, name);
      return found?.stat.isDirectory() ? found.sources : [];
    };
    return path.split("/").filter(Boolean).reduce(step, root);
  }
}
