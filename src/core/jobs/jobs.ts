import { describeRefusal, type RefusalBody, refusal } from "../../contract/errors.js";
import type { JobSummary, Outcome } from "../../contract/jobs.js";
import type { JobSpec, Output, Processes } from "../../sandbox/machine.js";
import { asRefusal } from "../failures.js";
import { newId } from "../ids.js";
import type { Log } from "../log.js";
import type { Db, JobRow, WorkspaceRow } from "../store/schema.js";
import { record } from "../workspaces/events.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { requireLive } from "../workspaces/rows.js";

export interface Command {
  argv: string[];
  env?: Record<string, string>;
  cwd?: string;
  defaultCwd?: string;
  timeoutMs: number;
  /** What lists and the event log show in place of `argv`. */
  shownAs?: string[];
}

interface Running {
  /** Resolves to the refusal, if the workspace could not start. */
  launched: Promise<RefusalBody | undefined>;
  ended: Promise<Outcome>;
}

/** Commands, as jobs: each has a row from before its launch, and runs on whatever becomes of its client. */
export class Jobs {
  private readonly running = new Map<string, Running>();

  constructor(
    private readonly db: Db,
    private readonly processes: Processes,
    private readonly lifecycle: Lifecycle,
    private readonly log: Log,
  ) {}

  /** Picks up the jobs that were running when the last server ended. */
  async adopt(): Promise<void> {
    for (const row of await this.db.selectFrom("jobs").selectAll().where("outcome", "is", null).execute()) {
      this.track(row, Promise.resolve(undefined));
    }
  }

  /** Resolves as soon as the job has an id. The workspace may still be waking. */
  async start(
    workspace: WorkspaceRow,
    { shownAs, env = {}, ...command }: Command,
    launch = (spec: JobSpec) => this.processes.start(spec),
  ): Promise<JobRow> {
    const shown = abridge(shownAs ?? command.argv);
    const row = {
      id: newId("job"),
      workspace_id: requireLive(workspace).id,
      argv: JSON.stringify(shown),
      timeout_ms: command.timeoutMs,
      started_at_ms: Date.now(),
      outcome: null,
    };
    await this.db.transaction().execute(async (db) => {
      await db.insertInto("jobs").values(row).execute();
      await record(db, workspace.id, "job.started", { exec_id: row.id, argv: shown });
    });
    const launched = this.lifecycle
      .use(workspace.id, (guest) => void launch({ id: row.id, guest, env, ...command }))
      .catch((error) => {
        const { body, cause } = asRefusal(error);
        if (cause) this.log.error({ err: cause, workspace_id: workspace.id }, "could not start a workspace");
        return body;
      });
    this.track(row, launched);
    return row;
  }

  /** Resolves once the machine has the job, or the workspace has failed to start. */
  async launched(id: string): Promise<void> {
    await this.running.get(id)?.launched;
  }

  async find(workspace: WorkspaceRow, id: string): Promise<JobRow> {
    const row = await this.inWorkspace(workspace).where("id", "=", id).executeTakeFirst();
    if (row) return row;
    throw refusal("job_not_found", { detail: `${workspace.name} has no job ${JSON.stringify(id.slice(0, 80))}.` });
  }

  async list(workspace: WorkspaceRow, limit: number): Promise<JobSummary[]> {
    return (await this.inWorkspace(workspace).orderBy("id", "desc").limit(limit).execute()).map(summaryOf);
  }

  /** Resolves once the job, and all that it started, has ended. */
  async cancel(job: JobRow): Promise<JobSummary> {
    await this.launched(job.id);
    await this.processes.cancel(job.id);
    return { ...summaryOf(job), outcome: await this.outcome(job.id) };
  }

  /** The output from the job's start to its end. Where there is no real outcome, it says so on fd 2. */
  async *output({ id }: JobRow, signal: AbortSignal): AsyncIterable<Output> {
    await this.launched(id);
    yield* this.processes.output(id, signal);
    if (signal.aborted) return;
    const { refusal, ended_by } = await this.outcome(id);
    const say = (text: string): Output => ({ fd: 2, data: Buffer.from(`coppice: ${text}\n`) });
    if (refusal) yield say(`the command did not run. ${describeRefusal(refusal)}`);
    if (ended_by === "lost") yield say("UNKNOWN: the machine or its supervisor went down, and the outcome with it");
  }

  async outcome(id: string): Promise<Outcome> {
    const running = this.running.get(id);
    if (running) return running.ended;
    const row = await this.db.selectFrom("jobs").select("outcome").where("id", "=", id).executeTakeFirstOrThrow();
    return row.outcome ? JSON.parse(row.outcome) : this.processes.wait(id);
  }

  /** Resolves once every job has ended, and has its outcome written down. */
  async settled(): Promise<void> {
    await Promise.all([...this.running.values()].map(({ ended }) => ended));
  }

  private track({ id, workspace_id }: JobRow, launched: Running["launched"]): void {
    const ended = launched.then(async (refusal) => {
      const neverRan = { exit_code: null, signal: null, duration_ms: 0, truncated: false, timed_out: false };
      const outcome = refusal ? { ...neverRan, refusal } : await this.processes.wait(id);
      try {
        await this.db.transaction().execute(async (db) => {
          await db
            .updateTable("jobs")
            .set({ outcome: JSON.stringify(outcome) })
            .where("id", "=", id)
            .execute();
          await record(db, workspace_id, "job.ended", { exec_id: id, ...outcome });
        });
        this.running.delete(id);
      } catch (err) {
        this.log.error({ err, exec_id: id }, "could not record a job's outcome; the next start will");
      }
      return outcome;
    });
    this.running.set(id, { launched, ended });
  }

  private inWorkspace({ id }: WorkspaceRow) {
    return this.db.selectFrom("jobs").selectAll().where("workspace_id", "=", id);
  }
}

export function summaryOf({ id, argv, started_at_ms, outcome }: JobRow): JobSummary {
  return { exec_id: id, argv: JSON.parse(argv), started_at_ms, outcome: outcome ? JSON.parse(outcome) : null };
}

/** Enough to know a command by. A heredoc in an argument can be a whole file. */
function abridge(argv: string[]): string[] {
  const shown = argv.slice(0, 32).map((argument) => (argument.length > 400 ? `${argument.slice(0, 400)}…` : argument));
  return argv.length > shown.length ? [...shown, "…"] : shown;
}
