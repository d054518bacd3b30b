// A workspace's trail lists the states of its code that were read for an apply or a merge, and that its present files
// descend from. The next apply or merge finds its base there.
//
// A row of `trails` never changes, so any number of snapshots can point at it. What a running workspace has gained
// since its head snapshot hangs on its lease, and so goes wherever its draft goes: into the next snapshot, or away.

import { newId } from "../ids.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import { heldLease, heldLeases, updateLease, workspaceRow } from "../workspaces/rows.js";

export const longestTrail = 200;
export const statePattern = /^[0-9a-f]{16}$/;

/** Oldest first. */
export async function trailOf(db: Db, workspaceId: string): Promise<string[]> {
  const read = async (db: Db) => {
    const own = (await heldLease(db, workspaceId))?.trail_id;
    return statesOf(db, own ?? (await trailIdOf(db, (await workspaceRow(db, workspaceId)).head_snapshot_id)));
  };
  return db.isTransaction ? read(db) : db.transaction().execute(read);
}

/**
 * Makes `ids` the newest states. `workspace` is its row from before the files were read, and `read` says which files:
 * the running workspace's, or its head snapshot's while it did not run.
 */
export async function extendTrail(
  db: Db,
  workspace: WorkspaceRow,
  ids: string[],
  read: { snapshotId: string | null } | "running",
): Promise<void> {
  if (!ids.every((id) => statePattern.test(id))) throw new Error("A state's id must be 16 hex digits.");
  await db.transaction().execute(async (db) => {
    const { head_snapshot_id: head, deleted_at_ms } = await workspaceRow(db, workspace.id);
    if (deleted_at_ms !== null || (await wentBackSince(db, workspace))) return;
    const lease = await heldLease(db, workspace.id);
    // It may have been woken or paused since. Of the snapshots, only a head at rest is sure to be later than the read.
    for (const id of new Set([read === "running" ? null : read.snapshotId, lease ? null : head]))
      if (id) await extendSnapshotTrail(db, id, ids);
    if (!lease) return;
    const trail_id = await extended(db, lease.trail_id ?? (await trailIdOf(db, head)), ids);
    await updateLease(db, lease, { trail_id });
    await dropUnusedTrails(db, lease.trail_id);
  });
}

/** Call it in a transaction. */
export async function extendSnapshotTrail(db: Db, snapshotId: string, ids: string[]): Promise<void> {
  const old = await trailIdOf(db, snapshotId);
  const trail_id = await extended(db, old, ids);
  await db.updateTable("snapshots").set({ trail_id }).where("id", "=", snapshotId).execute();
  await dropUnusedTrails(db, old);
}

/** All of them, or `only` that one. */
export async function dropUnusedTrails(db: Db, only?: string | null): Promise<void> {
  if (only === null) return;
  const leased = heldLeases(db).clearSelect().select("trail_id").where("trail_id", "is not", null);
  const unused = db
    .deleteFrom("trails")
    .where("id", "not in", leased)
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom("snapshots").select("trail_id").whereRef("trail_id", "=", "trails.id"))),
    );
  await (only ? unused.where("id", "=", only) : unused).execute();
}

async function extended(db: Db, trailId: string | null, ids: string[]): Promise<string | null> {
  const old = await statesOf(db, trailId);
  const all = [...old, ...ids];
  const states = JSON.stringify(all.filter((id, at) => all.lastIndexOf(id) === at).slice(-longestTrail));
  if (states === JSON.stringify(old)) return trailId;
  const id = newId("trail");
  await db.insertInto("trails").values({ id, states }).execute();
  return id;
}

async function trailIdOf(db: Db, snapshotId: string | null): Promise<string | null> {
  const snapshots = db.selectFrom("snapshots").select("trail_id");
  return (await snapshots.where("id", "=", snapshotId ?? "").executeTakeFirst())?.trail_id ?? null;
}

async function statesOf(db: Db, trailId: string | null): Promise<string[]> {
  const row = trailId && (await db.selectFrom("trails").select("states").where("id", "=", trailId).executeTakeFirst());
  return row ? JSON.parse(row.states) : [];
}

/** Whether its files have been replaced by earlier ones since this row was read. */
async function wentBackSince(db: Db, { id, log_seq }: WorkspaceRow): Promise<boolean> {
  const events = await db
    .selectFrom("events")
    .select(["kind", "data"])
    .where("workspace_id", "=", id)
    .where("seq", ">", log_seq)
    .where("kind", "in", ["rewound", "recovered", "repaired", "stopped"])
    .execute();
  return events.some(({ kind, data }) => kind !== "stopped" || JSON.parse(data).cause === "discard");
}
