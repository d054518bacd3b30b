import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, opendirSync, readdirSync, renameSync, statfsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { crashPoint } from "../crash-points.js";
import { type Grounds, onHost } from "../image/grounds.js";
import { type Identity, type Layout, parts } from "../layout.js";
import type { Below, Disks, WatermarkKind } from "../machine.js";
import { Captures, type WhileFrozen } from "./captures.js";
import { latin1 } from "./entries.js";
import { moveImage } from "./image-layer.js";
import { mergeLayers } from "./merge.js";
import { packLayers } from "./oci/pack.js";
import { Stack } from "./oci/stack.js";
import { unpackLayer } from "./oci/unpack.js";
import { removeTree } from "./remove-tree.js";
import { Shelf } from "./shelf.js";
import { sizesOf } from "./sizes.js";
import { WatermarkFile } from "./watermark-file.js";

const isWhole = (dir: string) => parts.every((part) => existsSync(join(dir, part)));

/** Layers and drafts as directories. */
export class LocalDisks implements Disks {
  private readonly shelf: Shelf;
  private readonly captures: Captures;
  private readonly watermarks: Record<WatermarkKind, WatermarkFile>;

  constructor(
    private readonly layout: Layout,
    private readonly identity: Identity,
    private readonly grounds: Grounds,
    whileFrozen: WhileFrozen,
  ) {
    this.watermarks = { work: new WatermarkFile(layout.watermark), access: new WatermarkFile(layout.accessWatermark) };
    this.shelf = new Shelf(layout);
    this.captures = new Captures(layout, identity, this.shelf, whileFrozen);
  }

  /** Deletes what an earlier server was making or deleting when it died. */
  async sweep(): Promise<void> {
    for (const name of await readdir(this.layout.scratch)) await removeTree(join(this.layout.scratch, name));
  }

  async seal(guest: string): Promise<boolean> {
    const draft = join(this.layout.drafts, guest);
    this.captures.forget(guest);
    if (existsSync(join(this.layout.layers, guest))) return true;
    if (!this.hasChanges(guest)) {
      await this.remove(guest);
      return false;
    }
    // Overlayfs's work directories may hold files that were half copied up.
    for (const part of parts) await removeTree(join(draft, `${part}-work`));
    crashPoint("draft-cleaned");
    await this.shelf.publish(draft, guest);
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

  space() {
    const { bavail, blocks, bsize } = statfsSync(this.layout.disk);
    return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
  }

  capture(guest: string, layer: string, onlyOn?: string | null): Promise<string[]> {
    if (onlyOn !== undefined && onlyOn !== this.captures.baseOf(guest)) this.captures.forget(guest);
    return this.captures.take(guest, layer);
  }

  forgetCaptures(): void {
    this.captures.forgetAll();
  }

  merge(layers: string[], into: string): Promise<void> {
    return this.shelf.make(into, async (dir) => {
      for (const part of parts) {
        const sources = layers.map((layer) => this.shelf.viewed(this.layout.layers, layer, part));
        await mergeLayers(sources, join(dir, part), this.identity);
      }
    });
  }

  async *pack(layers: string[], image: string | null): AsyncGenerator<Buffer> {
    yield* packLayers(await this.stacksOf(layers, { image, layers: [] }), this.identity);
  }

  async *packLayer(layer: string, below: Below | null, onLeftOut: () => void): AsyncGenerator<Buffer> {
    yield* packLayers(await this.stacksOf([layer], below), this.identity, onLeftOut);
  }

  private async stacksOf(layers: string[], below: Below | null) {
    const ground = below && (await this.grounds.of({ ...onHost, image: below.image }));
    const stackOf = (part: "root" | "usr") => {
      const lower = [...this.viewsOf(below?.layers ?? [], part), ...(ground?.dirs[part] ?? [])];
      return new Stack(this.viewsOf(layers, part).map(latin1), lower.map(latin1), this.identity);
    };
    return { root: stackOf("root"), usr: stackOf("usr") };
  }

  /** Top first. */
  private viewsOf(layers: string[], part: string): string[] {
    return layers.map((layer) => this.shelf.viewed(this.layout.layers, layer, part)).reverse();
  }

  async unpack(tar: AsyncIterable<Buffer>, layer: string, isOwn = false, dropOwners = false): Promise<void> {
    const chunks = tar[Symbol.asyncIterator]();
    await this.shelf
      .make(layer, (dir) => unpackLayer(chunks, latin1(dir), this.identity, isOwn, dropOwners))
      .finally(() => chunks.return?.());
  }

  async keepImage(guest: string, layer: string): Promise<void> {
    if (this.missing([layer]).length === 0) return;
    await this.remove(layer);
    await this.shelf.make(layer, async (dir) => moveImage(this.shelf.viewed(this.layout.drafts, guest), dir));
  }

  async remove(id: string): Promise<void> {
    this.captures.forget(id);
    for (const dir of this.placesOf(id)) {
      const doomed = join(this.layout.scratch, randomUUID());
      renameSync(dir, doomed);
      crashPoint("layer-doomed");
      await removeTree(doomed);
    }
  }

  async list() {
    const [layers, drafts] = await Promise.all([readdir(this.layout.layers), readdir(this.layout.drafts)]);
    const bases = this.captures.inUse();
    return { layers: layers.filter((layer) => !bases.has(layer)), drafts };
  }

  missing(layers: string[]): string[] {
    return layers.filter((layer) => !isWhole(join(this.layout.layers, layer)));
  }

  async setAside(id: string): Promise<void> {
    this.captures.forget(id);
    const place = join(this.layout.lostAndFound, id);
    mkdirSync(this.layout.lostAndFound, { recursive: true, mode: 0o700 });
    for (const dir of this.placesOf(id)) renameSync(dir, existsSync(place) ? `${place}.${randomUUID()}` : place);
  }

  listSetAside(): string[] {
    return existsSync(this.layout.lostAndFound) ? readdirSync(this.layout.lostAndFound) : [];
  }

  canPutBack(layer: string): boolean {
    return this.misplaced(layer) !== undefined;
  }

  async putBack(layer: string): Promise<void> {
    const dir = this.misplaced(layer);
    if (dir) await this.shelf.publish(dir, layer);
  }

  readWatermark(of: WatermarkKind): Promise<number> {
    return this.watermarks[of].read();
  }

  writeWatermark(of: WatermarkKind, mark: number): Promise<void> {
    return this.watermarks[of].write(mark);
  }

  private misplaced(layer: string): string | undefined {
    const { layers, lostAndFound, drafts } = this.layout;
    if (existsSync(join(layers, layer))) return undefined;
    return [lostAndFound, drafts].map((dir) => join(dir, layer)).find(isWhole);
  }

  private placesOf(id: string): string[] {
    return [join(this.layout.drafts, id), join(this.layout.layers, id)].filter(existsSync);
  }
}
