import { crashPoint } from "../../sandbox/crash-points.js";
import type { Disks } from "../../sandbox/machine.js";
import { newLayerId } from "../ids.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import type { Db } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { heldLeases } from "./rows.js";

export const layersOf = (row: { layers: string }) => JSON.parse(row.layers) as string[];

/** One mount can name about 110 layers. */
const longestMountable = 100;

export async function layersOfSnapshot(db: Db, id: string | null): Promise<string[]> {
  if (id === null) return [];
  return layersOf(await db.selectFrom("snapshots").select("layers").where("id", "=", id).executeTakeFirstOrThrow());
}

/** Keeps chains of layers short, and deletes the layers that nothing names. */
export class Layers {
  private readonly work = new Locks();
  private readonly pins = new Set<string[]>();
  private readonly merged = new Set<string>();
  /** During a collection: all that has been pinned since it began. */
  private spared: Set<string> | undefined;

  constructor(
    private readonly store: Store,
    private readonly disks: Disks,
    private readonly log: Log,
    /** A longer chain is merged, since each layer slows look-ups. */
    private readonly longestChain: number,
  ) {}

  /** Keeps layers or drafts that no row names yet, or may soon no longer name, until the result is called. */
  pin(ids: string[]): () => void {
    this.pins.add(ids);
    for (const id of ids) this.spared?.add(id);
    return () => void this.pins.delete(ids);
  }

  /** Gives `make` the id for a new layer. It must write the row that names the layer. */
  async withNew<Result>(make: (layer: string) => Promise<Result>): Promise<Result> {
    const layer = newLayerId();
    return make(layer).finally(this.pin([layer]));
  }

  /** A snapshot's layers, few enough to mount, and pinned. */
  async open(snapshotId: string | null): Promise<{ layers: string[]; unpin: () => void }> {
    const read = () =>
      // In a transaction, so that no merge can replace them between the read and the pin.
      this.store.db.transaction().execute(async (db) => {
        const layers = await layersOfSnapshot(db, snapshotId);
        return { layers, unpin: this.pin(layers) };
      });
    const opened = await read();
    if (snapshotId === null || opened.layers.length <= longestMountable) return opened;
    opened.unpin();
    await this.shorten(snapshotId);
    return read();
  }

  /** Merges the snapshot's chain if it is long, for all who share it. Never rejects. */
  shorten(id: string): Promise<void> {
    const merge = async (merged: string) => {
      const { db } = this.store;
      const row = await db.selectFrom("snapshots").select("layers").where("id", "=", id).executeTakeFirst();
      const layers = row ? layersOf(row) : [];
      if (layers.length <= this.longestChain) return;
      // The bottom of a chain is the part that is large, and that relatives share.
      const kept = layers.slice(0, Math.floor(this.longestChain / 4));
      await this.merge(layers.slice(kept.length), merged);
crashPoint("chain-merged");
      await db
        .updateTable("snapshots")
        .set({ layers: JSON.stringify([...kept, merged]) })
        .where("id", "=", id)
        .execute();
    };
    // One at a time, and never beside a collection, which could take the layers that are being merged.
    return this.work
      .run("", () => this.withNew(merge))
      .catch((err) => this.log.error({ err, snapshot: id }, "could not merge layers"));
  }

  merge(layers: string[], into: string): Promise<void> {
    this.merged.add(into);
    return this.disks.merge(layers, into);
  }

  /** Whether this server made the layer from others, whose files it shares. */
  wasMerged(layer: string): boolean {
    return this.merged.has(layer);
  }

  /** Deletes the layers and drafts that no row names. */
  collect(): Promise<void> {
    return this.work.run("", async () => {
      const spared = new Set([...this.pins].flat());
      this.spared = spared;
      try {
        const { layers, drafts } = await this.disks.list();
        await this.store.db.transaction().execute(async (db) => {
          const leases = await heldLeases(db).execute();
          for (const { guest } of leases) spared.add(guest);
          for (const row of [...leases, ...(await db.selectFrom("snapshots").select("layers").execute())]) {
            for (const layer of layersOf(row)) spared.add(layer);
          }
        });
        // After a power cut, no row may come back that names a layer which has gone.
        await this.store.durable();
        for (const id of [...layers, ...drafts]) if (!spared.has(id)) await this.disks.remove(id);
      } finally {
        this.spared = undefined;
      }
    });
  }
}
