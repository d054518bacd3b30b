import type { BackupFailure } from "../../contract/backups.js";
import type { Db } from "../store/schema.js";
import { deleteSetting, readSetting, writeSetting } from "../store/server-settings.js";

const [whole, failure] = ["backup_at_ms", "backup_failure"];

/** The instant of this home's newest whole backup. */
export const lastBackupAt = (db: Db) => readSetting<number>(db, whole);

/** How the newest backup failed, if it did. */
export const lastFailure = (db: Db) => readSetting<BackupFailure>(db, failure);

export async function noteBackup(db: Db, atMs: number): Promise<void> {
  await writeSetting(db, whole, atMs);
  await deleteSetting(db, failure);
}

export const noteFailure = (db: Db, failed: BackupFailure) => writeSetting(db, failure, failed);

/** For a restored home: the rows speak of the backups before the one that they came in. */
export async function forgetBackups(db: Db): Promise<void> {
  for (const name of [whole, failure]) await deleteSetting(db, name);
}
