import { refusal } from "../../contract/errors.js";
import type { Principal } from "../accounts/principal.js";
import type { Footing } from "../images/rows.js";
import type { Db, LeaseRow, WorkspaceRow } from "../store/schema.js";

export function workspaceRow(db: Db, id: string): Promise<WorkspaceRow> {
  return db.selectFrom("workspaces").selectAll().where("id", "=", id).executeTakeFirstOrThrow();
}

/** Its next boot lies on this. */
export async function setFooting(db: Db, id: string, footing: Partial<Footing>): Promise<void> {
  await db.updateTable("workspaces").set(footing).where("id", "=", id).execute();
}

/** The workspaces that a principal may know of. */
export function workspacesOf(db: Db, { accountId, scope }: Pick<Principal, "accountId" | "scope">) {
  const all = db
    .selectFrom("workspaces")
    .where("workspaces.account_id", "=", accountId)
    .where("deleted_at_ms", "is", null);
  return scope ? all.where((row) => row("key_id", "=", scope.keyId).or("workspaces.id", "in", scope.named)) : all;
}

/** The workspaces whose head snapshot has no row, which only damage brings about. */
export function headless(db: Db) {
  const all = db.selectFrom("workspaces").selectAll().where("head_snapshot_id", "is not", null);
  return all.where(({ not, exists, selectFrom }) =>
    not(exists(selectFrom("snapshots").select("snapshots.id").whereRef("snapshots.id", "=", "head_snapshot_id"))),
  );
}

export function heldLeases(db: Db) {
  return db.selectFrom("leases").selectAll().where("ended_at_ms", "is", null);
}

export function heldLease(db: Db, workspaceId: string): Promise<LeaseRow | undefined> {
  return heldLeases(db).where("workspace_id", "=", workspaceId).executeTakeFirst();
}

/** A deleted workspace keeps its row, which a request that found it a moment before can still reach. */
export function requirePresent(workspace: WorkspaceRow): WorkspaceRow {
  if (workspace.deleted_at_ms === null) return workspace;
  throw refusal("workspace_not_found", { detail: "The workspace was deleted meanwhile." });
}

export function requireLive(workspace: WorkspaceRow): WorkspaceRow {
  if (requirePresent(workspace).archived_at_ms === null) return workspace;
  throw refusal("workspace_archived", { detail: `The workspace ${workspace.name} is archived.` });
}

/** Every write on behalf of a running workspace starts here, so that only the holder of its lease can make one. */
export async function updateLease(db: Db, lease: LeaseRow, changes: Partial<LeaseRow>): Promise<LeaseRow> {
  const updated = await db
    .updateTable("leases")
    .set(changes)
    .where((row) => row.and({ workspace_id: lease.workspace_id, fencing_token: lease.fencing_token }))
    .where("ended_at_ms", "is", null)
    .returningAll()
    .executeTakeFirst();
  if (!updated) throw refusal("stale_fencing_token", { detail: `Lease ${lease.fencing_token} has ended.` });
  return updated;
}

/** Oldest first. */
export const byId = (one: { id: string }, other: { id: string }) => (one.id < other.id ? -1 : 1);
