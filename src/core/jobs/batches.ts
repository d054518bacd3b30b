import type { Batch, LinesChanged } from "../../contract/batches.js";
import { refusal } from "../../contract/errors.js";
import type { Principal } from "../accounts/principal.js";
import { newId } from "../ids.js";
import { atMost } from "../patience.js";
import type { Db, JobRow, WorkspaceRow } from "../store/schema.js";
import { workspacesOf } from "../workspaces/rows.js";
import type { Command, Jobs } from "./jobs.js";
import type { JobLogs } from "./logs.js";
import { summaryOf } from "./rows.js";
import type { Turns } from "./turns.js";

/** Commands across many workspaces, a few at a time. All are jobs from the start, so none depends on the client. */
export class Batches {
  private readonly underWay = new Map<string, Promise<unknown>>();

  constructor(
    private readonly db: Db,
    private readonly jobs: Jobs,
    private readonly logs: JobLogs,
    private readonly turns: Turns,
    private readonly measure: (workspace: WorkspaceRow) => Promise<LinesChanged | undefined>,
  ) {}

  async start(commands: { workspace: WorkspaceRow; command: Command }[], concurrency: number): Promise<string> {
    const batch_id = newId("batch");
    const ordered = await this.turns.order(commands);
    const starts = new Map<object, () => Promise<void>>();
    const queue: (() => Promise<void>)[] = [];
    const work = async () => {
      for (let next = queue.shift(); next; next = queue.shift()) await next();
    };
    try {
      for (const item of commands) {
        const { workspace, command } = item;
        let go = () => {};
        let refuse = (_: unknown) => {};
        const turn = new Promise<void>((resolve, reject) => ([go, refuse] = [resolve, reject]));
        const job = await this.jobs.start(workspace, command, { batch_id, turn });
        const run = () => {
          go();
          return this.finish(workspace, job);
        };
        starts.set(item, async () => {
          await this.turns.during(workspace, job, run).catch(refuse);
          await this.jobs.outcome(job.id);
        });
      }
    } finally {
      queue.push(...ordered.flatMap((item) => starts.get(item) ?? []));
      const all = Promise.all(Array.from({ length: concurrency }, work));
      this.underWay.set(
        batch_id,
        all.finally(() => this.underWay.delete(batch_id)),
      );
    }
    return batch_id;
  }

  /** The batch once it is done, or as it is after `waitMs`. */
  async read(principal: Principal, batch_id: string, waitMs: number): Promise<Batch> {
    const rows = () =>
      workspacesOf(this.db, principal)
        .innerJoin("jobs", "workspaces.id", "workspace_id")
        .selectAll("jobs")
        .select("name")
        .where("batch_id", "=", batch_id)
        .orderBy("jobs.id")
        .execute();
    const before = await rows();
    if (before.length === 0)
      throw refusal("job_not_found", {
        detail: "There is no such batch.",
        remedy: "Use the id that starting it gave.",
      });
    await atMost(waitMs, this.underWay.get(batch_id) ?? Promise.all(before.map(({ id }) => this.jobs.outcome(id))));
    const measuring = this.underWay.has(batch_id);
    const results: Batch["results"] = [];
    for (const row of await rows()) {
      const changes = row.changes ? JSON.parse(row.changes) : null;
      results.push({
        ...summaryOf(row),
        workspace: { id: row.workspace_id, name: row.name },
        changes,
        last_output: await this.logs.lastLine(row),
      });
    }
    return { batch_id, done: !measuring && results.every(({ outcome }) => outcome), results };
  }

  private async finish(workspace: WorkspaceRow, { id }: JobRow): Promise<void> {
    try {
      const changes = !(await this.jobs.outcome(id)).refusal && (await this.measure(workspace));
      if (changes)
        await this.db
          .updateTable("jobs")
          .set({ changes: JSON.stringify(changes) })
          .where("id", "=", id)
          .execute();
    } catch {
      // The command's result stands without the count.
    }
  }
}
