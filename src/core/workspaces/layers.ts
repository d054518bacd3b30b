import { type Refusal, refusal } from "../../contract/errors.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Below, Disks } from "../../sandbox/machine.js";
import { isLayerId, newLayerId } from "../ids.js";
import { keptLayers } from "../images/kept.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import type { Db } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Watermark } from "../store/watermark.js";
import { headless, heldLeases } from "./rows.js";

export const layersOf = (row: { layers: string }) => JSON.parse(row.layers) as string[];

/** One mount can name about 110 layers. */
const longestMountable = 100;

export async function layersOfSnapshot(db: Db, id: string | null): Promise<string[]> {
  if (id === null) return [];
  const row = db.selectFrom("snapshots").select("layers").where("id", "=", id);
  return layersOf(await row.executeTakeFirstOrThrow(() => damaged(`the snapshot ${id}`)));
}

export function damaged(missing: string): Refusal {
  return refusal("workspace_unavailable", {
    detail: `The workspace's files need ${missing}, which is gone from the server.`,
    remedy: "An administrator's `coppice fsck` says what can be saved.",
  });
}

/** A collection reads every snapshot's row. With more rows than this, deletes share one. */
const mostRowsForEach = 20_000;
const sharedCollectionMs = 120_000;

/** Keeps chains of layers short, and deletes the layers that nothing names. */
export class Layers {
  private readonly work = new Locks();
  private readonly pins = new Set<string[]>();
  private readonly merged = new Set<string>();
  /** During a collection: all that has been pinned since it began. */
  private spared: Set<string> | undefined;
  private rowsRead = 0;
  private due: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: Store,
    private readonly watermark: Watermark,
    private readonly disks: Disks,
    private readonly log: Log,
    /** A longer chain is merged, since each layer slows look-ups. */
    private readonly longestChain: number,
    /** A collection waits for a merge, and so for that one's node and the storage. */
    private readonly isFleet: boolean,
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
      const snapshots = db.selectFrom("snapshots").innerJoin("workspaces", "workspaces.id", "workspace_id");
      const row = await snapshots.select(["layers", "image_layer"]).where("snapshots.id", "=", id).executeTakeFirst();
      const layers = row ? layersOf(row) : [];
      if (layers.length <= this.longestChain) return;
      // The bottom of a chain is the part that is large, and that relatives share.
      const kept = layers.slice(0, Math.floor(this.longestChain / 4));
      await this.merge(layers.slice(kept.length), merged, { image: row?.image_layer ?? null, layers: kept });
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

  merge(layers: string[], into: string, below: Below): Promise<void> {
    this.merged.add(into);
    return this.disks.merge(layers, into, below);
  }

  /** Whether this server made the layer from others, whose files it shares. */
  wasMerged(layer: string): boolean {
    return this.merged.has(layer);
  }

  /**
   * Deletes the layers and drafts that no row names. It only sets them aside while the database is older than the
   * files, or rows name what is gone: a merged layer that no row knows may be the only copy of those that are missed.
   */
  collect(): Promise<void> {
    return this.withUnnamed(async ({ layers, drafts }, named) => {
      if (layers.length + drafts.length === 0) return;
      const isOlder = await this.watermark.isDatabaseOlder();
      const isDamaged = this.disks.missing(named).length > 0 || (await headless(this.store.db).executeTakeFirst());
      if (isDamaged)
        this.log.error({ layers, drafts }, "the home is damaged, so these are set aside: run `coppice fsck`");
      // After a power cut, no row may come back that names a layer which has gone.
      await this.store.durable();
      for (const id of [...layers, ...drafts]) {
        if (this.spared?.has(id)) continue;
        await (isOlder || isDamaged || !isLayerId(id) ? this.disks.setAside(id) : this.disks.remove(id));
      }
    });
  }

  /** For after a delete. A fleet or a very large server leaves the collection for later. */
  async collectSoon(): Promise<void> {
    const isLarge = this.rowsRead > mostRowsForEach;
    if (!isLarge && !this.isFleet) return this.collect();
    this.due ??= setTimeout(
      () => {
        this.due = undefined;
        this.collect().catch((err) => this.log.error({ err }, "could not collect layers"));
      },
      isLarge ? sharedCollectionMs : 1000,
    ).unref();
  }

  /** No layer is collected or merged while `work` runs, so it can take its time to find what to pin. */
  betweenCollections<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.work.run("", work);
  }

  /** The drafts that nothing accounts for. A server that runs leaves none. */
  strayDrafts(): Promise<string[]> {
    // Listed again, since an empty one goes just before its lease ends.
    return this.withUnnamed(async ({ drafts }) => (await this.disks.list()).drafts.filter((id) => drafts.includes(id)));
  }

  private withUnnamed<Result>(
    use: (unnamed: { layers: string[]; drafts: string[] }, named: string[]) => Promise<Result>,
  ): Promise<Result> {
    return this.work.run("", async () => {
      const spared = new Set([...this.pins].flat());
      this.spared = spared;
      try {
        const { layers, drafts } = await this.disks.list();
        const named = await this.store.db.transaction().execute(async (db) => {
          const leases = await heldLeases(db).execute();
          for (const { guest } of leases) spared.add(guest);
          const stranded = await db.selectFrom("stranded").select(["draft", "layers"]).execute();
          for (const { draft } of stranded) if (draft) spared.add(draft);
          const snapshots = await db.selectFrom("snapshots").select("layers").execute();
          this.rowsRead = snapshots.length;
          return new Set([...[...leases, ...stranded, ...snapshots].flatMap(layersOf), ...(await keptLayers(db))]);
        });
        const isUnnamed = (id: string) => !named.has(id) && !spared.has(id);
        return await use({ layers: layers.filter(isUnnamed), drafts: drafts.filter(isUnnamed) }, [...named]);
      } finally {
        this.spared = undefined;
      }
    });
  }
}
