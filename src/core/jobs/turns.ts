import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../../contract/errors.js";
import { Locks } from "../locks.js";
import type { Admission } from "../plans/admission.js";
import { activeWorkspaces, commandsOf } from "../plans/counts.js";
import type { Db, JobRow, WorkspaceRow } from "../store/schema.js";
import type { Housekeeping } from "../workspaces/housekeeping.js";

const retryMs = 50;

/** Fits batches' jobs into their account's limits on commands and on running workspaces. */
export class Turns {
  /** One job of each account asks at a time, and the rest stand behind it. */
  private readonly lines = new Locks();
  /** For each account, how many jobs have had their turn and not yet given it back. */
  private readonly taken = new Map<string, number>();

  constructor(
    private readonly db: Db,
    private readonly admission: Admission,
    private readonly housekeeping: Housekeeping,
  ) {}

  /** Refuses a batch of which nothing could run. Those that run already go first, so that they can make room. */
  async order<Item extends { workspace: WorkspaceRow }>(items: Item[]): Promise<Item[]> {
    const accountId = items[0]?.workspace.account_id;
    if (!accountId) return items;
    if ((await this.admission.requireGoodStanding(this.db, accountId)).limits.max_concurrent === null) return items;
    const active = await activeWorkspaces(this.db, accountId);
    return items.toSorted(
      (one, other) => Number(active.has(other.workspace.id)) - Number(active.has(one.workspace.id)),
    );
  }

  /** Does `work` once the job fits. @throws the refusal, where waiting would not help. */
  async during(workspace: WorkspaceRow, job: JobRow, work: () => Promise<void>): Promise<void> {
    const { account_id } = workspace;
    const count = (by: number) => this.taken.set(account_id, (this.taken.get(account_id) ?? 0) + by);
    await this.lines.run(account_id, async () => {
      while (!(await this.tryToStart(workspace, job))) await sleep(retryMs);
      count(1);
    });
    try {
      await work();
      await this.makeRoom(workspace);
    } finally {
      count(-1);
    }
  }

  private async tryToStart(workspace: WorkspaceRow, { id }: JobRow): Promise<boolean> {
    const roomIsComing = Boolean(this.taken.get(workspace.account_id));
    try {
      await this.db.transaction().execute(async (db) => {
        // One that was withdrawn needs no room.
        if (!(await db.selectFrom("jobs").select("queued").where("id", "=", id).executeTakeFirst())?.queued) return;
        await this.admission.requireCommand(db, workspace);
        await db.updateTable("jobs").set({ queued: 0, started_at_ms: Date.now() }).where("id", "=", id).execute();
      });
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // Commands end by themselves. Workspaces that no batch is using may run for ever.
      if (error.code === "exec_concurrency_exceeded" && error.body.exec_max_concurrent !== 0) return false;
      if (error.code === "entitlement_limit" && roomIsComing) return false;
      throw error;
    }
  }

  /** Pauses a workspace whose command is done, if a job that waits needs its place. */
  private async makeRoom({ id, account_id }: WorkspaceRow): Promise<void> {
    const { max_concurrent } = (await this.admission.standing(this.db, account_id)).limits;
    if (max_concurrent === null) return;
    const active = await activeWorkspaces(this.db, account_id);
    const waiting = await commandsOf(this.db, account_id, 1);
    if (active.size >= max_concurrent && waiting.some((each) => !active.has(each)))
      await this.housekeeping.pauseUnlessInUse(id);
  }
}
