import type { Rewound, Snapshot } from "../../contract/snapshots.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "./events.js";
import type { Leases } from "./leases.js";
import type { Lifecycle } from "./lifecycle.js";
import { requireLive, workspaceRow } from "./rows.js";
import { findSnapshot, listSnapshots, type Occasion, snapshotOf } from "./snapshots.js";

/** Snapshots on request, and going back to one. */
export class History {
  constructor(
    private readonly store: Store,
    private readonly lifecycle: Lifecycle,
    private readonly leases: Leases,
  ) {}

  /** Newest first. */
  list(workspace: WorkspaceRow, limit: number): Promise<Snapshot[]> {
    return listSnapshots(this.store.db, workspace, limit);
  }

  async find(workspace: WorkspaceRow, idOrLabel: string): Promise<Snapshot> {
    return snapshotOf(await findSnapshot(this.store.db, workspace, idOrLabel), workspace);
  }

  /** The workspace stays as it is, running or not. */
  take({ id }: WorkspaceRow, occasion: Occasion): Promise<Snapshot> {
    return this.lifecycle.locked(id, async (lease) => {
      requireLive(await workspaceRow(this.store.db, id));
      await (lease ? this.leases.snapshot(lease, occasion) : this.leases.snapshotAtRest(id, occasion));
      await this.store.durable();
      return this.head(id);
    });
  }

  /** Ends the workspace's processes and saves its files, and then gives it the snapshot's. */
  rewind({ id }: WorkspaceRow, idOrLabel: string): Promise<Rewound> {
    const { db } = this.store;
    return this.lifecycle.locked(id, async (lease) => {
      const target = await findSnapshot(db, requireLive(await workspaceRow(db, id)), idOrLabel);
      await (lease ? this.leases.end(lease, "rewind") : this.leases.snapshotAtRest(id, { cause: "rewind" }));
      crashPoint("rewind-saved");
      const saved = { ...(await this.head(id)), head: false };
      await db.transaction().execute(async (db) => {
        await db.updateTable("workspaces").set({ head_snapshot_id: target.id }).where("id", "=", id).execute();
        await record(db, id, "rewound", { snapshot_id: target.id, saved_snapshot_id: saved.id });
      });
      await this.store.durable();
      return { snapshot: await this.head(id), saved };
    });
  }

  private async head(id: string): Promise<Snapshot> {
    const workspace = await workspaceRow(this.store.db, id);
    return this.find(workspace, workspace.head_snapshot_id ?? "");
  }
}
