import pLimit from "p-limit";
import { Refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import type { Fleet } from "../../sandbox/fleet.js";
import type { Machine } from "../../sandbox/machine.js";
import type { Log } from "../log.js";
import type { LeaseRow, Tables } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "../workspaces/events.js";
import { type Layers, layersOf, layersOfSnapshot } from "../workspaces/layers.js";
import type { Leases } from "../workspaces/leases.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { numberedNames } from "../workspaces/names.js";
import { heldLeases, workspaceRow } from "../workspaces/rows.js";
import { addSnapshot, dropOldBackupSnapshots } from "../workspaces/snapshots.js";
import { insertForks } from "../workspaces/workspaces.js";
import { lastRecovery } from "./recovery.js";
import { roomOf } from "./rows.js";

interface Parts {
  store: Store;
  machine: Machine;
  fleet: Fleet;
  lifecycle: Lifecycle;
  leases: Leases;
  layers: Layers;
  log: Log;
  /** 0 for never. */
  captureMs: number;
}

const capturesAtOnce = 16;
const suffix = "-recovered";

/** A fleet's own chores: it clears nodes that are drained or lost, captures what runs, and salvages what comes back. */
export class Warden {
  private readonly underWay = new Set<string>();
  private readonly capturing = pLimit(capturesAtOnce);
  /** By lease: when it was last captured, or found unchanged. */
  private capturedAt = new Map<string, number>();
  /** The workspaces that have captures, which are of no use once a later seal is durable. */
  private readonly captured = new Set<string>();

  constructor(private readonly parts: Parts) {}

  /** It waits for none of what it starts, so that one node holds up no other. */
  async review(): Promise<void> {
    const { store, machine, fleet, lifecycle, layers, captureMs } = this.parts;
    const held = await heldLeases(store.db).execute();
    const evicted = fleet.review(new Map(held.map((lease) => [roomOf(lease), lease.node])));
    const { capturedAt } = this;
    this.capturedAt = new Map();
    for (const lease of held) {
      const { workspace_id: id, fencing_token: fencingToken } = lease;
      const [reason, since] = [evicted.get(roomOf(lease)), capturedAt.get(roomOf(lease)) ?? lease.started_at_ms];
      this.capturedAt.set(roomOf(lease), since);
      if (reason) this.start(`pause ${id}`, () => lifecycle.pause(id, { fencingToken, reason }));
      else if (!machine.guests.isRunning(lease.guest)) this.start(`end ${id}`, () => lifecycle.guestOf(id));
      else if (captureMs > 0 && Date.now() - since >= captureMs && fleet.isReachable(lease.node))
        this.start(`capture ${id}`, () => this.capturing(() => this.capture(lease)));
    }
    const running = new Set(held.map(({ workspace_id }) => workspace_id));
    for (const id of this.captured) if (!running.has(id)) this.start(`tidy ${id}`, () => this.tidy(id));
    for (const row of await store.db.selectFrom("stranded").selectAll().execute())
      if (fleet.isReachable(row.node)) this.start(`salvage ${row.id}`, () => this.salvage(row));
    if (fleet.hasUnknownDrafts()) this.start("collect", () => layers.collect());
  }

  private start(what: string, work: () => Promise<unknown>): void {
    if (this.underWay.has(what)) return;
    this.underWay.add(what);
    work()
      .catch((err) => {
        const isOvertaken = err instanceof Refusal && err.code === "stale_fencing_token";
        if (!isOvertaken) this.parts.log.error({ err }, `could not ${what}`);
      })
      .finally(() => this.underWay.delete(what));
  }

  private async capture(seen: LeaseRow): Promise<void> {
    const { machine, lifecycle, leases } = this.parts;
    const { workspace_id: id } = seen;
    this.capturedAt.set(roomOf(seen), Date.now());
    await lifecycle.locked(id, async (lease) => {
      if (!lease || !(await machine.disks.hasChanges(lease.guest))) return;
      await this.dropOldCaptures(id);
      await leases.snapshot(lease, { cause: "backup" });
      this.captured.add(id);
    });
  }

  private tidy(id: string): Promise<unknown> {
    return this.parts.lifecycle.locked(id, async () => (await this.dropOldCaptures(id)) && this.captured.delete(id));
  }

  /** Until the head is durable, an older capture may be what the workspace comes back from. Resolves to whether it is. */
  private dropOldCaptures(id: string): Promise<boolean> {
    const { store, fleet } = this.parts;
    return store.db.transaction().execute(async (db) => {
      const isDurable = fleet.isDurable(await layersOfSnapshot(db, (await workspaceRow(db, id)).head_snapshot_id));
      if (isDurable) await dropOldBackupSnapshots(db, id);
      return isDurable;
    });
  }

  /** No plan refuses the fork: it is work that was done already. */
  private async salvage(stranded: Tables["stranded"]): Promise<void> {
    const { store, machine, fleet, leases } = this.parts;
    const { id, workspace_id, node, draft, is_ahead } = stranded;
    if (draft) await machine.guests.stop(draft);
    if (draft && fleet.isGone(draft)) await machine.disks.remove(draft);
    const top = draft && (await machine.disks.seal(draft)) ? [draft] : [];
    await store.db.transaction().execute(async (db) => {
      const isWanted = await db.deleteFrom("stranded").where("id", "=", id).returning("id").executeTakeFirst();
      if (!isWanted || (top.length === 0 && !is_ahead)) return;
      // The node has come back without its disk.
      if (top.length === 0 && !fleet.canBeHad(layersOf(stranded))) return;
      const parent = await workspaceRow(db, workspace_id);
      const stem = parent.name.slice(0, limits.nameLength - suffix.length - 7) + suffix;
      const names = await numberedNames(db, parent.account_id, stem, 1);
      // So that the fork's diff shows what was lost. An old capture may have gone.
      const cameFrom = (await lastRecovery(db, workspace_id))?.snapshot?.id ?? "";
      const origin = await db.selectFrom("snapshots").select("id").where("id", "=", cameFrom).executeTakeFirst();
      const inherited = { head_snapshot_id: origin?.id ?? null, key_id: parent.key_id };
      for (const fork of await insertForks(db, parent, names, inherited)) {
        await addSnapshot(db, fork.id, [...layersOf(stranded), ...top], { cause: "crash" });
        await record(db, workspace_id, "salvaged", { node, fork_id: fork.id, fork_name: fork.name });
        leases.placement?.tell(workspace_id);
      }
    });
  }
}
