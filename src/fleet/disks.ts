import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Blobs } from "../core/blobs/blobs.js";
import type { Below, Disks, WatermarkKind } from "../sandbox/machine.js";
import type { FleetGuests, Placed } from "./guests.js";
import type { Node } from "./nodes/node.js";
import type { Nodes } from "./nodes/nodes.js";
import { itemsOf, newHandle, remoteInput } from "./nodes/streams.js";
import type { BlobKey } from "./storage/blob-key.js";
import type { Caches } from "./storage/caches.js";
import { type Catalogue, layersIn, type Stored } from "./storage/catalogue.js";
import type { Safeguard } from "./storage/safeguard.js";
import { storageTrouble, type Uploads } from "./storage/uploads.js";

interface Parts {
  nodes: Nodes;
  guests: FleetGuests;
  catalogue: Catalogue;
  caches: Caches;
  uploads: Uploads;
  blobs: Blobs;
  key: BlobKey;
  safeguard: Safeguard;
}

/**
 * Drafts are on their guests' nodes, and layers in the storage. A seal or a capture returns before its layer is there.
 * Every other new layer is durable first: a merged one replaces durable ones, and an import has no snapshot before it.
 */
export class FleetDisks implements Disks {
  constructor(private readonly parts: Parts) {}

  async seal(guest: string): Promise<boolean> {
    const { guests, catalogue, uploads } = this.parts;
    const placed = guests.placed.get(guest);
    if (!placed) return catalogue.get(guest) !== undefined;
    const isLayer = await placed.node.insist("seal", guest);
    if (placed.isGone) throw placed.node.whyLost();
    if (isLayer) await this.add(guest, placed.node, placed.below).then(() => uploads.sendSoon(guest));
    guests.forget(guest);
    return isLayer;
  }

  async hasChanges(guest: string): Promise<boolean> {
    return (await this.parts.guests.placed.get(guest)?.node.insist("hasChanges", guest)) ?? false;
  }

  async capture(guest: string, layer: string): Promise<string[]> {
    const { caches, uploads } = this.parts;
    const placed = this.placed(guest);
    const { node, below } = placed;
    const top = await node.call("capture", guest, layer, placed.captured?.layer ?? null);
    const [whole = layer] = top;
    await this.add(layer, node, below && { ...below, layers: [...below.layers, ...top.slice(0, -1)] });
    placed.captured?.unpin();
    placed.captured = { layer: whole, unpin: caches.pin(node, [whole]) };
    uploads.sendSoon(layer);
    return top;
  }

  async merge(layers: string[], into: string, below: Below): Promise<void> {
    const needed = [...layersIn(below), ...layers];
    const node = this.parts.caches.bestFor(needed);
    const unpin = await this.parts.caches.bring(node, needed);
    await node
      .call("merge", layers, into, below)
      .then(() => this.keep(into, node, below))
      .finally(unpin);
  }

  async *pack(layers: string[], image: string | null): AsyncGenerator<Buffer> {
    const needed = layersIn({ image, layers });
    const node = this.parts.caches.bestFor(needed);
    const unpin = await this.parts.caches.bring(node, needed);
    try {
      const [line, handle] = [await node.line(), newHandle()];
      await line.call("pack", layers, image, handle);
      yield* itemsOf<Buffer>(line, handle);
    } finally {
      unpin();
    }
  }

  /** Its blob is that very tar. */
  async *packLayer(layer: string, _below: Below | null, onLeftOut: () => void): AsyncGenerator<Buffer> {
    const { uploads, blobs, key, catalogue } = this.parts;
    await uploads.send(layer);
    const row = catalogue.get(layer) as Stored;
    if (row.left_out > 0) onLeftOut();
    yield* blobs.get(row.digest as string, key.of(row));
  }

  async unpack(tar: AsyncIterable<Buffer>, layer: string, isOwn = false): Promise<void> {
    const node = this.parts.caches.bestFor([]);
    const [line, handle] = [await node.line(), newHandle()];
    const unpacked = line.call("unpack", layer, isOwn, handle);
    const input = remoteInput(Promise.resolve(line), handle);
    let whyCut: unknown;
    async function* watched() {
      try {
        yield* tar;
      } catch (error) {
        whyCut = error;
        throw error;
      }
    }
    pipeline(Readable.from(watched(), { objectMode: false }), input).catch(() => {});
    // The node knows only that the tar was cut short.
    await unpacked.catch((error) => Promise.reject(whyCut ?? error)).finally(() => input.destroy());
    await this.keep(layer, node, null);
  }

  async keepImage(guest: string, layer: string): Promise<void> {
    const { catalogue } = this.parts;
    if (catalogue.get(layer)?.digest) return;
    const { node } = this.placed(guest);
    await node.call("keepImage", guest, layer);
    await this.keep(layer, node, null);
  }

