import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import type { JobSummary, Outcome } from "../../contract/jobs.js";
import { newId } from "../ids.js";
import type { Db, JobRow, WorkspaceRow } from "../store/schema.js";
import { record } from "../workspaces/events.js";
import { requirePresent, workspaceRow } from "../workspaces/rows.js";

export type JobMarks = Partial<
  Pick<JobRow, "idempotency_key" | "request_hash" | "service" | "hook" | "batch_id" | "queued">
>;

/** A service's runs are left out of the event log, which one that keeps failing would fill. */
export function insertJob(
  db: Db,
  workspace_id: string,
  argv: string[],
  timeout_ms: number,
  marks: JobMarks,
  admit?: (db: Db) => Promise<void>,
): Promise<JobRow> {
  const shown = abridge(argv);
  const row: JobRow = {
    id: newId("job"),
    workspace_id,
    argv: JSON.stringify(shown),
    timeout_ms,
    started_at_ms: Date.now(),
    outcome: null,
    idempotency_key: null,
    request_hash: null,
    service: null,
    hook: null,
    batch_id: null,
    changes: null,
    queued: 0,
    log_since_ms: null,
    ...marks,
  };
  return db.transaction().execute(async (db) => {
    requirePresent(await workspaceRow(db, workspace_id));
    await admit?.(db);
    await db.insertInto("jobs").values(row).execute();
    if (!row.service) await record(db, workspace_id, "job.started", { exec_id: row.id, argv: shown });
    return row;
  });
}

export function recordOutcome(db: Db, { id, workspace_id, service }: JobRow, outcome: Outcome): Promise<void> {
  return db.transaction().execute(async (db) => {
    const { numUpdatedRows } = await db
      .updateTable("jobs")
      .set({ outcome: JSON.stringify(outcome), queued: 0, log_since_ms: Date.now() })
      .where("id", "=", id)
      .executeTakeFirstOrThrow();
    if (numUpdatedRows > 0 && !service) await record(db, workspace_id, "job.ended", { exec_id: id, ...outcome });
  });
}

/** Newest first. */
export function jobsOf(db: Db, workspaceId: string) {
  return db.selectFrom("jobs").selectAll().where("workspace_id", "=", workspaceId).orderBy("id", "desc");
}

export async function findJob(db: Db, workspace: WorkspaceRow, id: string): Promise<JobRow> {
  const row = await jobsOf(db, workspace.id).where("id", "=", id).executeTakeFirst();
  if (row) return row;
  throw refusal("job_not_found", { detail: `${workspace.name} has no job ${JSON.stringify(textStart(id, 80))}.` });
}

export function summaryOf({ id, argv, started_at_ms, queued, outcome }: JobRow): JobSummary {
  return {
    exec_id: id,
    argv: JSON.parse(argv),
    started_at_ms,
    queued: queued === 1,
    outcome: outcome ? JSON.parse(outcome) : null,
  };
}

/** Enough to know a command by. A heredoc in an argument can be a whole file. */
function abridge(argv: string[]): string[] {
  const shown = argv
    .slice(0, 32)
    .map((argument) => (argument.length > 400 ? `${textStart(argument, 400)}…` : argument));
  return argv.length > shown.length ? [...shown, "…"] : shown;
}
