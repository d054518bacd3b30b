// A process keeps the variables that it started with, so a change of secrets reaches a service only at a restart.
import type { StaleService } from "../../contract/secrets.js";
import type { Db, JobRow } from "../store/schema.js";

const changes = ["secret.granted", "secret.revoked", "secret.replaced"];

/** The names of the workspace's secrets that have changed since this run started. */
export async function secretsChangedSince(db: Db, run: Pick<JobRow, "workspace_id" | "started_at_ms">) {
  const events = await db
    .selectFrom("events")
    .select("data")
    .where("workspace_id", "=", run.workspace_id)
    .where("at_ms", ">=", run.started_at_ms)
    .where("kind", "in", changes)
    .execute();
  return [...new Set(events.map(({ data }) => JSON.parse(data).name as string))].sort();
}

/** The account's services that run, and started before this secret last changed in their workspace. */
export async function staleServices(db: Db, accountId: string, secret: string): Promise<StaleService[]> {
  const runs = await db
    .selectFrom("jobs")
    .innerJoin("workspaces", "workspaces.id", "jobs.workspace_id")
    .select(["jobs.workspace_id", "jobs.started_at_ms", "jobs.service", "workspaces.name as workspace"])
    .where("workspaces.account_id", "=", accountId)
    .where("jobs.outcome", "is", null)
    .where("jobs.service", "is not", null)
    .orderBy("workspaces.name")
    .orderBy("jobs.service")
    .execute();
  const stale: StaleService[] = [];
  for (const run of runs) {
    const { workspace_id, workspace, service } = run;
    if (service && (await secretsChangedSince(db, run)).includes(secret))
      stale.push({ workspace_id, workspace, service });
  }
  return stale;
}
