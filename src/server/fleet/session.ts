import pg from "pg";
import { Locks } from "../../core/locks.js";
import { clientOptions, isOutage, nameOf, unavailable } from "../../core/store/postgres.js";

/** How often a replica asks the database who leads, and a lead shows that it lives. */
export const beatMs = 250;
const connectMs = 3000;

/** Waiting will not mend it. */
export class Unfit extends Error {}

export type Database = ReturnType<typeof databaseOf>;

export function databaseOf(url: string, leaseMs: number) {
  // The rest of the nodes' leases is for the next lead to start and renew them.
  const silenceMs = Math.max(Math.round(leaseMs / 4), 1500);
  return { url, name: nameOf(url), silenceMs, statementMs: Math.max(silenceMs, 5000) };
}

/** One connection, which each side ends when the other falls silent. Its locks end with it. */
export class Session {
  private readonly order = new Locks();
  private failure: Error | undefined;
  private isPatient = false;

  private constructor(
    private readonly client: pg.Client,
    readonly database: Database,
  ) {
    client.on("error", (error) => this.end(error));
  }

  static async open(database: Database): Promise<Session> {
    const { url, name, silenceMs, statementMs } = database;
    const timeouts = { connectionTimeoutMillis: connectMs, keepAliveInitialDelayMillis: silenceMs };
    const client = new pg.Client({ connectionString: url, ...clientOptions, ...timeouts });
    const session = new Session(client, database);
    const limits = {
      // A stopped process's kernel still answers TCP's probes, so silence is measured in statements.
      idle_session_timeout: silenceMs,
      idle_in_transaction_session_timeout: silenceMs,
      // For a client that vanishes in the middle of a statement or of its answer, when the session is not idle.
      tcp_user_timeout: silenceMs,
      tcp_keepalives_idle: 1,
      tcp_keepalives_interval: 1,
      tcp_keepalives_count: Math.min(Math.ceil(silenceMs / 1000), 127),
      statement_timeout: statementMs,
    };
    try {
      await client.connect();
      await session.query(
        Object.entries(limits)
          .map(([setting, value]) => `set ${setting} = ${value}`)
          .join(";"),
      );
      return session;
    } catch (error) {
      session.end();
      if ((error as pg.DatabaseError).code !== "42704") throw error;
      throw new Unfit(`${name} is too old for a fleet. Use PostgreSQL 14 or later.`);
    }
  }

  /** For a command, which does not wait for the database. */
  static openOrExplain(database: Database): Promise<Session> {
    return Session.open(database).catch((error) => {
      throw error instanceof Unfit ? error : unavailable(database.name, error).cause;
    });
  }

  get isBroken(): boolean {
    return this.failure !== undefined;
  }

  query(text: string, values: unknown[] = []): Promise<pg.QueryResult> {
    return this.order.run("", async () => {
      if (this.failure) throw this.failure;
      // Postgres gives a statement up before this, so it is the connection that has failed.
      const limitMs = this.database.statementMs + 1000;
      const giveUp = () => this.end(new Error(`it did not answer within ${limitMs / 1000} s`));
      const timer = this.isPatient ? undefined : setTimeout(giveUp, limitMs);
      try {
        return await this.client.query(text, values);
      } catch (error) {
        if (isOutage(error)) this.end(error as Error);
        throw this.failure ?? error;
      } finally {
        clearTimeout(timer);
      }
    });
  }

  /** Lets the statements of `work` take any time, as a migration's may. */
  async patiently<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.query("set statement_timeout = 0");
    this.isPatient = true;
    const result = await work();
    this.isPatient = false;
    await this.query(`set statement_timeout = ${this.database.statementMs}`);
    return result;
  }

  end(cause = new Error("this replica has let go of it")): void {
    if (this.failure) return;
    this.failure = cause;
    void this.client.end().catch(() => {});
  }
}
