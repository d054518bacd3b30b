import type { WorkspaceStatus } from "../../contract/workspaces.js";
import type { Fleet } from "../../sandbox/fleet.js";
import { newId } from "../ids.js";
import type { Db, LeaseRow } from "../store/schema.js";
import { record } from "../workspaces/events.js";
import { layersOf } from "../workspaces/layers.js";
import { workspaceRow } from "../workspaces/rows.js";
import { addSnapshot } from "../workspaces/snapshots.js";

type Recovery = Omit<NonNullable<WorkspaceStatus["recovery"]>, "notice">;

/**
 * Gives a workspace the newest snapshot in its line that needs nothing from the lost `node`, and notes what that node
 * has, for when it returns. Call it in a transaction, under the workspace's lock. `lease` is the one that ran there.
 */
export async function comeBack(db: Db, fleet: Fleet, id: string, node: string, lease?: LeaseRow): Promise<void> {
  const read = (snapshot: string | null) =>
    db
      .selectFrom("snapshots")
      .select(["id", "parent_id", "layers", "created_at_ms"])
      .where("id", "=", snapshot ?? "")
      .executeTakeFirst();
  const head = await read((await workspaceRow(db, id)).head_snapshot_id);
  let whole = head;
  while (whole && !fleet.canBeHad(layersOf(whole))) whole = await read(whole.parent_id);
  // Earlier snapshots go with a deleted parent, while their layers are still the bottom of this one.
  const all = head && !whole ? layersOf(head) : [];
  const bottom = all.slice(
    0,
    all.findIndex((layer) => !fleet.canBeHad([layer])),
  );
  const is_partial = bottom.length > 0;
  if (is_partial) {
    const older = await addSnapshot(db, id, bottom, { cause: "crash" });
    // These files may be from before any state of the head's trail.
    await db.updateTable("snapshots").set({ trail_id: null }).where("id", "=", older).execute();
    whole = await read(older);
  }
  const snapshot_id = whole?.id ?? null;
  const layers = lease?.layers ?? head?.layers ?? "[]";
  const is_ahead = whole === head ? 0 : 1;
  await db
    .insertInto("stranded")
    .values({ id: newId("stranded"), workspace_id: id, node, draft: lease?.guest ?? null, layers, is_ahead })
    .execute();
  await db.updateTable("workspaces").set({ head_snapshot_id: snapshot_id }).where("id", "=", id).execute();
  await record(db, id, "recovered", { node, snapshot_id, snapshot_at_ms: whole?.created_at_ms, is_partial });
}

function newestOf(db: Db, workspaceId: string, kinds: string[]) {
  const events = db.selectFrom("events").selectAll().where("workspace_id", "=", workspaceId);
  return events.where("kind", "in", kinds).orderBy("seq", "desc").limit(1).executeTakeFirst();
}

export async function lastRecovery(db: Db, workspaceId: string): Promise<Recovery | null> {
  const recovered = await newestOf(db, workspaceId, ["recovered"]);
  if (!recovered) return null;
  const { node, snapshot_id, snapshot_at_ms } = JSON.parse(recovered.data);
  const salvaged = await newestOf(db, workspaceId, ["salvaged"]);
  const fork =
    salvaged &&
    salvaged.seq > recovered.seq &&
    (await db
      .selectFrom("workspaces")
      .select(["id", "name"])
      .where((row) => row.and({ id: JSON.parse(salvaged.data).fork_id, deleted_at_ms: null }))
      .executeTakeFirst());
  return {
    node,
    at_ms: recovered.at_ms,
    snapshot: snapshot_id ? { id: snapshot_id, created_at_ms: snapshot_at_ms } : null,
    fork: fork || null,
  };
}

/** It has not started since. */
export async function hasJustComeBack(db: Db, workspaceId: string): Promise<boolean> {
  return (await newestOf(db, workspaceId, ["recovered", "started"]))?.kind === "recovered";
}

/** Of a workspace that has come back. */
export async function noticeFor(db: Db, workspaceId: string): Promise<string> {
  const { is_partial } = JSON.parse((await newestOf(db, workspaceId, ["recovered"]))?.data ?? "{}");
  const { node, snapshot, fork } = (await lastRecovery(db, workspaceId)) as Recovery;
  const age = (atMs: number) => (is_partial ? "which has only its older files" : `of ${new Date(atMs).toISOString()}`);
  const from = snapshot
    ? `from the snapshot ${snapshot.id}, ${age(snapshot.created_at_ms)}`
    : "with no files, since none of its snapshots was in the storage";
  const rest = fork ? `is in the fork ${fork.name}` : "becomes a fork if that node returns with its disk";
  return `this workspace's node, ${node}, was lost, and it came back ${from}. Anything written after that ${rest}.`;
}