  remove(id: string): Promise<void> {
    return this.discard(id, "remove");
  }

  setAside(id: string): Promise<void> {
    return this.discard(id, "setAside");
  }

  /** A node that does not answer is not waited for. */
  async sizes(ids: string[]): Promise<number[]> {
    const { guests, catalogue, uploads } = this.parts;
    const sizes = new Map<string, number>();
    const toAsk = new Map<Node, string[]>();
    for (const id of ids) {
      const row = catalogue.get(id);
      const node = row ? !row.digest && uploads.holderOf(row) : guests.placed.get(id)?.node;
      if (!node) sizes.set(id, row?.size_bytes ?? 0);
      else if (node.isReachable) toAsk.set(node, [...(toAsk.get(node) ?? []), id]);
    }
    const ask = async ([node, some]: [Node, string[]]) => {
      for (const [index, size] of (await node.call("sizes", some)).entries()) sizes.set(some[index] as string, size);
    };
    await Promise.all([...toAsk].map(ask));
    return ids.map((id) => sizes.get(id) ?? 0);
  }

  /** Of the node with the most room. One that has too little is drained. */
  space() {
    const spaces = this.parts.nodes.all().flatMap(({ space, isReachable }) => (isReachable && space ? [space] : []));
    const [most] = spaces.sort((one, other) => other.freeBytes - one.freeBytes);
    return most ?? { freeBytes: Number.MAX_SAFE_INTEGER, totalBytes: Number.MAX_SAFE_INTEGER };
  }

  async list() {
    const { nodes, guests, catalogue } = this.parts;
    const layers = new Set([...catalogue.names(), ...nodes.all().flatMap(({ cache }) => [...cache])]);
    const inUse = [
      ...nodes.all().map(({ hello }) => hello?.baseImage),
      ...[...guests.placed.values()].map(({ captured }) => captured?.layer),
      ...catalogue.neededToSend(),
      ...catalogue.setAsideNames(),
    ];
    for (const layer of inUse) layers.delete(layer ?? "");
    return { layers: [...layers], drafts: [...guests.placed.keys()] };
  }

  missing(layers: string[]): string[] {
    return layers.filter((layer) => !this.parts.catalogue.get(layer));
  }

  listSetAside(): string[] {
    return this.parts.catalogue.setAsideNames();
  }

  canPutBack(layer: string): boolean {
    return this.listSetAside().includes(layer) || this.finderOf(layer) !== undefined;
  }

  async putBack(layer: string): Promise<void> {
    await this.parts.catalogue.setAside(layer, 0);
    const finder = this.finderOf(layer);
    if (finder) await this.keep(layer, finder, null);
  }

  readWatermark(of: WatermarkKind): Promise<number> {
    return this.parts.safeguard.watermarks[of]
      .read()
      .catch((error) => Promise.reject(storageTrouble("The storage cannot be read", error)));
  }

  async writeWatermark(of: WatermarkKind, mark: number): Promise<void> {
    this.parts.safeguard.watermarks[of].write(mark);
  }

  /** Whether the node has a layer or a draft that this database has never heard of. */
  holdsUnknown(node: Node): boolean {
    const { guests, catalogue } = this.parts;
    const isKnown = (id: string) =>
      id === node.hello?.baseImage || catalogue.get(id) || this.listSetAside().includes(id);
    return ![...node.cache].every(isKnown) || guests.on(node).some(([, { below }]) => below === null);
  }

  private finderOf(layer: string): Node | undefined {
    return this.parts.nodes.all().find(({ isReachable, cache }) => isReachable && cache.has(layer));
  }

  private async discard(id: string, how: "remove" | "setAside"): Promise<void> {
    const { nodes, guests, catalogue, caches, safeguard } = this.parts;
    const isUnknown = !catalogue.get(id) && !guests.placed.get(id)?.below;
    // The node may have been away when an older database was found.
    const howOn = (node: Node) => (isUnknown && safeguard.isUnchecked(node) ? "setAside" : how);
    const drafted = guests.placed.get(id)?.node;
    guests.forget(id);
    drafted?.cache.add(id);
    // A layer that has a row is set aside by that row, and stays where it is.
    if (how === "setAside" && catalogue.get(id)) return catalogue.setAside(id);
    await Promise.all([catalogue.remove(id), ...nodes.all().map((node) => caches.drop(node, id, howOn(node)))]);
  }

  private add(layer: string, node: Node, below: Below | null): Promise<void> {
    node.cache.add(layer);
    return this.parts.catalogue.add(layer, node.name, below);
  }

  private async keep(layer: string, node: Node, below: Below | null): Promise<void> {
    await this.add(layer, node, below);
    await this.parts.uploads.send(layer);
  }

  private placed(guest: string): Placed {
    const placed = this.parts.guests.placed.get(guest);
    if (!placed) throw new Error("the workspace is not running");
    return placed;
  }
}
