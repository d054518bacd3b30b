import type { CodeSummary, FreshSummary, PulledRequest } from "../../contract/code-summary.js";
import { textStart } from "../../contract/cut.js";
import { Refusal } from "../../contract/errors.js";
import type { Guests } from "../../sandbox/machine.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import { atMost } from "../patience.js";
import type { Admission } from "../plans/admission.js";
import { servicesOf } from "../services/runner.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Activity } from "../workspaces/activity.js";
import { heldLease, heldLeases, workspaceRow } from "../workspaces/rows.js";
import { pulledAmong, recordPulled } from "./pulled.js";
import type { Tip } from "./tips.js";

/** What a workspace has changed since the push. It is a guest's word. */
interface Figures {
  project: string | null | undefined;
  state: string;
  files: number;
  added: number;
  removed: number;
  tips: Tip[];
}

/** The column `code_summary`. JSON's null there asks for a first reading, and SQL's means that no code is known of. */
type Kept = Figures & { read_at_ms: number };

/** The last try at reading a workspace. */
interface Attempt {
  atMs: number;
  logSeq: number;
  /** It ran, with no process and no service that could write unasked. */
  wasQuiet: boolean;
  failed: boolean;
}

interface Parts {
  db: Db;
  guests: Guests;
  activity: Activity;
  admission: Admission;
  log: Log;
  /** Undefined with no code. It must neither wake the workspace nor keep it awake. */
  read(workspace: WorkspaceRow): Promise<Figures | undefined>;
}

const keptTips = 20;
const readersOfAccount = 2;
/** A fork has to copy the draft of a guest that is being read, so the background keeps away from one in lively use. */
const settleMs = 5000;

const keptIn = ({ code_summary }: WorkspaceRow): Kept | null => JSON.parse(code_summary ?? "null");

/**
 * Keeps each workspace's figures in its row, so that a list reads no files. Those of a snapshot stay true for every
 * workspace that rests on it. Those of a running workspace are true only until something may have written there.
 */
export class CodeSummaries {
  private readonly attempts = new Map<string, Attempt>();
  private readonly queued = new Map<string, Promise<void>>();
  private readonly readers = new Locks();
  private turn = 0;
  private isClosed = false;

  constructor(private readonly parts: Parts) {}

  /** The workspace has been given code, so the background keeps its figures from now on. */
  async watch(id: string): Promise<void> {
    const unwatched = this.parts.db.updateTable("workspaces").where("id", "=", id).where("code_summary", "is", null);
    await unwatched.set({ code_summary: "null", code_snapshot_id: null }).execute();
  }

  /** For workspaces of one account. What was read since `askedAtMs` is as current as a running workspace allows. */
  async of(rows: WorkspaceRow[], running: Set<string>, askedAtMs = Infinity): Promise<(CodeSummary | null)[]> {
    const all = rows.map(keptIn);
    const pulled = await pulledAmong(this.parts.db, rows[0]?.account_id ?? "", all.flatMap(idsOf));
    return rows.map((row, at) => {
      const kept = all[at];
      if (!kept || (row.head_snapshot_id === null && !running.has(row.id))) return null;
      return summaryOf(kept, pulled, kept.read_at_ms >= askedAtMs || this.isCurrent(row, running.has(row.id)));
    });
  }

  /** Of the files as they are now. */
  async fresh(row: WorkspaceRow): Promise<FreshSummary["code"]> {
    const { id, account_id, head_snapshot_id } = row;
    const isKnown = !(await heldLease(this.parts.db, id)) && (head_snapshot_id === null || this.isCurrent(row, false));
    const kept = isKnown ? head_snapshot_id && keptIn(row) : await this.read(id);
    if (!kept) return null;
    return { ...summaryOf(kept, await pulledAmong(this.parts.db, account_id, idsOf(kept)), true), state: kept.state };
  }

  recordPulled({ account_id }: WorkspaceRow, request: PulledRequest): Promise<void> {
    return recordPulled(this.parts.db, account_id, request);
  }

  /** Reads those that are stale, and goes on with that after `waitMs`. Resolves to whether there were any. */
  async refresh(rows: WorkspaceRow[], running: Set<string>, waitMs: number): Promise<boolean> {
    const stale = rows.filter((row) => this.needsReading(row, running.has(row.id)));
    if (stale.length > 0) await atMost(waitMs, Promise.all(stale.map((row) => this.readInTurn(row))));
    return stale.length > 0;
  }

  /** Reads the workspaces with code that have come to rest, or have been used and then left alone. */
  async catchUp(): Promise<void> {
    const { db, activity } = this.parts;
    const leased = heldLeases(db).clearSelect().select("workspace_id");
    const watched = db.selectFrom("workspaces").selectAll().where("code_summary", "is not", null);
    const running = await watched.where("id", "in", leased).execute();
    const resting = await watched
      .where("id", "not in", leased)
      .where((row) => row("code_snapshot_id", "is", null).or("code_snapshot_id", "!=", row.ref("head_snapshot_id")))
      .execute();
    const due = [
      ...running.filter((row) => !this.isUntouched(row) && (activity.usedAt(row) ?? 0) < Date.now() - settleMs),
      ...resting.filter((row) => this.needsReading(row, false)),
    ];
    await Promise.all(due.map((row) => this.readInTurn(row)));
  }

