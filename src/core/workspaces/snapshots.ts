import { sql } from "kysely";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import type { Snapshot } from "../../contract/snapshots.js";
import { newId } from "../ids.js";
import type { Db, LeaseRow, SnapshotRow, WorkspaceRow } from "../store/schema.js";
import { record } from "./events.js";
import { heldLease, updateLease, workspaceRow } from "./rows.js";

/** Why a snapshot is taken, and what to call it. */
export interface Occasion {
  cause: Snapshot["cause"];
  label?: string | undefined;
}

/**
 * Makes these layers the workspace's head. Call it in a transaction, once they are on disk: files come first and rows
 * second, so a row never names a missing layer.
 */
export async function addSnapshot(
  db: Db,
  workspace_id: string,
  layers: string[],
  { cause, label }: Occasion,
): Promise<string> {
  const id = newId("snap");
  const { head_snapshot_id } = await workspaceRow(db, workspace_id);
  const log_seq = await record(db, workspace_id, "snapshot", { snapshot_id: id, cause, label });
  const head = db.selectFrom("snapshots").where("id", "=", head_snapshot_id ?? "");
  const lease = await heldLease(db, workspace_id);
  if (lease?.trail_id) await updateLease(db, lease, { trail_id: null });
  await db
    .insertInto("snapshots")
    .values({
      id,
      workspace_id,
      // Null where damage has taken the head's row, which must not keep new files from being saved.
      parent_id: head.select("id"),
      trail_id: lease?.trail_id ?? head.select("trail_id"),
      layers: JSON.stringify(layers),
      log_seq,
      cause,
      label: label ?? null,
      created_at_ms: Date.now(),
    })
    .execute();
  await db.updateTable("workspaces").set({ head_snapshot_id: id }).where("id", "=", workspace_id).execute();
  return id;
}

/** A workspace's own snapshots, and the one that it was forked from. */
function historyOf(db: Db, { id, origin_snapshot_id }: WorkspaceRow) {
  return db
    .selectFrom("snapshots")
    .selectAll()
    .where((row) => row.or([row("workspace_id", "=", id), row("id", "=", origin_snapshot_id ?? "")]))
    .orderBy("id", "desc");
}

/** By id, or the newest with that label. */
export async function findSnapshot(db: Db, workspace: WorkspaceRow, idOrLabel: string): Promise<SnapshotRow> {
  const found = await historyOf(db, workspace)
    .where((row) => row.or([row("id", "=", idOrLabel), row("label", "=", idOrLabel)]))
    .limit(1)
    .executeTakeFirst();
  if (found) return found;
  throw refusal("snapshot_not_found", {
    detail: `${workspace.name} has no snapshot ${JSON.stringify(textStart(idOrLabel, 80))}.`,
  });
}

export async function listSnapshots(db: Db, workspace: WorkspaceRow, limit: number): Promise<Snapshot[]> {
  return (await historyOf(db, workspace).limit(limit).execute()).map((row) => snapshotOf(row, workspace));
}

export function snapshotOf(
  { id, workspace_id, label, cause, log_seq, created_at_ms }: SnapshotRow,
  of: WorkspaceRow,
): Snapshot {
  return { id, workspace_id, label, cause, log_seq, created_at_ms, head: id === of.head_snapshot_id };
}

/** Of a row of `snapshots`. With `not in`, Postgres would read all workspaces again for each, once they are many. */
const noWorkspaceHasAs = (column: "head_snapshot_id" | "origin_snapshot_id", besides = "") =>
  sql<boolean>`not exists (select 1 from workspaces as other
    where ${sql.ref(`other.${column}`)} = snapshots.id and other.id != ${besides})`;

/** The workspace's snapshots, and the one that it has from a deleted parent, unless other forks were made from them. */
export function prunable(db: Db, { id, origin_snapshot_id }: WorkspaceRow) {
  return db
    .selectFrom("snapshots")
    .innerJoin("workspaces", "workspaces.id", "workspace_id")
    .select("snapshots.id")
    .where((row) =>
      row("workspace_id", "=", id).or(
        row("snapshots.id", "=", origin_snapshot_id ?? "").and("deleted_at_ms", "is not", null),
      ),
    )
    .where(noWorkspaceHasAs("origin_snapshot_id", id));
}

/** For a workspace that is being deleted, as its row was. */
export async function pruneSnapshots(db: Db, workspace: WorkspaceRow): Promise<void> {
  const doomed = prunable(db, workspace);
  await db.updateTable("snapshots").set({ parent_id: null }).where("parent_id", "in", doomed).execute();
  await db.deleteFrom("snapshots").where("id", "in", doomed).execute();
}

/** Each backup takes one of a running workspace. Only those stay that something stands on. */
export async function dropOldBackupSnapshots(db: Db, workspaceId: string): Promise<void> {
  const doomed = db
    .selectFrom("snapshots")
    .select("id")
    .where("workspace_id", "=", workspaceId)
    .where("cause", "=", "backup")
    .where(noWorkspaceHasAs("head_snapshot_id"))
    .where(noWorkspaceHasAs("origin_snapshot_id"));
  // Newest first, so that each one's parent is still there.
  for (const { id, parent_id } of await doomed.select("parent_id").orderBy("id", "desc").execute()) {
    await db.updateTable("snapshots").set({ parent_id }).where("parent_id", "=", id).execute();
    await db.deleteFrom("snapshots").where("id", "=", id).execute();
  }
}

/** What a discard drops must not depend on when the last backup ran. */
export async function headBeforeBackups(db: Db, { workspace_id, started_at_ms }: LeaseRow): Promise<void> {
  for (;;) {
    const { head_snapshot_id } = await workspaceRow(db, workspace_id);
    const head = await db
      .selectFrom("snapshots")
      .selectAll()
      .where("id", "=", head_snapshot_id ?? "")
      .executeTakeFirst();
    if (head?.cause !== "backup" || head.created_at_ms < started_at_ms) return;
    await db
      .updateTable("workspaces")
      .set({ head_snapshot_id: head.parent_id })
      .where("id", "=", workspace_id)
      .execute();
    if (head.parent_id)
      await record(db, workspace_id, "rewound", { snapshot_id: head.parent_id, saved_snapshot_id: head.id });
  }
}
