import { type RefusalBody, refusal } from "../../contract/errors.js";
import type { Guests } from "../../sandbox/machine.js";
import type { Bus } from "../bus.js";
import { asRefusal } from "../failures.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import type { Admission } from "../plans/admission.js";
import type { Db, LeaseRow, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "./events.js";
import type { Leases } from "./leases.js";
import { requireFreeName } from "./names.js";
import { heldLease, heldLeases, requirePresent, workspaceRow } from "./rows.js";
import { headBeforeBackups, type Occasion } from "./snapshots.js";

interface PauseOptions {
  fencingToken?: number;
  discard?: boolean;
  /** Why, where no client asked for it. Its jobs are told. */
  reason?: RefusalBody;
}

/** A workspace as it was under its lock. By the time that anyone looks again, the next change may have begun. */
interface Found {
  row: WorkspaceRow;
  wasRunning: boolean;
}

/** Wakes, pauses and archives workspaces, one change at a time for each. */
export class Lifecycle {
  private readonly locks = new Locks();

  constructor(
    private readonly store: Store,
    private readonly guests: Guests,
    private readonly leases: Leases,
    private readonly admission: Admission,
    private readonly bus: Bus,
    private readonly log: Log,
  ) {}

  /** Wakes the workspace if need be. It cannot be paused before `work` has returned. */
  use<Result>(id: string, work: (guest: string) => Result | Promise<Result>): Promise<Result> {
    return this.locked(id, async (lease) => {
      if (lease) return work(lease.guest);
      const { guest, account_id } = await this.leases.take(id);
      this.bus.publish("workspace.booted", "", id);
      this.bus.publish("account.started", "", account_id);
      return work(guest);
    });
  }

  /** What a workspace's next command must be told of its files, if anything. */
  async takeNotice(id: string): Promise<string | undefined> {
    return this.leases.placement?.takeNotice(id);
  }

  /** The running workspace's guest. It wakes nothing. */
  guestOf(id: string): Promise<string | undefined> {
    return this.locked(id, async (lease) => lease?.guest);
  }

  /** Gives `work` the workspace with a head snapshot that holds every write made before this call. */
  withFreshHead<Result>(
    id: string,
    occasion: Occasion,
    work: (workspace: WorkspaceRow) => Promise<Result>,
  ): Promise<Result> {
    return this.locked(id, async (lease) => {
      if (lease) await this.leases.snapshot(lease, occasion);
      return work(await workspaceRow(this.store.db, id));
    });
  }

  /** Resolves to whether the workspace was running. */
  async pause(id: string, options?: PauseOptions): Promise<boolean> {
    return (await this.release(id, options)).wasRunning;
  }

  /** Repeating a release with the same token is harmless. */
  release(id: string, { fencingToken, discard, reason }: PauseOptions = {}): Promise<Found> {
    return this.locked(id, async (lease) => {
      const row = await workspaceRow(this.store.db, id);
      const { fencing_token } = row;
      if (fencingToken !== undefined && (fencingToken !== fencing_token || fencing_token === 0)) {
        const detail = `The token ${fencingToken} is not that of the workspace's newest lease.`;
        throw refusal("stale_fencing_token", { detail, fencing_token: lease?.fencing_token ?? null });
      }
      this.withdrawQueued(id, "paused", reason);
      if (lease && discard) await this.leases.end(lease, "discard", reason, (db) => headBeforeBackups(db, lease));
      else if (lease) await this.leases.end(lease, "pause", reason);
      return { row, wasRunning: lease !== undefined };
    });
  }

  /** Resolves to when it was archived, which may be earlier. */
  archive(id: string, pauseFirst: boolean): Promise<number> {
    return this.locked(id, async (lease) => {
      const { archived_at_ms, name } = requirePresent(await workspaceRow(this.store.db, id));
      if (archived_at_ms !== null) return archived_at_ms;
      if (lease && !pauseFirst) {
        throw refusal("lease_held", {
          detail: `The workspace ${name} is running.`,
          fencing_token: lease.fencing_token,
        });
      }
      this.withdrawQueued(id, "archived");
      let now = 0;
      const mark = async (db: Db) => {
        now = Date.now();
        await db.updateTable("workspaces").set({ archived_at_ms: now }).where("id", "=", id).execute();
        await record(db, id, "archived");
      };
      // In one transaction, so that nobody sees it merely paused.
      await (lease ? this.leases.end(lease, "pause", undefined, mark) : this.store.db.transaction().execute(mark));
      await this.store.durable();
      return now;
    });
  }

  /** Harmless when it is not archived. `name` replaces its own, which another may have taken. */
  unarchive(id: string, name?: string): Promise<Found> {
    return this.locked(id, async (lease) => {
      await this.store.db.transaction().execute(async (db) => {
        const workspace = requirePresent(await workspaceRow(db, id));
        if (workspace.archived_at_ms === null) return;
        await requireFreeName(db, workspace.account_id, name ?? workspace.name);
        await this.admission.requireRoom(db, workspace.account_id);
        await db.updateTable("workspaces").set({ archived_at_ms: null, name }).where("id", "=", id).execute();
        await record(db, id, "unarchived");
      });
      await this.store.durable();
      return { row: await workspaceRow(this.store.db, id), wasRunning: lease !== undefined };
    });
  }

  /** Pauses each of an account's workspaces that runs. Resolves to how many did. */
  async pauseAllOf(accountId: string, reason: RefusalBody): Promise<number> {
    const held = await heldLeases(this.store.db).where("account_id", "=", accountId).execute();
    return (await Promise.all(held.map((lease) => this.pause(lease.workspace_id, { reason })))).filter(Boolean).length;
  }

  /** Its jobs that wait in a batch would wake it again. */
  withdrawQueued(id: string, became: string, reason?: RefusalBody): void {
    const detail = `Its workspace was ${became} while it waited for its turn.`;
    this.bus.publish("workspace.halted", id, reason ?? refusal("job_not_started", { detail }).body);
  }

  /** Pauses every workspace, and lets none start again. Resolves to how many were running. */
  async drain(): Promise<number> {
    this.leases.setClosed(true);
    try {
      let paused = 0;
      // A start that was under way may take its lease after the first look.
      for (let round = 0; round < 2; round++) {
        const held = await heldLeases(this.store.db).execute();
        paused += (await Promise.all(held.map((lease) => this.pause(lease.workspace_id)))).filter(Boolean).length;
        await this.locks.drained();
      }
      return paused;
    } catch (error) {
      this.leases.setClosed(false);
      throw error;
    }
  }

  /** Notes for the meter which guests still run, and seals what those that have died wrote. */
  async review(): Promise<void> {
    const { db } = this.store;
    const held = await heldLeases(db).clearSelect().select(["workspace_id", "guest"]).execute();
    const dead = held.filter(({ guest }) => !this.guests.isRunning(guest));
    if (dead.length < held.length) {
      const all = db.updateTable("leases").set({ seen_at_ms: Date.now() }).where("ended_at_ms", "is", null);
      // A full disk must not keep the dead from being sealed.
      await all
        .where(
          "guest",
          "not in",
          dead.map(({ guest }) => guest),
        )
        .execute()
        .catch(() => {});
    }
    for (const { workspace_id } of dead) {
      await this.guestOf(workspace_id).catch((err) =>
        this.log.error({ err, workspace_id }, "could not seal a dead guest"),
      );
    }
  }

  /** Runs `work` under the lock of each that still runs: in turn on each node, so that a silent one holds up no other. */
  async eachRunning(
    seen: Pick<LeaseRow, "workspace_id" | "node">[],
    work: (lease: LeaseRow) => Promise<unknown>,
  ): Promise<void> {
    const turns = new Locks();
    const inTurn = ({ workspace_id, node }: (typeof seen)[number]) =>
      turns.run(node, () => this.locked(workspace_id, async (lease) => lease && work(lease)));
    await Promise.all(seen.map(inTurn)).finally(() => turns.drained());
  }

  /** Resolves once no change is under way. */
  settled(): Promise<void> {
    return this.locks.drained();
  }

  /** Runs `work` under the workspace's lock, with its lease if its guest really runs. */
  locked<Result>(id: string, work: (lease: LeaseRow | undefined) => Promise<Result>): Promise<Result> {
    return this.locks.run(id, async () => {
      try {
        const lease = await heldLease(this.store.db, id);
        return await work(lease && (await this.leases.holds(lease)) ? lease : undefined);
      } catch (error) {
        throw asRefusal(error, "workspace_unavailable");
      }
    });
  }
}
