import type { Db } from "./schema.js";

export async function readSetting<Value>(db: Db, name: string): Promise<Value | undefined> {
  const row = await db.selectFrom("server_settings").select("value").where("name", "=", name).executeTakeFirst();
  return row && JSON.parse(row.value);
}

export async function writeSetting(db: Db, name: string, given: unknown): Promise<void> {
  const value = JSON.stringify(given);
  await db
    .insertInto("server_settings")
    .values({ name, value })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ value }))
    .execute();
}

export async function deleteSetting(db: Db, name: string): Promise<void> {
  await db.deleteFrom("server_settings").where("name", "=", name).execute();
}
