import { randomUUID } from "node:crypto";
import { mkdirSync, openSync, renameSync } from "node:fs";
import { open } from "node:fs/promises";
import { join, relative } from "node:path";
import { crashPoint } from "../crash-points.js";
import type { Layout } from "../layout.js";
import { bind } from "../linux/libc.js";
import { removeTree } from "./remove-tree.js";

const syncfs = bind<[number]>("syncfs", ["int"]);

/** Where layers are put. Each is made elsewhere, flushed, and renamed into place, so none is ever half there. */
export class Shelf {
  private readonly fd: number;

  constructor(private readonly layout: Layout) {
    this.fd = openSync(layout.disk, "r");
  }

  /**
   * The same place, by a path on which the kernel follows no symlink. Even a frozen guest can thaw itself with a timer,
   * and swap a directory for one.
   */
  viewed(...path: string[]): string {
    return join(this.layout.diskView, relative(this.layout.disk, join(...path)));
  }

  /** `fill` gets an empty directory, in the view. If it fails, nothing is left. */
  async make(layer: string, fill: (dir: string) => Promise<void>): Promise<void> {
    const dir = join(this.layout.scratch, randomUUID());
    mkdirSync(dir, { mode: 0o700 });
    try {
      await fill(this.viewed(dir));
      crashPoint("layer-filled");
      await this.publish(dir, layer);
    } catch (error) {
      await removeTree(dir);
      throw error;
    }
  }

  async publish(dir: string, layer: string): Promise<void> {
    await this.flush();
    renameSync(dir, join(this.layout.layers, layer));
    const layers = await open(this.layout.layers);
    await layers.sync().finally(() => layers.close());
  }

  async flush(): Promise<void> {
    await syncfs.async(this.fd);
  }
}
