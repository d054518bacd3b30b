import { closeSync, openSync } from "node:fs";
import { open } from "node:fs/promises";
import { Kysely, type Migration, Migrator, SqliteAdapter, SqliteDialect, type SqliteStatement, sql } from "kysely";
import Database from "libsql";
import { statements as workspaces } from "./migrations/0001-workspaces.js";
import { statements as gateway } from "./migrations/0002-gateway.js";
import { statements as externalServers } from "./migrations/0003-external-servers.js";
import { statements as attempts } from "./migrations/0004-attempts.js";
import { statements as secrets } from "./migrations/0005-secrets.js";
import { statements as teams } from "./migrations/0006-teams.js";
import { statements as plans } from "./migrations/0007-plans.js";
import { statements as sharedLinks } from "./migrations/0008-shared-links.js";
import { statements as signIn } from "./migrations/0009-sign-in.js";
import { statements as images } from "./migrations/0010-images.js";
import type { Db, Tables } from "./schema.js";

/** A released migration is never edited: add the next number. */
const migrations = {
  "0001-workspaces": migration(workspaces),
  "0002-gateway": migration(gateway),
  "0003-external-servers": migration(externalServers),
  "0004-attempts": migration(attempts),
  "0005-secrets": migration(secrets),
  "0006-teams": migration(teams),
  "0007-plans": migration(plans),
  "0008-shared-links": migration(sharedLinks),
  "0009-sign-in": migration(signIn),
  "0010-images": migration(images),
};

function migration(statements: string[]): Migration {
  return {
    async up(db) {
      for (const statement of statements) await sql.raw(statement).execute(db);
    },
  };
}

export interface Store {
  db: Db;
  /**
   * Resolves once every commit so far would survive a power cut. Commits survive a killed server without it. They do
   * not wait for the disk themselves, because that wait would hold up the whole server while a guest writes heavily.
   */
  durable(): Promise<void>;
  close(): Promise<void>;
}

/** SQLite can roll back a change of schema, though Kysely does not assume so. A crash then leaves no half migration. */
class Dialect extends SqliteDialect {
  override createAdapter() {
    return Object.defineProperty(new SqliteAdapter(), "supportsTransactionalDdl", { value: true });
  }
}

export async function openStore(file: string): Promise<Store> {
  closeSync(openSync(file, "a", 0o600));
  const sqlite = new Database(file);
  sqlite.exec("pragma journal_mode = wal; pragma synchronous = normal; pragma foreign_keys = on");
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
  const db = new Kysely<Tables>({ dialect: new Dialect({ database }) });

  const { error } = await new Migrator({ db, provider: { getMigrations: async () => migrations } }).migrateToLatest();
  if (error) throw new Error(`${file} cannot be opened: ${(error as Error).message}`, { cause: error });

  // SQLite keeps no lock on this file, so a descriptor of our own cannot release one.
  const journal = await open(`${file}-wal`);
  return {
    db,
    durable: () => journal.datasync(),
    close: () => journal.close().then(() => db.destroy()),
  };
}
