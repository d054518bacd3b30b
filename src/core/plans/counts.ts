import type { Db } from "../store/schema.js";

export async function liveWorkspaces(db: Db, accountId: string): Promise<number> {
  const { count } = await db
    .selectFrom("workspaces")
    .select((row) => row.fn.countAll<number>().as("count"))
    .where("account_id", "=", accountId)
    .where("archived_at_ms", "is", null)
    .executeTakeFirstOrThrow();
  return count;
}

/** The workspace of each command that runs, or that waits for its turn. Services are no commands. */
export async function commandsOf(db: Db, accountId: string, queued: 0 | 1 = 0): Promise<string[]> {
  // The account is a column, not a condition, so that the search starts from the few jobs that have not ended.
  const rows = await db
    .selectFrom("jobs")
    .select("workspace_id")
    .select((row) =>
      row.selectFrom("workspaces").select("account_id").whereRef("id", "=", "jobs.workspace_id").as("account_id"),
    )
    .where("outcome", "is", null)
    .where("service", "is", null)
    .where("hook", "is", null)
    .where("queued", "=", queued)
    .execute();
  return rows.filter((row) => row.account_id === accountId).map((row) => row.workspace_id);
}

/** The workspaces that run, and those that a command is about to wake: its row keeps their place. */
export async function activeWorkspaces(db: Db, accountId: string): Promise<Set<string>> {
  const held = await db
    .selectFrom("leases")
    .select("workspace_id")
    .where("account_id", "=", accountId)
    .where("ended_at_ms", "is", null)
    .execute();
  return new Set([...held.map((lease) => lease.workspace_id), ...(await commandsOf(db, accountId))]);
}
