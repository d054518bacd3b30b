import type { WorkspaceEvent } from "../../contract/workspaces.js";
import type { Db } from "../store/schema.js";

const pageSize = 1000;

/** Adds to a workspace's log, and gives the event's position. Call it in the transaction that makes the change. */
export async function record(db: Db, workspaceId: string, kind: string, data: object = {}): Promise<number> {
  const { log_seq: seq } = await db
    .updateTable("workspaces")
    .set((row) => ({ log_seq: row("log_seq", "+", 1) }))
    .where("id", "=", workspaceId)
    .returning("log_seq")
    .executeTakeFirstOrThrow();
  await db
    .insertInto("events")
    .values({ workspace_id: workspaceId, seq, at_ms: Date.now(), kind, data: JSON.stringify(data) })
    .execute();
  return seq;
}

export async function eventsAfter(db: Db, workspaceId: string, after: number): Promise<WorkspaceEvent[]> {
  const rows = await db
    .selectFrom("events")
    .select(["seq", "at_ms", "kind", "data"])
    .where("workspace_id", "=", workspaceId)
    .where("seq", ">", after)
    .orderBy("seq")
    .limit(pageSize)
    .execute();
  return rows.map((row) => ({ ...row, data: JSON.parse(row.data) }));
}
