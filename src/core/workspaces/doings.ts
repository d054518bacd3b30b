import type { JobSummary } from "../../contract/jobs.js";
import { summaryOf } from "../jobs/rows.js";
import { terminalArgv } from "../jobs/terminals.js";
import type { Db } from "../store/schema.js";

export interface Doings {
  running: JobSummary[];
  last_command: JobSummary | null;
  services: { name: string; port: number | null }[];
}

/** What each of these workspaces runs, in their order, by three queries however many they are. */
export async function doingsOf(db: Db, workspaces: { id: string }[]): Promise<Doings[]> {
  const ids = workspaces.map(({ id }) => id);
  const all = new Map<string, Doings>(ids.map((id) => [id, { running: [], last_command: null, services: [] }]));
  const commands = db.selectFrom("jobs").where("service", "is", null);

  // Few jobs run at any time, and they have an index of their own.
  for (const job of await commands.selectAll().where("outcome", "is", null).orderBy("id", "desc").execute()) {
    all.get(job.workspace_id)?.running.push(summaryOf(job));
  }
  const newest = db
    .selectFrom("workspaces")
    .where("workspaces.id", "in", ids)
    .select((workspace) =>
      workspace
        .selectFrom("jobs")
        .select("jobs.id")
        .whereRef("workspace_id", "=", "workspaces.id")
        .where("service", "is", null)
        .where("argv", "!=", JSON.stringify(terminalArgv))
        .orderBy("jobs.id", "desc")
        .limit(1)
        .as("id"),
    );
  for (const job of await db.selectFrom("jobs").selectAll().where("id", "in", newest).execute()) {
    const doings = all.get(job.workspace_id);
    if (doings) doings.last_command = summaryOf(job);
  }
  const services = db.selectFrom("services").select(["workspace_id", "name", "port"]).where("workspace_id", "in", ids);
  for (const { workspace_id, ...service } of await services.orderBy("name").execute()) {
    all.get(workspace_id)?.services.push(service);
  }
  return [...all.values()];
}
