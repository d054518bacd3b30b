import { mkdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { openBackup, type Restored, restore } from "../../core/backups/restore.js";
import { tableNames } from "../../core/store/migrate.js";
import { restoringMachine } from "../../fleet/restoring.js";
import { layoutOf } from "../../sandbox/layout.js";
import { makeHome } from "../home.js";
import { openStorage } from "../home-backups.js";
import type { RestoreOptions } from "../restore.js";
import type { FleetSettings } from "../settings/fleet.js";
import type { Settings } from "../settings/settings.js";
import { keyNames, StoredKeys, unseal } from "./keys.js";
import { Lead } from "./lead.js";
import { checkFit, raiseEpoch, restoreLock, tryLock, unlessNoTable } from "./lead-row.js";
import { replicaSettings } from "./replica-settings.js";
import { beatMs, databaseOf, Session } from "./session.js";

/** Besides the time in which a lead that has vanished loses its lock. */
const handoverMs = 60_000;

/** What shows that somebody has used a fleet: a table, and a condition for its rows. */
const signsOfUse = {
  workspaces: "workspaces where deleted_at_ms is null",
  "further accounts": "accounts offset 1",
  secrets: "secrets",
  templates: "templates",
  "external servers": "external_servers",
};

/** Fills a fleet that nobody has used yet. Its replicas may run: they make way until this process lets go. */
export async function restoreFleet(
  settings: Settings,
  fleet: FleetSettings,
  options: RestoreOptions,
): Promise<Restored> {
  const { databaseUrl, fleetKey } = replicaSettings(settings, fleet);
  const home = makeHome(process.env);
  const spoolDir = layoutOf(home.dir, "root").scratch;
  mkdirSync(spoolDir, { recursive: true });
  const storage = await openStorage(home, settings);
  if (!storage) throw new Error("Set COPPICE_BACKUP_PASSWORD to the one that the backup was made with.");
  const database = databaseOf(databaseUrl, fleet.leaseMs);

  // All that can refuse comes before the replicas are disturbed. A new fleet has backed itself up already.
  let session = await Session.openOrExplain(database);
  const before = await checkFit(session, fleetKey)
    .then((row) => checkUnused(session).then(() => row))
    .finally(() => session.end());
  const { backup } = await openBackup(storage.catalogue, options.id, before?.home_id);

  options.report("Waiting for the replicas to make way");
  session = await Session.openOrExplain(database);
  let lead: Lead | undefined;
  try {
    await takeLocks(session);
    await checkUnused(session);
    const row = await raiseEpoch(session, null, fleetKey);
    lead = new Lead(session, row, () => {});
    const { store } = lead;
    const { db } = store;
    const keys = new StoredKeys(db, fleetKey, unseal(fleetKey, row.keys));
    const prepare = (files: Record<string, string>) =>
      db.transaction().execute(async (db) => {
        for (const name of keyNames) await keys.write(name, files[name] as string, db);
      });
    return await lead.patiently(async () => {
      const tables = [...tableNames, "kysely_migration"].map((name) => sql.table(name));
      await sql`drop table if exists ${sql.join(tables)}`.execute(db);
      const machine = restoringMachine({
        db,
        bucket: storage.blobs.bucket,
        homeId: row.home_id,
        spoolDir,
        key: () => keys.blobKey,
      });
      const parts = {
        ...storage,
        store,
        machine,
        leastMigration: "0013-encrypted-blobs",
        prepare,
        report: options.report,
      };
      return restore(parts, { ...options, id: backup.id });
    });
  } finally {
    lead?.resign();
    session.end();
  }
}

async function checkUnused(session: Session): Promise<void> {
  const found: string[] = [];
  for (const [what, rows] of Object.entries(signsOfUse))
    if ((await session.query(`select 1 from ${rows} limit 1`).catch(unlessNoTable)).rows.length > 0) found.push(what);
  if (found.length === 0) return;
  throw new Error(
    `${session.database.name} is in use: it has ${found.join(", ")}. ` +
      "Point the fleet's COPPICE_DATABASE_URL at an empty database, and restore then.",
  );
}

async function takeLocks(session: Session): Promise<void> {
  const { name, silenceMs } = session.database;
  await session.query(`select pg_advisory_lock(${restoreLock})`).catch((error) => {
    throw error.code === "57014" ? new Error("Another `coppice restore` is running. Wait for its end.") : error;
  });
  const deadline = performance.now() + silenceMs + handoverMs;
  while (!(await tryLock(session))) {
    if (performance.now() > deadline)
      throw new Error(`${name} is held by a replica that does not make way. Delete the API's pods, and try again.`);
    await sleep(beatMs);
  }
}
