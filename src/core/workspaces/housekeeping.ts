import { hostImage } from "../../contract/image-terms.js";
import type { DiskUsage } from "../../contract/snapshots.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Machine } from "../../sandbox/machine.js";
import type { Principal } from "../accounts/principal.js";
import type { Bus } from "../bus.js";
import { keptLayers } from "../images/kept.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Activity } from "./activity.js";
import { type Layers, layersOf } from "./layers.js";
import type { Leases } from "./leases.js";
import type { Lifecycle } from "./lifecycle.js";
import { heldLeases, requirePresent, workspaceRow, workspacesOf } from "./rows.js";
import { pruneSnapshots } from "./snapshots.js";

interface Parts {
  store: Store;
  machine: Machine;
  lifecycle: Lifecycle;
  leases: Leases;
  layers: Layers;
  activity: Activity;
  bus: Bus;
}

/** Gives back what is not in use: the processes of idle workspaces, and the disk of deleted ones. */
export class Housekeeping {
  constructor(private readonly parts: Parts) {}

  async pauseIdle(afterMs: number): Promise<void> {
    const { store, lifecycle, leases, activity } = this.parts;
    const isIdle = ({ workspace_id, started_at_ms }: { workspace_id: string; started_at_ms: number }) =>
      activity.idleMs(workspace_id, started_at_ms) >= afterMs;
    const old = heldLeases(store.db).where("started_at_ms", "<=", Date.now() - afterMs);
    const candidates = await old.clearSelect().select(["workspace_id", "node", "started_at_ms"]).execute();
    await lifecycle.eachRunning(candidates.filter(isIdle), async (lease) => isIdle(lease) && leases.end(lease, "idle"));
  }

  async pauseUnlessInUse(id: string): Promise<void> {
    const { lifecycle, leases, activity } = this.parts;
    await lifecycle.locked(id, async (lease) => lease && !activity.isInUse(id) && leases.end(lease, "idle"));
  }

  /** The row stays, empty and hidden, since the meter's record of leases refers to it. Forks go to its parent. */
  async delete({ id }: WorkspaceRow): Promise<void> {
    const { store, machine, lifecycle, leases, layers, bus } = this.parts;
    let jobs: { id: string }[] = [];
    let links: { token: string }[] = [];
    const deleteRows = async (db: Db) => {
      crashPoint("rows-deleting");
      const workspace = requirePresent(await workspaceRow(db, id));
      const { parent_id, archived_at_ms } = workspace;
      const now = Date.now();
      const emptied = {
        name: id,
        parent_id: null,
        head_snapshot_id: null,
        origin_snapshot_id: null,
        code_summary: null,
      };
      await db.updateTable("workspaces").set({ parent_id }).where("parent_id", "=", id).execute();
      await db
        .updateTable("workspaces")
        .set({ ...emptied, deleted_at_ms: now, archived_at_ms: archived_at_ms ?? now })
        .where("id", "=", id)
        .execute();
      await pruneSnapshots(db, workspace);
      for (const table of ["events", "services", "grants", "traffic", "stranded"] as const)
        await db.deleteFrom(table).where("workspace_id", "=", id).execute();
      jobs = await db.deleteFrom("jobs").where("workspace_id", "=", id).returning("id").execute();
      links = await db.deleteFrom("links").where("workspace_id", "=", id).returning("token").execute();
    };
    await lifecycle.locked(id, (lease) => {
      lifecycle.withdrawQueued(id, "deleted");
      // In one transaction, so that a delete which fails has not thrown the draft away.
      return lease ? leases.end(lease, "discard", undefined, deleteRows) : store.db.transaction().execute(deleteRows);
    });
    crashPoint("rows-deleted");
    bus.publish("workspace.deleted", "", id);
    for (const { token } of links) bus.publish("link.revoked", token, null);
    for (const job of jobs) await machine.processes.wait(job.id).then(() => machine.processes.forget(job.id));
    await layers.collectSoon();
  }

  /** `measure` gives the size of each layer or draft. */
  async usage(
    principal: Pick<Principal, "accountId" | "scope">,
    measure = (ids: string[], _drafts: Set<string>) => this.parts.machine.disks.sizes(ids),
  ): Promise<DiskUsage> {
    const { db } = this.parts.store;
    const living = workspacesOf(db, principal);
    const workspaces = await living.select(["workspaces.id", "name", "image", "image_layer"]).orderBy("id").execute();
    const snapshots = await living
      .innerJoin("snapshots", (join) =>
        join.on((row) =>
          row.or([
            row("snapshots.workspace_id", "=", row.ref("workspaces.id")),
            row("snapshots.id", "=", row.ref("origin_snapshot_id")),
          ]),
        ),
      )
      .select(["workspaces.id as workspace_id", "layers", "cause"])
      .orderBy("snapshots.id")
      .execute();
    const leases = await heldLeases(db).where("workspace_id", "in", living.select("workspaces.id")).execute();

    const users = new Map<string, Set<string>>();
    const note = (layer: string, id: string) => users.set(layer, (users.get(layer) ?? new Set<string>()).add(id));
    // A fleet's captures repeat a running workspace's draft, and nobody asked for them.
    const running = new Set(this.parts.machine.fleet && leases.map(({ workspace_id }) => workspace_id));
    const counted = snapshots.filter(({ workspace_id, cause }) => cause !== "backup" || !running.has(workspace_id));
    for (const row of [...counted, ...leases]) for (const layer of layersOf(row)) note(layer, row.workspace_id);
    for (const { guest, workspace_id } of leases) note(guest, workspace_id);
    for (const { id, image, image_layer } of workspaces) if (image_layer && image !== hostImage) note(image_layer, id);
    if (!principal.scope) for (const layer of await keptLayers(db, principal.accountId)) note(layer, "kept");
    // A file that a merge has linked into two layers counts in the first, so the most shared go first.
    const order = [...users].sort(([, a], [, b]) => b.size - a.size);
    const sizes = await measure(
      order.map(([layer]) => layer),
      new Set(leases.map(({ guest }) => guest)),
    );
    const rows = new Map(
      workspaces.map(({ id, name }) => [id, { workspace: { id, name }, own_bytes: 0, shared_bytes: 0 }]),
    );
    for (const [index, [, ids]] of order.entries()) {
      for (const row of [...ids].flatMap((id) => rows.get(id) ?? []))
        row[ids.size > 1 ? "shared_bytes" : "own_bytes"] += sizes[index] ?? 0;
    }
    return { total_bytes: sizes.reduce((sum, size) => sum + size, 0), workspaces: [...rows.values()] };
  }
}
