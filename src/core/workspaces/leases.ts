import { type RefusalBody, refusal } from "../../contract/errors.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Machine } from "../../sandbox/machine.js";
import { asRefusal } from "../failures.js";
import type { Placement } from "../fleet/placement.js";
import { newLayerId } from "../ids.js";
import { baseOf } from "../images/profile.js";
import type { Admission } from "../plans/admission.js";
import type { Db, LeaseRow, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "./events.js";
import { damaged, type Layers, layersOf, layersOfSnapshot } from "./layers.js";
import { requireLive, updateLease, workspaceRow } from "./rows.js";
import { addSnapshot, type Occasion } from "./snapshots.js";

/** What others do for each guest. Nothing runs in it before both are done. */
export interface BootSteps {
  beforeBoot(lease: LeaseRow): Promise<void>;
  afterBoot(lease: LeaseRow): Promise<void>;
}

/**
 * The steps in a lease's life. The caller holds the workspace's lock.
 *
 * A lease names its guest before that guest boots. So after a crash at any point, a held lease whose guest does not
 * run is all there is to find, and `end` finishes the job.
 */
export class Leases {
  private readonly sealing = new Set<string>();
  private closed = false;

  constructor(
    private readonly store: Store,
    private readonly machine: Machine,
    private readonly layers: Layers,
    private readonly steps: BootSteps,
    private readonly admission: Admission,
    /** In a fleet. */
    readonly placement: Placement | undefined,
  ) {}

  isSealing(workspaceId: string): boolean {
    return this.sealing.has(workspaceId);
  }

  /** While closed, no workspace starts. */
  setClosed(closed: boolean): void {
    this.closed = closed;
  }

  async take(workspaceId: string): Promise<LeaseRow> {
    const found = requireLive(await workspaceRow(this.store.db, workspaceId));
    if (this.closed) throw refusal("node_draining");
    const { workspace, node } = (await this.placement?.place(found)) ?? { workspace: found, node: this.machine.node };
    const lease = await this.write(workspace, node).catch((error) => {
      this.placement?.release({ workspace_id: workspaceId, fencing_token: workspace.fencing_token + 1 });
      throw error;
    });
    crashPoint("lease-taken");
    return this.boot(lease);
  }

  private async write(workspace: WorkspaceRow, node: string): Promise<LeaseRow> {
    const workspaceId = workspace.id;
    const { layers, unpin } = await this.layers.open(workspace.head_snapshot_id);
    const now = Date.now();
    const lease: LeaseRow = {
      workspace_id: workspaceId,
      fencing_token: workspace.fencing_token + 1,
      account_id: workspace.account_id,
      node,
      guest: newLayerId(),
      snapshot_id: workspace.head_snapshot_id,
      layers: JSON.stringify(layers),
      trail_id: null,
      started_at_ms: now,
      seen_at_ms: now,
      ended_at_ms: null,
    };
    await this.transaction(async (db) => {
      const { fencing_token } = lease;
      await this.admission.requireStart(db, workspace);
      await db.insertInto("leases").values(lease).execute();
      await db.updateTable("workspaces").set({ fencing_token }).where("id", "=", workspaceId).execute();
      await record(db, workspaceId, "started", { fencing_token, node });
    }).finally(unpin);
    return lease;
  }

  /**
   * Whether the lease's guest runs. If it does not, the lease is ended: what the guest wrote is sealed, or left for
   * when its lost node returns. While a node does not answer, nobody can know, and this waits.
   */
  async holds(lease: LeaseRow): Promise<boolean> {
    const { fleet, guests } = this.machine;
    await fleet?.settled(lease.node);
    if (guests.isRunning(lease.guest)) return true;
    const isLost = fleet?.isLost(lease.node) || fleet?.isGone(lease.guest);
    await (isLost ? this.placement?.giveUp(lease) : this.end(lease, "crash"));
    return false;
  }

  /** Stops the guest, seals or discards what it wrote, and stops the meter. */
  async end(
    lease: LeaseRow,
    how: "pause" | "idle" | "rewind" | "discard" | "crash",
    reason?: RefusalBody,
    /** More for the transaction that ends the lease. */
    alongside?: (db: Db) => Promise<void>,
  ): Promise<void> {
    await this.whileSealing(lease, async () => {
      await this.machine.guests.stop(lease.guest, reason);
      crashPoint("guest-stopped");
      const ended_at_ms = how === "crash" ? lease.seen_at_ms : Date.now();
      const top = how !== "discard" && (await this.machine.disks.seal(lease.guest)) ? [lease.guest] : [];
      crashPoint("draft-sealed");
      await this.transaction(async (db) => {
        if (how !== "discard") await this.commit(db, lease, top, { cause: how });
        await updateLease(db, lease, { ended_at_ms });
        await record(db, lease.workspace_id, "stopped", {
          fencing_token: lease.fencing_token,
          cause: how,
          reason: reason?.error,
        });
        await alongside?.(db);
      });
      await this.store.durable();
      crashPoint("lease-ended");
      this.placement?.release(lease);
      if (how === "discard") await this.machine.disks.remove(lease.guest);
    });
  }

  /** Makes the head snapshot hold the files as they are now. The workspace runs on, under the same lease. */
  async snapshot(lease: LeaseRow, occasion: Occasion): Promise<void> {
    const { disks, guests } = this.machine;
    const commit = (top: string[]) => this.transaction((db) => this.commit(db, lease, top, occasion));
    if (!(await disks.hasChanges(lease.guest))) return void (await commit([]));
    if (!(await guests.isIdle(lease.guest))) {
      return this.layers.withNew(async (copy) => {
        const top = await disks.capture(lease.guest, copy);
        crashPoint("draft-copied");
        await commit(top);
      });
    }
    // With nothing running, the draft itself can become the layer, at a cost that does not grow with its size.
    await guests.stop(lease.guest);
    const top = (await disks.seal(lease.guest)) ? [lease.guest] : [];
    crashPoint("fork-sealed");
    const sealed = await this.transaction(async (db) => {
      const snapshot_id = await this.commit(db, lease, top, occasion);
      return updateLease(db, lease, { snapshot_id, guest: newLayerId() });
    });
    crashPoint("lease-renewed");
    const { layers, unpin } = await this.layers.open(sealed.snapshot_id);
    await this.boot(await updateLease(this.store.db, sealed, { layers: JSON.stringify(layers) }).finally(unpin));
  }

  /** The same for a workspace with no lease: another name for the files that it has. */
  async snapshotAtRest(workspaceId: string, occasion: Occasion): Promise<void> {
    await this.transaction(async (db) => {
      const { head_snapshot_id } = await workspaceRow(db, workspaceId);
      await addSnapshot(db, workspaceId, await layersOfSnapshot(db, head_snapshot_id), occasion);
    });
  }

  private async commit(db: Db, lease: LeaseRow, top: string[], occasion: Occasion): Promise<string> {
    await updateLease(db, lease, { seen_at_ms: lease.seen_at_ms });
    // The snapshot that the guest booted on may have been merged since.
    const booted = db
      .selectFrom("snapshots")
      .select("layers")
      .where("id", "=", lease.snapshot_id ?? "");
    const below = layersOf((await booted.executeTakeFirst()) ?? lease);
    const id = await addSnapshot(db, lease.workspace_id, [...below, ...top], occasion);
    void this.layers.shorten(id);
    return id;
  }

  private async boot(lease: LeaseRow): Promise<LeaseRow> {
    const start = async () => {
      const base = baseOf(await workspaceRow(this.store.db, lease.workspace_id));
      const [gone] = this.machine.disks.missing([...layersOf(lease), ...(base?.image ? [base.image] : [])]);
      if (gone) throw damaged(`the layer ${gone}`);
      await this.steps.beforeBoot(lease);
      const resources = await this.admission.resources(this.store.db, lease.account_id);
      await this.machine.guests.boot(lease.guest, layersOf(lease), resources, base, lease.node);
      await this.steps.afterBoot(lease);
    };
    // The lease is all that names the draft, so it must be on disk before any write there is acknowledged.
    const steps = [start(), this.store.durable()];
    const failed = (await Promise.allSettled(steps)).find((step) => step.status === "rejected");
    if (!failed) return lease;
    await this.end(lease, "discard");
    throw asRefusal(failed.reason, "workspace_unavailable");
  }

  private async whileSealing({ workspace_id, guest }: LeaseRow, work: () => Promise<void>): Promise<void> {
    this.sealing.add(workspace_id);
    // A draft that is discarded outlasts its lease by a moment.
    await work()
      .finally(this.layers.pin([guest]))
      .finally(() => this.sealing.delete(workspace_id));
  }

  private transaction<Result>(work: (db: Db) => Promise<Result>): Promise<Result> {
    return this.store.db.transaction().execute(work);
  }
}