  forget(id: string): void {
    this.attempts.delete(id);
  }

  close(): void {
    this.isClosed = true;
  }

  private isCurrent(row: WorkspaceRow, isRunning: boolean): boolean {
    if (!isRunning) return row.code_snapshot_id !== null && row.code_snapshot_id === row.head_snapshot_id;
    const attempt = this.attempts.get(row.id);
    return attempt?.wasQuiet === true && !attempt.failed && this.isUntouched(row);
  }

  /** Nobody has used or changed it since the last attempt began. */
  private isUntouched(row: WorkspaceRow): boolean {
    const attempt = this.attempts.get(row.id);
    return attempt?.logSeq === row.log_seq && (this.parts.activity.usedAt(row) ?? 0) < attempt.atMs;
  }

  private needsReading(row: WorkspaceRow, isRunning: boolean): boolean {
    if (this.isCurrent(row, isRunning) || (!isRunning && row.head_snapshot_id === null)) return false;
    const wasInVain = this.attempts.get(row.id)?.failed || (isRunning && row.code_summary === null);
    return !(wasInVain && this.isUntouched(row));
  }

  private readInTurn({ id, account_id }: WorkspaceRow): Promise<void> {
    const { db, admission, log } = this.parts;
    const work = async () => {
      if (this.isClosed) return;
      // A reading runs the workspace's git, which nobody has asked for by name.
      const { estop, disabled } = await admission.standing(db, account_id);
      if (estop.engaged || disabled || admission.belowFloor()) return;
      const row = await workspaceRow(db, id);
      if (this.needsReading(row, (await heldLease(db, id)) !== undefined)) await this.read(id);
    };
    const done =
      this.queued.get(id) ??
      this.readers
        .run(`${account_id} ${this.turn++ % readersOfAccount}`, work)
        .catch((err) => {
          // After a refusal, such as a pause meanwhile or a broken git, the figures simply stay stale.
          if (!(err instanceof Refusal || this.isClosed))
            log.error({ err, workspace_id: id }, "could not read a workspace's code");
        })
        .finally(() => this.queued.delete(id));
    this.queued.set(id, done);
    return done;
  }

  private async read(id: string): Promise<Kept | undefined> {
    const { db, guests } = this.parts;
    const atMs = Date.now();
    const row = await workspaceRow(db, id);
    const lease = await heldLease(db, id);
    const wasQuiet = !!lease && !(await servicesOf(db, id).executeTakeFirst()) && (await guests.isIdle(lease.guest));
    const attempt = { atMs, logSeq: row.log_seq, wasQuiet, failed: true };
    const figures = await this.parts.read(row).catch((error) => {
      this.attempts.set(id, attempt);
      throw error;
    });
    const kept = figures && { ...figures, read_at_ms: atMs };
    await db.transaction().execute(async (db) => {
      const now = await workspaceRow(db, id);
      // A reading that began later has ended first.
      if (now.deleted_at_ms !== null || (this.attempts.get(id)?.atMs ?? 0) > atMs) return;
      const stayed = !lease && now.fencing_token === row.fencing_token && now.log_seq === row.log_seq;
      const code_snapshot_id = stayed ? row.head_snapshot_id : null;
      const leased = heldLeases(db).clearSelect().select("workspace_id");
      await db
        .updateTable("workspaces")
        .set({ code_summary: kept ? JSON.stringify(shortened(kept)) : null, code_snapshot_id })
        .where((each) =>
          each("id", "=", id).or(each("head_snapshot_id", "=", code_snapshot_id ?? "").and("id", "not in", leased)),
        )
        .execute();
      this.attempts.set(id, { ...attempt, failed: false });
    });
    return kept;
  }
}

/** Tips that a row has no room for count as never pulled. */
function shortened({ project, tips, ...rest }: Kept): Kept {
  const named = tips.slice(0, keptTips).map(({ name, id }) => ({ name: textStart(name, 100), id }));
  if (tips.length > keptTips) named[keptTips - 1] = { name: `${tips.length - keptTips + 1} more`, id: "" };
  return { ...rest, project: project && textStart(project, 100).replace(/\p{C}/gu, "?"), tips: named };
}

const idsOf = (kept: Kept | null) =>
  kept ? [...(kept.files > 0 ? [kept.state] : []), ...kept.tips.map(({ id }) => id)] : [];

function summaryOf(kept: Kept, pulled: Set<string>, current: boolean): CodeSummary {
  const { project, state, files, added, removed, tips, read_at_ms } = kept;
  const refs = tips.flatMap(({ name, id }) => (pulled.has(id) ? [] : textStart(name, 100))).slice(0, keptTips);
  const left = { files: pulled.has(state) ? 0 : files, refs };
  const unpulled = left.files > 0 || refs.length > 0 ? left : null;
  return { project: project || null, files, added, removed, unpulled, current, read_at_ms };
}
