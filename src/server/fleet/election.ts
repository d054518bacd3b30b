import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { isOutage } from "../../core/store/postgres.js";
import type { FleetKey } from "./keys.js";
import { checkFit, type LeadRow, Outdated, type Place, raiseEpoch, readRow, tryLock } from "./lead-row.js";
import { beatMs, type Database, Session, Unfit } from "./session.js";

interface Parts {
  database: Database;
  fleetKey: FleetKey;
  /** This replica's. */
  place: Place;
  log: Logger;
  /** At each look. Undefined while the database does not answer. */
  onSeen(row: LeadRow | undefined): void;
  /** At most once. The session holds the lock. */
  onElected(session: Session, row: LeadRow): void;
}

const longestHeadStartMs = 5000;
const tooManyConnections = "53300";

/** Follows who leads, and takes the lead when its lock is free. */
export class Election {
  private session: Session | undefined;
  private isCandidate = true;
  private wasFit = false;
  private complaint: string | undefined;
  private notBefore = 0;

  constructor(private readonly parts: Parts) {}

  withdraw(): void {
    this.isCandidate = false;
  }

  /** Ends only by rejecting, when this replica cannot serve the database. */
  async run(): Promise<never> {
    for (;;) {
      await this.look().catch((error) => this.failed(error));
      await sleep(beatMs);
    }
  }

  private async look(): Promise<void> {
    const { database, fleetKey, place, log, onSeen, onElected } = this.parts;
    this.session ??= await Session.open(database);
    const { session } = this;
    const row = await (this.wasFit ? readRow(session) : checkFit(session, fleetKey));
    this.wasFit = true;
    if (this.complaint !== undefined) {
      log.warn("the database answers again");
      this.complaint = undefined;
      // The outage freed the lock. A lead that gets it back goes on with all its connections and terminals.
      if (row) this.notBefore = performance.now() + Math.min(database.silenceMs, longestHeadStartMs);
    }
    if (row) onSeen(row);
    if (!this.isCandidate || row?.isRestoring || performance.now() < this.notBefore) return;
    if (!(await tryLock(session))) return;
    const own = await raiseEpoch(session, place, fleetKey);
    this.session = undefined;
    if (!this.isCandidate) return session.end();
    this.withdraw();
    onElected(session, own);
  }

  private failed(error: NodeJS.ErrnoException): void {
    const { database, log, onSeen } = this.parts;
    this.session?.end();
    this.session = undefined;
    if (error instanceof Outdated && this.wasFit) {
      this.withdraw();
      log.error({ cause: error.message }, "this replica will only pass connections on");
      return;
    }
    if (error instanceof Unfit) throw error;
    const cause = `${database.name} cannot be used: ${error.message || error.code}`;
    // Such as a wrong password, which at the start is a mistake in the settings.
    if (!this.wasFit && !isOutage(error) && error.code !== tooManyConnections) throw new Error(cause);
    if (cause !== this.complaint) log.warn({ cause }, "waiting for the database");
    this.complaint = cause;
    onSeen(undefined);
  }
}
