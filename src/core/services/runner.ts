import type { Outcome } from "../../contract/jobs.js";
import type { Processes } from "../../sandbox/machine.js";
import type { Jobs } from "../jobs/jobs.js";
import { jobsOf } from "../jobs/rows.js";
import type { Log } from "../log.js";
import type { Db, JobRow, ServiceRow } from "../store/schema.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { heldLeases, workspaceRow } from "../workspaces/rows.js";

const firstDelayMs = 250;
const longestDelayMs = 30_000;
/** A run this long was no failure to start. */
const healthyMs = 10_000;
const stopGraceMs = 5000;
const runsKept = 5;

type Named = Pick<ServiceRow, "workspace_id" | "name">;

export const servicesOf = (db: Db, workspaceId: string) =>
  db.selectFrom("services").selectAll().where("workspace_id", "=", workspaceId).orderBy("name");

interface State {
  job?: JobRow | undefined;
  failures: number;
  /** Set while it waits to be started again. */
  timer?: NodeJS.Timeout | undefined;
}

/** Keeps a running workspace's services running. It never wakes a workspace. */
export class ServiceRunner {
  private readonly states = new Map<string, Map<string, State>>();

  constructor(
    private readonly db: Db,
    private readonly jobs: Jobs,
    private readonly processes: Processes,
    private readonly lifecycle: Lifecycle,
    private readonly log: Log,
  ) {}

  /** Picks up the runs of an earlier server. */
  async watchRunning(): Promise<void> {
    for (const job of await this.db.selectFrom("jobs").selectAll().where("outcome", "is", null).execute()) {
      if (job.service) this.watch({ workspace_id: job.workspace_id, name: job.service }, job);
    }
  }

  async startAllMissing(): Promise<void> {
    await Promise.all((await heldLeases(this.db).execute()).map(({ workspace_id }) => this.startMissing(workspace_id)));
  }

  /** A new boot is a fresh start: no service waits out a delay from the last. */
  booted(workspaceId: string): void {
    for (const state of this.states.get(workspaceId)?.values() ?? []) forgive(state);
    void this.startMissing(workspaceId);
  }

  /** Never rejects. */
  async startMissing(workspaceId: string): Promise<void> {
    const start = async (guest: string) => {
      for (const service of await servicesOf(this.db, workspaceId).execute()) {
        const { job, timer } = this.stateOf(service);
        if (job || timer) continue;
        const command = { ...JSON.parse(service.command), timeoutMs: 0, killsTree: true };
        this.watch(
          service,
          await this.jobs.start(await workspaceRow(this.db, workspaceId), command, { guest, service: service.name }),
        );
      }
    };
    await this.lifecycle
      .locked(workspaceId, async (lease) => lease && start(lease.guest))
      .catch((err) => this.log.error({ err, workspace_id: workspaceId }, "could not start services"));
  }

  /** Ends the present run. If the service still exists, another follows. */
  async stop(service: Named): Promise<void> {
    // Under the lock, no start is half done.
    const { job } = await this.lifecycle.locked(service.workspace_id, async () => this.stateOf(service));
    if (job) await this.jobs.cancel(job, stopGraceMs);
    forgive(this.stateOf(service));
  }

  forget(workspaceId: string): void {
    for (const state of this.states.get(workspaceId)?.values() ?? []) forgive(state);
    this.states.delete(workspaceId);
  }

  failures({ workspace_id, name }: Named): number {
    return this.states.get(workspace_id)?.get(name)?.failures ?? 0;
  }

  private watch(service: Named, job: JobRow): void {
    const state = this.stateOf(service);
    state.job = job;
    void this.jobs.outcome(job.id).then(async ({ ended_by, duration_ms }: Outcome) => {
      state.job = undefined;
      state.failures = (ended_by && ended_by !== "memory") || duration_ms >= healthyMs ? 0 : state.failures + 1;
      const again = () => {
        state.timer = undefined;
        void this.startMissing(service.workspace_id);
      };
      if (state.failures === 0) again();
      else state.timer = setTimeout(again, Math.min(firstDelayMs * 2 ** (state.failures - 1), longestDelayMs)).unref();
      await this.forgetOldRuns(service).catch((err) =>
        this.log.error({ err }, "could not delete a service's old logs"),
      );
    });
  }

  private async forgetOldRuns({ workspace_id, name }: Named): Promise<void> {
    for (const { id } of (await jobsOf(this.db, workspace_id).where("service", "=", name).execute()).slice(runsKept)) {
      await this.processes.forget(id);
      await this.db.deleteFrom("jobs").where("id", "=", id).execute();
    }
  }

  private stateOf({ workspace_id, name }: Named): State {
    const states = this.states.get(workspace_id) ?? new Map<string, State>();
    const state = states.get(name) ?? { failures: 0 };
    this.states.set(workspace_id, states.set(name, state));
    return state;
  }
}

function forgive(state: State): void {
  clearTimeout(state.timer);
  state.timer = undefined;
  state.failures = 0;
}
