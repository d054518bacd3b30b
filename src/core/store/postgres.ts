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
const serverLock = 0x636f7070;

/** So that the lock of a server whose machine has vanished is given up within a minute. */
const probing = "set tcp_keepalives_idle = 20; set tcp_keepalives_interval = 10; set tcp_keepalives_count = 3";

const types = new pg.TypeOverrides();
// Every count and time is far below 2 ** 53.
for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);

/** Not one of Postgres's own answers, or one of the classes for a lost connection or a shutdown. */
const isOutage = (error: unknown) => !(error instanceof pg.DatabaseError) || /^(08|57P)/.test(error.code ?? "");
/** Postgres holds no NUL in a text. No stored name has one, so a search for one still finds nothing. */
const withoutNul = (value: unknown) => (typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value);

/** One connection, made anew after a break. `greet` is called with each before any other use. */
function connect(connectionString: string, name: string, greet: (client: pg.PoolClient) => Promise<unknown>): Db {
  const timeouts = { connectionTimeoutMillis: patienceMs, query_timeout: patienceMs, idleTimeoutMillis: 0 };
  const pool = new pg.Pool({
    connectionString,
    max: 1,
    types,
    keepAlive: true,
    application_name: "coppice",
    ...timeouts,
  });
  // The next query is told.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const greeted = new WeakSet<pg.PoolClient>();
  const unavailable = ({ message, code }: NodeJS.ErrnoException) =>
    refusal("store_unavailable", {}, { cause: new Error(`${name} cannot be used: ${message || code}`) });

  async function checkOut(): Promise<PostgresPoolClient> {
    const client = await pool.connect();
    if (!greeted.has(client)) {
      await greet(client).catch((error) => {
        client.release(true);
        throw error;
      });
      greeted.add(client);
    }
    let isBroken = false;
    const query = (text: string, values: unknown[]) =>
      client.query(text, values.map(withoutNul)).catch((error) => {
        isBroken ||= isOutage(error);
        throw isBroken ? unavailable(error) : error;
      });
    return { query, release: () => client.release(isBroken) } as unknown as PostgresPoolClient;
  }

  const checked = {
    connect: () => checkOut().catch((error) => Promise.reject(unavailable(error))),
    end: () => pool.end(),
  };
  return new Kysely<Tables>({
    dialect: new PostgresDialect({ pool: checked }),
    plugins: [new HandleEmptyInListsPlugin({ strategy: replaceWithNoncontingentExpression })],
  });
}

export async function openPostgres(url: string): Promise<Store> {
  const { host, pathname } = new URL(url);
  const name = `The database ${host}${pathname}`;
  const db = connect(url, name, async (client) => {
    await client.query(probing);
    // A server that was killed a moment ago may still hold it.
    await client
      .query(`begin; set local lock_timeout = '3s'; select pg_advisory_lock(${serverLock}); commit`)
      .catch((error) => {
        throw error.code === "55P03" ? new Error("another Coppice server has it. Stop that one first") : error;
      });
  });
  await sql`select 1`.execute(db).catch((error: Error) => Promise.reject(error.cause ?? error));
  return {
    db,
    name,
    // Pages and ranges of names rely on texts sorting by their bytes, as in SQLite.
    adapt: (statement) =>
      statement.replace(/\btext\b/g, 'text collate "C"').replace(/\breferences \w+/g, "$& deferrable"),
    // A commit has waited for that.
    durable: async () => {},
    // It enforces its keys always, and has no check of its pages that needs no extension.
    complaints: async () => [],
    async read() {
      let connections = 0;
      const reader = connect(url, name, async (client) => {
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
