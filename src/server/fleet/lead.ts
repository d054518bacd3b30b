import { setTimeout as sleep } from "node:timers/promises";
import { Locks } from "../../core/locks.js";
import { dbOn, storeOn, unavailable } from "../../core/store/postgres.js";
import type { Store } from "../../core/store/store.js";
import { type LeadRow, readRow, tryLock } from "./lead-row.js";
import { beatMs, Session } from "./session.js";

/**
 * One term as the lead. Its store writes only on a session that holds the lock, and on which the epoch was seen to be
 * its own. So nothing that it writes can follow the start of another's term. Between sessions, the store refuses at once.
 */
export class Lead {
  readonly store: Store;
  private readonly turns = new Locks();
  private isOver = false;

  constructor(
    private session: Session,
    readonly row: LeadRow,
    private readonly onDeposed: () => void,
  ) {
    const nextTurn = () => this.nextTurn();
    const { url, name } = session.database;
    this.store = storeOn(
      url,
      dbOn(name, nextTurn, async () => this.resign()),
    );
    void this.hold();
  }

  /** A round trip on the session that holds the lock. An empty statement may pass through any transaction. */
  readonly confirm = async (): Promise<void> => {
    const { session } = this;
    await session.query("-- leading").catch((error) => Promise.reject(unavailable(session.database.name, error)));
  };

  patiently<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.session.patiently(work);
  }

  resign(): void {
    this.isOver = true;
    this.session.end();
  }

  private async nextTurn() {
    const release = await new Promise<() => void>((begin) => void this.turns.run("", () => new Promise<void>(begin)));
    // A transaction must not go on in the next session.
    const { session } = this;
    return { query: session.query.bind(session), release: () => release() };
  }

  private async hold(): Promise<void> {
    while (!this.isOver) {
      if (!this.session.isBroken) await this.confirm().catch(() => {});
      if (this.session.isBroken && !this.isOver) await this.resume().catch(() => {});
      await sleep(beatMs, undefined, { ref: false });
    }
  }

  private async resume(): Promise<void> {
    const next = await Session.open(this.session.database);
    try {
      const isHeld = await tryLock(next);
      if ((await readRow(next))?.epoch !== this.row.epoch && !this.isOver) {
        this.resign();
        this.onDeposed();
      }
      if (isHeld && !this.isOver) this.session = next;
    } finally {
      if (this.session !== next) next.end();
    }
  }
}
