import { closeSync, openSync } from "node:fs";
import { open } from "node:fs/promises";
import { setImmediate as breathe } from "node:timers/promises";
import { Kysely, SqliteAdapter, SqliteDialect, type SqliteStatement, sql } from "kysely";
import Database from "libsql";
import type { Db, Tables } from "./schema.js";
import type { Row, Store } from "./store.js";

/** SQLite can roll back a change of schema, though Kysely does not assume so. A crash then leaves no half migration. */
class Dialect extends SqliteDialect {
  override createAdapter() {
    return Object.defineProperty(new SqliteAdapter(), "supportsTransactionalDdl", { value: true });
  }
}

function connect(file: string, pragmas: string): Db {
  const sqlite = new Database(file);
  sqlite.exec(pragmas);
  const statements = new Map<string, SqliteStatement>();
  const prepare = (text: string) => {
    const statement = statements.get(text) ?? (sqlite.prepare(text) as unknown as SqliteStatement);
    statements.set(text, statement);
    return statement;
  };
  const database = {
    prepare,
    close: () => sqlite.close(),
    // On a full disk SQLite rolls back by itself. Kysely's own rollback would then fail, and hide the cause.
    get inTransaction() {
      return sqlite.inTransaction;
    },
  };
  return new Kysely<Tables>({ dialect: new Dialect({ database }) });
}

export async function openSqlite(file: string): Promise<Store> {
  closeSync(openSync(file, "a", 0o600));
  // Commits survive a killed server as they are. They do not wait for the disk, because that wait would hold up the
  // whole server while a guest writes heavily.
  const db = connect(file, "pragma journal_mode = wal; pragma synchronous = normal; pragma foreign_keys = on");
  await sql`select count(*) from sqlite_master`.execute(db);
  // SQLite keeps no lock on this file, so a descriptor of our own cannot release one.
  const journal = await open(`${file}-wal`);
  return {
    db,
    name: file,
    adapt: (statement) => statement,
    durable: () => journal.datasync(),
    async complaints() {
      const pages = await sql<{ integrity_check: string }>`pragma integrity_check(5)`.execute(db);
      const keys = await sql<{ table: string; parent: string }>`pragma foreign_key_check`.execute(db);
      return [
        ...pages.rows.map((row) => row.integrity_check).filter((text) => text !== "ok"),
        ...new Set(keys.rows.map(({ table, parent }) => `rows of ${table} name ${parent} that are gone`)),
      ];
    },
    async read() {
      // The instant is that of the first read.
      const reader = connect(file, "pragma query_only = on; begin; select count(*) from sqlite_master");
      async function* pages(table: string) {
        for (let after = 0; ; await breathe()) {
          const page = sql<Row & { at: number }>`select rowid as at, * from ${sql.table(table)} where rowid > ${after}`;
          const { rows } = await sql<Row & { at: number }>`${page} order by rowid limit 500`.execute(reader);
          if (rows.length === 0) return;
          after = rows.at(-1)?.at as number;
          yield rows.map(({ at: _, ...row }) => row);
        }
      }
      // Its statements outlive it until they are collected, and an open transaction would keep the journal growing.
      const close = () => sql`rollback`.execute(reader).then(() => reader.destroy());
      return { db: reader, pages, close };
    },
    deferForeignKeys: (db) => sql`pragma defer_foreign_keys = on`.execute(db),
    close: () => journal.close().then(() => db.destroy()),
  };
}
