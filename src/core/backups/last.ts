import type { Db } from "../store/schema.js";

const name = "backup_at_ms";

/** The instant of this home's newest whole backup. */
export async function lastBackupAt(db: Db): Promise<number | undefined> {
  const row = await db.selectFrom("server_settings").select("value").where("name", "=", name).executeTakeFirst();
  return row && Number(row.value);
}

export async function noteBackup(db: Db, atMs: number): Promise<void> {
  const value = String(atMs);
  await db
    .insertInto("server_settings")
    .values({ name, value })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ value }))
    .execute();
}
