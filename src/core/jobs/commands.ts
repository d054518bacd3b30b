import { createHash } from "node:crypto";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import type { JobSummary } from "../../contract/jobs.js";
import { Locks } from "../locks.js";
import { atMost } from "../patience.js";
import type { Db, JobRow, WorkspaceRow } from "../store/schema.js";
import type { History } from "../workspaces/history.js";
import type { Command, Jobs } from "./jobs.js";
import { findJob, jobsOf, summaryOf } from "./rows.js";

interface Extras {
  idempotencyKey?: string | undefined;
  /** Take a snapshot first. */
  snapshot?: boolean | undefined;
}

/** Clients' commands: starting each at most once, and finding it again. */
export class Commands {
  private readonly keys = new Locks();

  constructor(
    private readonly db: Db,
    private readonly jobs: Jobs,
    private readonly history: History,
  ) {}

  /** With a key that was used before, it gives that job, and runs nothing. */
  start(
    workspace: WorkspaceRow,
    command: Command,
    { idempotencyKey, snapshot }: Extras,
  ): Promise<{ job: JobRow; isNew: boolean; snapshotId?: string }> {
    const begin = async (marks = {}) => {
      const label = textStart(`before ${command.argv.join(" ").replace(/\p{Cc}+/gu, " ")}`, 80);
      const taken = snapshot ? await this.history.take(workspace, { cause: "command", label }) : undefined;
      return { job: await this.jobs.start(workspace, command, marks), isNew: true, snapshotId: taken?.id };
    };
    if (idempotencyKey === undefined) return begin();

    const { argv, cwd, user, env = {}, stdin = "" } = command;
    const request_hash = createHash("sha256")
      .update(JSON.stringify([argv, cwd, user, Object.entries(env).sort()]))
      .update(stdin)
      .digest("hex");
    return this.keys.run(`${workspace.id} ${idempotencyKey}`, async () => {
      const job = await jobsOf(this.db, workspace.id).where("idempotency_key", "=", idempotencyKey).executeTakeFirst();
      if (job && job.request_hash !== request_hash) throw refusal("idempotency_conflict", { exec_id: job.id });
      if (job && !summaryOf(job).outcome?.refusal) return { job, isNew: false };
      // A command that never ran has not used its key up.
      if (job) await this.db.updateTable("jobs").set({ idempotency_key: null }).where("id", "=", job.id).execute();
      return begin({ idempotency_key: idempotencyKey, request_hash });
    });
  }

  find(workspace: WorkspaceRow, id: string): Promise<JobRow> {
    return findJob(this.db, workspace, id);
  }

  /** The job once it has ended, or as it is after `waitMs`. */
  async wait(workspace: WorkspaceRow, id: string, waitMs: number): Promise<JobSummary> {
    const job = await this.find(workspace, id);
    if (job.outcome || waitMs === 0) return summaryOf(job);
    await atMost(waitMs, this.jobs.outcome(id));
    return summaryOf(await this.find(workspace, id));
  }

  /** Newest first, without services' runs. */
  async list(workspace: WorkspaceRow, limit: number, idempotencyKey?: string): Promise<JobSummary[]> {
    const all = jobsOf(this.db, workspace.id).where("service", "is", null).limit(limit);
    return (await (idempotencyKey ? all.where("idempotency_key", "=", idempotencyKey) : all).execute()).map(summaryOf);
  }
}
