import {
  HandleEmptyInListsPlugin,
  Kysely,
  PostgresDialect,
  type PostgresPoolClient,
  replaceWithNoncontingentExpression,
  sql,
} from "kysely";
import pg from "pg";
import { refusal } from "../../contract/errors.js";
import type { Db, Tables } from "./schema.js";
import type { Row, Store } from "./store.js";

const patienceMs = 30_000;
/** Any number will do that nothing else in the database locks. */
export const serverLock = 0x636f7070;
/** What marks a database as a fleet's. It is needed before any migration, so none makes it and no backup has it. */
export const fleetTable = "fleet_lead";

/** So that the lock of a server whose machine has vanished is given up within a minute. */
const probing = "set tcp_keepalives_idle = 20; set tcp_keepalives_interval = 10; set tcp_keepalives_count = 3";

const types = new pg.TypeOverrides();
// Every count and time is far below 2 ** 53.
for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);

export const clientOptions = { types, keepAlive: true, application_name: "coppice" };

export function nameOf(url: string): string {
  const { host, pathname } = new URL(url);
  return `The database ${host}${pathname}`;
}

/** Not one of Postgres's own answers, or one of those for a lost connection, a shutdown or an ended session. */
export const isOutage = (error: unknown) =>
  !(error instanceof pg.DatabaseError) || /^(08|57P|25P03)/.test(error.code ?? "");
export const unavailable = (name: string, { message, code }: NodeJS.ErrnoException) =>
  refusal("store_unavailable", {}, { cause: new Error(`${name} cannot be used: ${message || code}`) });
/** Postgres holds no NUL in a text. No stored name has one, so a search for one still finds nothing. */
const withoutNul = (value: unknown) => (typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value);

/** A connection, for the sole use of one statement or transaction. */
interface Turn {
  query(text: string, values: unknown[]): Promise<pg.QueryResult>;
  release(isBroken: boolean): void;
}

export function dbOn(name: string, nextTurn: () => Promise<Turn>, end: () => Promise<void>): Db {
  async function checkOut(): Promise<PostgresPoolClient> {
    const turn = await nextTurn().catch((error) => Promise.reject(unavailable(name, error)));
    let isBroken = false;
    const query = (text: string, values: unknown[]) =>
      turn.query(text, values.map(withoutNul)).catch((error) => {
        isBroken ||= isOutage(error);
        throw isBroken ? unavailable(name, error) : error;
      });
    return { query, release: () => turn.release(isBroken) } as unknown as PostgresPoolClient;
  }
  return new Kysely<Tables>({
    dialect: new PostgresDialect({ pool: { connect: checkOut, end } }),
    plugins: [new HandleEmptyInListsPlugin({ strategy: replaceWithNoncontingentExpression })],
  });
}

/** One connection, made anew after a break. `greet` is called with each before any other use. */
function connect(connectionString: string, greet: (client: pg.PoolClient) => Promise<unknown>): Db {
  const timeouts = { connectionTimeoutMillis: patienceMs, query_timeout: patienceMs, idleTimeoutMillis: 0 };
  const pool = new pg.Pool({ connectionString, max: 1, ...clientOptions, ...timeouts });
  // The next query is told.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const greeted = new WeakSet<pg.PoolClient>();
  async function nextTurn(): Promise<Turn> {
    const client = await pool.connect();
    if (!greeted.has(client)) {
      await client
        .query(probing)
        .then(() => greet(client))
        .catch((error) => {
          client.release(true);
          throw error;
        });
      greeted.add(client);
    }
    return client;
  }
  return dbOn(nameOf(connectionString), nextTurn, () => pool.end());
}

export async function openPostgres(url: string): Promise<Store> {
  const db = connect(url, async (client) => {
    if ((await client.query(`select to_regclass('${fleetTable}') as found`)).rows[0].found) {
      throw new Error(
        "it is a fleet's. To move a fleet to one machine, run `coppice backup` there, and `coppice restore` with a new home",
      );
    }
    // A server that was killed a moment ago may still hold it.
    await client
      .query(`begin; set local lock_timeout = '3s'; select pg_advisory_lock(${serverLock}); commit`)
      .catch((error) => {
        throw error.code === "55P03" ? new Error("another Coppice server has it. Stop that one first") : error;
      });
  });
  await sql`select 1`.execute(db).catch((error: Error) => Promise.reject(error.cause ?? error));
  return storeOn(url, db);
}

/** `db` must be on the one connection that holds the server's lock. */
export function storeOn(url: string, db: Db): Store {
  return {
    db,
    name: nameOf(url),
    // Pages and ranges of names rely on texts sorting by their bytes, as in SQLite.
    adapt: (statement) =>
      statement.replace(/\btext\b/g, 'text collate "C"').replace(/\breferences \w+/g, "$& deferrable"),
    // A commit has waited for that.
    durable: async () => {},
    // It enforces its keys always, and has no check of its pages that needs no extension.
    complaints: async () => [],
    async read() {
      let connections = 0;
      const reader = connect(url, async (client) => {
        if (connections++ > 0) throw new Error("the connection broke while its rows were read");
        await client.query("begin isolation level repeatable read, read only; select 1");
      });
      await sql`select 1`.execute(reader);
      async function* pages(table: string) {
        await sql`declare everything no scroll cursor for select * from ${sql.table(table)}`.execute(reader);
        for (;;) {
          const { rows } = await sql<Row>`fetch 500 from everything`.execute(reader);
          if (rows.length === 0) break;
          yield rows;
        }
        await sql`close everything`.execute(reader);
      }
      return { db: reader, pages, close: () => reader.destroy() };
    },
    deferForeignKeys: (db) => sql`set constraints all deferred`.execute(db),
    close: () => db.destroy(),
  };
}
