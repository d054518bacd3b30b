import type { Disks } from "../../sandbox/machine.js";
import { newId, newLayerId } from "../ids.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import type { Db, LeaseRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "./events.js";
import { heldLeases, updateLease, workspaceRow } from "./rows.js";

export const layersOf = (row: { layers: string }) => JSON.parse(row.layers) as string[];

/** Snapshots, and the layers that they name. Files come first and rows second, so a row never names a missing layer. */
export class Snapshots {
  private readonly merges = new Locks();

  constructor(
    private readonly store: Store,
    private readonly disks: Disks,
    private readonly log: Log,
    /** The longest chain that boots unmerged. Each layer slows look-ups, and a mount can name only about 110. */
    private readonly longestChain: number,
  ) {}

  /** Makes the lease's layers, and `top` if any, the workspace's head. Call it in a transaction. */
  async commit(db: Db, lease: LeaseRow, top: string | undefined, cause: "pause" | "fork" | "crash"): Promise<void> {
    const { workspace_id } = await updateLease(db, lease, { seen_at_ms: lease.seen_at_ms });
    const id = newId("snap");
    const { head_snapshot_id: parent_id } = await workspaceRow(db, workspace_id);
    const log_seq = await record(db, workspace_id, "snapshot", { snapshot_id: id, cause });
    const layers = JSON.stringify([...layersOf(lease), ...(top ? [top] : [])]);
    await db
      .insertInto("snapshots")
      .values({ id, workspace_id, parent_id, layers, log_seq, created_at_ms: Date.now() })
      .execute();
    await db.updateTable("workspaces").set({ head_snapshot_id: id }).where("id", "=", workspace_id).execute();
  }

  /** The layers to boot a snapshot on. A chain that has grown long is merged first, for all who share it. */
  async bootLayers(id: string | null): Promise<string[]> {
    if (id === null) return [];
    const { db } = this.store;
    return this.merges.run(id, async () => {
      const layers = layersOf(
        await db.selectFrom("snapshots").select("layers").where("id", "=", id).executeTakeFirstOrThrow(),
      );
      if (layers.length <= this.longestChain) return layers;
      // The bottom of a chain is the part that is large, and that relatives share.
      const kept = layers.slice(0, Math.floor(this.longestChain / 4));
      const merged = newLayerId();
      try {
        await this.disks.merge(layers.slice(kept.length), merged);
      } catch (err) {
        this.log.error({ err, snapshot: id }, "could not merge layers; booting on the long chain");
        return layers;
      }
      await db
        .updateTable("snapshots")
        .set({ layers: JSON.stringify([...kept, merged]) })
        .where("id", "=", id)
        .execute();
      return [...kept, merged];
    });
  }

  /** Deletes the layers and drafts that no row names, which a crash can leave. Nothing else may be under way. */
  async sweep(): Promise<void> {
    const { db } = this.store;
    const leases = await heldLeases(db).execute();
    const named = new Set(leases.map((lease) => lease.guest));
    for (const row of [...leases, ...(await db.selectFrom("snapshots").select("layers").execute())]) {
      for (const layer of layersOf(row)) named.add(layer);
    }
    const { layers, drafts } = await this.disks.list();
    await this.store.durable();
    for (const id of [...layers, ...drafts]) if (!named.has(id)) await this.disks.remove(id);
  }
}
