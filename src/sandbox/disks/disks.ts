import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, opendirSync, openSync, renameSync } from "node:fs";
import { open, readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { type Layout, type Mode, parts } from "../layout.js";
import { bind } from "../linux/libc.js";
import type { Disks } from "../machine.js";
import { runProgram } from "../run-program.js";
import { mergeLayers } from "./merge.js";
import { removeTree } from "./remove-tree.js";
import { sizesOf } from "./sizes.js";

const syncfs = bind<[number]>("syncfs", ["int"]);

export type WhileFrozen = (guest: string, work: () => Promise<void>) => Promise<void>;

/** Layers as directories. Each is made elsewhere, flushed, and renamed into place, so none is ever half there. */
export class LocalDisks implements Disks {
  private readonly fd: number;

  constructor(
    private readonly layout: Layout,
    private readonly mode: Mode,
    private readonly whileFrozen: WhileFrozen,
  ) {
    this.fd = openSync(layout.disk, "r");
  }

  /** Deletes what an earlier server was making or deleting when it died. */
  async sweep(): Promise<void> {
    for (const name of await readdir(this.layout.scratch)) await removeTree(join(this.layout.scratch, name));
  }

  async seal(guest: string): Promise<boolean> {
    const draft = join(this.layout.drafts, guest);
    if (existsSync(join(this.layout.layers, guest))) return true;
    if (!this.hasChanges(guest)) {
      await this.remove(guest);
      return false;
    }
    // Overlayfs's work directories may hold files that were half copied up.
    for (const part of parts) await removeTree(join(draft, `${part}-work`));
    await this.publish(draft, guest);
    return true;
  }

  hasChanges(guest: string): boolean {
    return parts.some((part) => {
      const path = join(this.layout.drafts, guest, part);
      if (!existsSync(path)) return false;
      const dir = opendirSync(path, { bufferSize: 1 });
      const first = dir.readSync();
      dir.closeSync();
      return first !== null;
    });
  }

  async sizes(ids: string[]): Promise<number[]> {
    const { disk, diskView, drafts, layers } = this.layout;
    // Drafts first: one that is sealed meanwhile is then found as a layer.
    const places = ids.flatMap((id) => [drafts, layers].map((dir) => relative(disk, join(dir, id))));
    const sizes = await sizesOf(places, diskView);
    return ids.map((_, index) => Math.max(...sizes.slice(2 * index, 2 * index + 2)));
  }

  async capture(guest: string, layer: string): Promise<string[]> {
    await this.make(layer, (dir) => {
      // A guest can thaw itself with a timer, and swap a directory for a symlink under cp. In the view, that fails.
      const viewed = (...path: string[]) => join(this.layout.diskView, relative(this.layout.disk, join(...path)));
      const sources = parts.map((part) => viewed(this.layout.drafts, guest, part));
      return this.whileFrozen(
        guest,
        async () => void (await runProgram("cp", ["-a", "--reflink=auto", "--", ...sources, viewed(dir)])),
      );
    });
    return [layer];
  }

  merge(layers: string[], into: string): Promise<void> {
    return this.make(into, async (dir) => {
      for (const part of parts) {
        const sources = layers.map((layer) => join(this.layout.layers, layer, part));
        await mergeLayers(sources, join(dir, part), this.mode);
      }
    });
  }

  async remove(id: string): Promise<void> {
    for (const dir of [join(this.layout.drafts, id), join(this.layout.layers, id)].filter(existsSync)) {
      const doomed = join(this.layout.scratch, randomUUID());
      renameSync(dir, doomed);
      await removeTree(doomed);
    }
  }

  async list() {
    return { layers: await readdir(this.layout.layers), drafts: await readdir(this.layout.drafts) };
  }

  private async make(layer: string, fill: (dir: string) => Promise<void>): Promise<void> {
    const dir = join(this.layout.scratch, randomUUID());
    mkdirSync(dir, { mode: 0o700 });
    try {
      await fill(dir);
      await this.publish(dir, layer);
    } catch (error) {
      await removeTree(dir);
      throw error;
    }
  }

  private async publish(dir: string, layer: string): Promise<void> {
    await syncfs.async(this.fd);
    renameSync(dir, join(this.layout.layers, layer));
    const layers = await open(this.layout.layers);
    await layers.sync().finally(() => layers.close());
  }
}
