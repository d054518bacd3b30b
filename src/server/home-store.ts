import { existsSync, readFileSync, statSync } from "node:fs";
import { randomText } from "../core/ids.js";
import { openSqlite } from "../core/store/sqlite.js";
import type { Store } from "../core/store/store.js";
import { type Home, hasWork, readOrCreate } from "./home.js";

const moving = "To move its rows, run `coppice backup`, and then `coppice restore --keep-credentials` with a new home.";

/** The store that the settings name, unless the home's rows are in the other kind. It is not migrated yet. */
export async function openStore(home: Home, databaseUrl: string | undefined): Promise<Store> {
  if (!databaseUrl) {
    if (existsSync(home.postgresId))
      throw new Error(`${home.dir} keeps its rows in Postgres. Set COPPICE_DATABASE_URL. ${moving}`);
    return openSqlite(home.database);
  }
  if (statSync(home.database, { throwIfNoEntry: false })?.size)
    throw new Error(`${home.dir} keeps its rows in SQLite, and COPPICE_DATABASE_URL is set. ${moving}`);
  return (await import("../core/store/postgres.js")).openPostgres(databaseUrl);
}

/**
 * The id that ties a home to its rows, and names its backups. Layers that no row names are deleted, so a home must
 * never run on another's database, or on an empty one.
 */
export async function claimStore(home: Home, { db, name }: Store, isPostgres: boolean): Promise<string> {
  const row = await db.selectFrom("server_settings").select("value").where("name", "=", "home_id").executeTakeFirst();
  const own = existsSync(home.postgresId) ? readFileSync(home.postgresId, "utf8").trim() : undefined;
  const claimed: string | undefined = row && JSON.parse(row.value);
  if (isPostgres && claimed !== own && (claimed || hasWork(home))) {
    const why = claimed ? "holds another home's rows" : "has no rows for this home's files";
    throw new Error(
      `${name} ${why}. Set COPPICE_DATABASE_URL to the database of ${home.dir}; a new home needs an empty one.`,
    );
  }
  if (claimed) return claimed;
  const id = isPostgres ? readOrCreate(home.postgresId, () => randomText(12)) : randomText(12);
  await db
    .insertInto("server_settings")
    .values({ name: "home_id", value: JSON.stringify(id) })
    .execute();
  return id;
}
