import { Refusal } from "../../contract/errors.js";
import { floorOf, type Node } from "../nodes/node.js";
import type { Nodes } from "../nodes/nodes.js";
import type { BlobKey } from "./blob-key.js";
import type { Catalogue } from "./catalogue.js";
import { storageTrouble, type Uploads } from "./uploads.js";

/** Layers are evicted while a node has less than this many times its floor free. */
const headroom = 4;

/** Which node has which layers. It brings a node those that it lacks, and evicts those that it has not used for longest. */
export class Caches {
  private readonly pins = new Set<{ node: Node; layers: string[] }>();
  private readonly fetches = new Map<string, Promise<void>>();

  constructor(
    private readonly catalogue: Catalogue,
    private readonly nodes: Nodes,
    private readonly uploads: Uploads,
    private readonly key: BlobKey,
    private readonly mostBytes: number,
  ) {
    nodes.on("greeted", ({ cache }, { layers }) => {
      const has = new Set(layers);
      for (const layer of cache) if (!has.has(layer)) cache.delete(layer);
      for (const layer of layers) cache.add(layer);
    });
  }

  /** Keeps the layers on the node until the result is called. */
  pin(node: Node, layers: string[]): () => void {
    const pin = { node, layers };
    this.pins.add(pin);
    return () => {
      this.pins.delete(pin);
      for (const layer of layers) if (node.cache.delete(layer)) node.cache.add(layer);
    };
  }

  /** The same, once the node has them all. */
  async bring(node: Node, layers: string[]): Promise<() => void> {
    const unpin = this.pin(node, layers);
    try {
      await Promise.all(layers.filter((layer) => !node.cache.has(layer)).map((layer) => this.fetch(node, layer)));
      return unpin;
    } catch (error) {
      unpin();
      throw error;
    }
  }

  bytesOn(node: Node, layers: Iterable<string> = node.cache): number {
    let bytes = 0;
    for (const layer of layers) if (node.cache.has(layer)) bytes += this.catalogue.get(layer)?.size_bytes ?? 0;
    return bytes;
  }

  /**
   * The nodes that could get these layers, each with the share of them that it has, the best first. A layer that is not
   * sent yet counts for as much as all the others, since any other node would have to wait for it.
   */
  rank(layers: string[], among = this.nodes.open()): { node: Node; share: number }[] {
    const rows = layers.flatMap((layer) => this.catalogue.get(layer) ?? []);
    const sentBytes = rows.reduce((sum, { size_bytes }) => sum + size_bytes, 1);
    const weigh = (some: typeof rows) => some.reduce((sum, row) => sum + (row.digest ? row.size_bytes : sentBytes), 0);
    const stuck = rows.filter((row) => (row.digest ? row.left_out > 0 : this.uploads.isStuck(row)));
    const able = among.filter(({ cache }) => stuck.every(({ name }) => cache.has(name)));
    const shareOf = ({ cache }: Node) => weigh(rows.filter(({ name }) => cache.has(name))) / (weigh(rows) || 1);
    return (able.length > 0 ? able : among)
      .map((node) => ({ node, share: shareOf(node), luck: Math.random() }))
      .sort((one, other) => other.share - one.share || one.luck - other.luck);
  }

  /** For work that has no reservation. */
  bestFor(layers: string[]): Node {
    return this.rank(layers)[0]?.node as Node;
  }

  /** Only what the storage has whole is evicted. */
  evict(): void {
    for (const node of this.nodes.all()) {
      const { space, hello, cache } = node;
      if (!node.isReachable || !space) continue;
      let excess = Math.max(
        this.bytesOn(node) - this.mostBytes,
        headroom * floorOf(space.totalBytes) - space.freeBytes,
      );
      if (excess <= 0) continue;
      const pinned = [...this.pins].flatMap((pin) => (pin.node === node ? pin.layers : []));
      const kept = new Set([hello?.baseImage, ...pinned, ...this.catalogue.neededToSend()]);
      for (const layer of cache) {
        const row = this.catalogue.get(layer);
        if (excess <= 0 || kept.has(layer) || !row?.digest || row.left_out > 0) continue;
        excess -= row.size_bytes;
        void this.drop(node, layer);
      }
    }
  }

  /** A node that cannot be told now reports the layer when it is back. */
  async drop(node: Node, layer: string, how: "remove" | "setAside" = "remove"): Promise<void> {
    if (node.cache.delete(layer) && node.isReachable) await node.call(how, layer).catch(() => {});
  }

  private fetch(node: Node, layer: string): Promise<void> {
    const key = `${node.name} ${layer}`;
    const fetch = async () => {
      await this.uploads.send(layer);
      const { digest, bytes = 0, encrypted = 0 } = this.catalogue.get(layer) ?? {};
      await node.insist("fetch", layer, digest as string, bytes, this.key.of({ encrypted })).catch((error) => {
        throw error instanceof Refusal ? error : storageTrouble(`The node ${node.name} could not fetch a layer`, error);
      });
      node.cache.add(layer);
    };
    const fetching = this.fetches.get(key) ?? fetch().finally(() => this.fetches.delete(key));
    this.fetches.set(key, fetching);
    return fetching;
  }
}
