import type { Readable, Writable } from "node:stream";
import { bytesEnd } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import type { Outcome } from "../../contract/jobs.js";
import { limits } from "../../contract/limits.js";
import type { Table } from "../../sandbox/file-server/table.js";
import type { Base, FileCall, FileInput, JobSpec, Machine } from "../../sandbox/machine.js";
import { asRefusal } from "../failures.js";
import { errandPrefix, newId, newLayerId } from "../ids.js";
import { baseOf } from "../images/profile.js";
import { atMost } from "../patience.js";
import type { Admission } from "../plans/admission.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Activity } from "../workspaces/activity.js";
import type { Layers } from "../workspaces/layers.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { heldLease, heldLeases, requirePresent, workspaceRow } from "../workspaces/rows.js";

export type ErrandSpec = Pick<JobSpec, "argv" | "cwd" | "defaultCwd" | "user" | "onBehalf"> &
  Partial<Pick<JobSpec, "env" | "timeoutMs">>;

/** A command that Coppice runs for its own ends. It is in no list or event log, and its output is not stored. */
export interface Errand {
  /** End it, or the command waits for input. Writing after the command's end is harmless. */
  stdin: Writable;
  /** Read it, or the command stalls. It is a guest's word, so it can be anything, and of any length. */
  stdout: Readable;
  /** With the end of stderr. Nothing that the command started is left by then. */
  ended: Promise<Outcome & { stderr: string }>;
  cancel(): void;
}

/** Somewhere to run errands and file operations. Closing it cancels those that still run. */
export interface Place {
  run(spec: ErrandSpec): Promise<Errand>;
  /** Runs an operation in the guest's file server, as the usual user unless another is named. See `Files`. */
  call<Name extends keyof Table>(
    name: Name,
    args: Parameters<Table[Name]>[0],
    input?: FileInput,
    options?: Pick<FileCall, "user">,
  ): Promise<Awaited<ReturnType<Table[Name]>>>;
  close(): Promise<void>;
}

/** A guest of its own. What is written there is dropped at `close`. Until then, `seal` makes it a layer. */
export interface Throwaway extends Place {
  guest: string;
  stop(): Promise<void>;
  seal(): Promise<string[]>;
}

/** Calls `start` with a guest that runs. */
type Enter = <Started>(start: (guest: string) => Started) => Promise<Started>;

const dropMs = 2000;
const stderrKept = 8192;

/**
 * Work on a guest's files is done by programs in the guest, or by its file server. So paths resolve as they do there, and
 * nothing with more power than the guest reads what it wrote.
 */
export class Errands {
  /** How to end each guest that `at` has started, and when its draft is gone too. */
  private readonly throwaways = new Map<() => Promise<void>, Promise<void>>();
  private isClosed = false;

  constructor(
    private readonly db: Db,
    private readonly machine: Machine,
    private readonly lifecycle: Lifecycle,
    private readonly layers: Layers,
    private readonly activity: Activity,
    private readonly admission: Admission,
  ) {}

  /** The workspace itself, which wakes at the first errand. */
  inside({ id }: WorkspaceRow, purpose: "write" | "set-up" = "write"): Place {
    if (purpose === "write") this.activity.wrote(id);
    const release = this.activity.hold(id);
    return this.place(
      (start) => this.lifecycle.use(id, start),
      async () => release(),
    );
  }

  /** The same, for work of many steps. A pause or a rewind between two of them ends it, and is not undone by the next. */
  async throughout({ id }: WorkspaceRow): Promise<Place> {
    this.activity.wrote(id);
    const release = this.activity.hold(id);
    try {
      const lease = await this.lifecycle.use(id, () => heldLease(this.db, id));
      return this.place(this.underLease(id, lease?.fencing_token), async () => release());
    } catch (error) {
      release();
      throw error;
    }
  }

  private underLease(id: string, fencingToken: number | undefined): Enter {
    return (start) =>
      this.lifecycle.locked(id, async (lease) => {
        if (lease && lease.fencing_token === fencingToken) return start(lease.guest);
        throw refusal("workspace_stopping", { detail: "The workspace was paused meanwhile." });
      });
  }

  /**
   * The workspace's files as they are now, for reading. One that does not run, or is archived, stays so. One that runs
   * does not pause for idleness meanwhile, unless the reading is `unnoticed`.
   */
  async looking({ id }: WorkspaceRow, { unnoticed = false } = {}): Promise<Place> {
    const lease = await this.lifecycle.locked(id, async (held) => held);
    if (!lease) {
      const present = async () => requirePresent(await workspaceRow(this.db, id));
      // A delete can still come before the snapshot is opened, and is then the cause to give.
      const row = await present();
      return this.at(row, row.head_snapshot_id).catch((error) => present().then(() => Promise.reject(error)));
    }
    const release = unnoticed ? () => {} : this.activity.hold(id, "reader");
    return this.place(this.underLease(id, lease.fencing_token), async () => release());
  }

  /** On one of the workspace's snapshots. */
  at(workspace: WorkspaceRow, snapshotId: string | null): Promise<Throwaway> {
    return this.throwaway(workspace.account_id, snapshotId, baseOf(workspace));
  }

  /** On the bare host image. `prepare` hears of the guest before its boot. */
  onHost(accountId: string, prepare: (guest: string) => void): Promise<Throwaway> {
    return this.throwaway(accountId, null, undefined, prepare);
  }

  private async throwaway(
    accountId: string,
    snapshotId: string | null,
    base: Base | undefined,
    prepare?: (guest: string) => void,
  ): Promise<Throwaway> {
    const resources = await this.admission.resources(this.db, accountId);
    const { guests, disks } = this.machine;
    const guest = newLayerId();
    const { layers, unpin } = await this.layers.open(snapshotId);
    const unpinDraft = this.layers.pin([guest, base?.image ?? ""]);
    prepare?.(guest);
    const booted = this.isClosed
      ? Promise.reject(refusal("node_draining"))
      : guests.boot(guest, layers, resources, base);
    let stopping: Promise<void> | undefined;
    const stop = () => (stopping ??= booted.catch(() => {}).then(() => guests.stop(guest)));
    let dropped = () => {};
    this.throwaways.set(stop, new Promise((resolve) => (dropped = resolve)));
    const drop = async () => {
      await stop();
      await disks.remove(guest).finally(() => {
        this.throwaways.delete(stop);
        dropped();
      });
      unpin();
      unpinDraft();
    };
    await booted.catch(async (error) => {
      await drop();
      throw asRefusal(error, "workspace_unavailable");
    });
    const seal = async () => {
      await stop();
      return (await disks.seal(guest)) ? [guest] : [];
    };
    return { ...this.place(async (start) => start(guest), drop), guest, stop, seal };
  }

  /** A throwaway guest is of no use to the next server. It, or its draft, would keep the supervisor and the keeper running. */
  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.allSettled([...this.throwaways.keys()].map((stop) => stop()));
    // Only the work that made a draft knows whether it is being sealed.
    await atMost(dropMs, Promise.all(this.throwaways.values()));
  }

  /** Ends what the errands of a server that died left behind. */
  async sweep(): Promise<void> {
    const { guests, processes } = this.machine;
    const leased = new Set((await heldLeases(this.db).execute()).map(({ guest }) => guest));
    for (const guest of guests.list()) if (!leased.has(guest)) await guests.stop(guest);
    for (const id of (await processes.list()).filter((id) => id.startsWith(errandPrefix))) {
      await processes.cancel(id);
      await processes.wait(id);
      await processes.forget(id);
    }
  }

  private place(enter: Enter, leave: () => Promise<void>): Place {
    const started: Promise<Errand>[] = [];
    const calls = new Map<AbortController, Promise<unknown>>();
    let closing: Promise<void> | undefined;
    const close = async () => {
      for (const call of calls.keys()) call.abort(refusal("workspace_stopping", { detail: "The work was cancelled." }));
      for (const errand of await Promise.all(started.map((each) => each.catch(() => undefined)))) {
        errand?.cancel();
        await errand?.ended;
        errand?.stdout.destroy();
      }
      await Promise.allSettled(calls.values());
      await leave();
    };
    return {
      run: (spec) => {
        if (closing) return Promise.reject(refusal("workspace_stopping"));
        const errand = enter((guest) => this.start(guest, spec));
        started.push(errand);
        return errand;
      },
      call: (name, args, input, { user } = {}) => {
        if (closing) return Promise.reject(refusal("workspace_stopping"));
        const left = new AbortController();
        // Wrapped, so that the workspace's lock is held while the call starts, and not until it ends.
        const calling = enter((guest) => {
          const answer = this.machine.files.call({ guest, name, args, user }, input, left.signal);
          answer.catch(() => {});
          return { answer };
        }).then(({ answer }) => answer);
        calls.set(left, calling);
        return calling.finally(() => calls.delete(left)) as Promise<never>;
      },
      close: () => (closing ??= close()),
    };
  }

  private start(guest: string, { env = {}, timeoutMs = limits.timeoutMs, ...spec }: ErrandSpec): Errand {
    const { processes } = this.machine;
    const id = newId(errandPrefix);
    const { stdin, stdout } = processes.startPiped({ id, guest, env, timeoutMs, killsTree: true, ...spec });
    const ended = processes.wait(id).then(async (outcome) => {
      let said = Buffer.alloc(0);
      for await (const piece of processes.written(id))
        if (piece !== "gap") said = bytesEnd(Buffer.concat([said, piece.data]), stderrKept);
      await processes.forget(id);
      return { ...outcome, stderr: said.toString() };
    });
    return { stdin, stdout, ended, cancel: () => void processes.cancel(id).catch(() => {}) };
  }
}
