import { randomText } from "../../core/ids.js";
import { migrationNames } from "../../core/store/migrate.js";
import { fleetTable, serverLock } from "../../core/store/postgres.js";
import { type FleetKey, type KeyTexts, newSealedKeys, unseal } from "./keys.js";
import { type Session, Unfit } from "./session.js";

/** Held by `coppice restore`, for which the lead steps down and no other steps up. */
export const restoreLock = serverLock + 1;

export interface Place {
  host: string;
  port: number;
}

/** The one row of the fleet's own table. Replicas of different releases read it, so it only gains columns. */
export interface LeadRow {
  epoch: number;
  /** Where the last replica to lead takes connections. Null after a restore. */
  place: Place | null;
  home_id: string;
  keys: KeyTexts;
  isRestoring: boolean;
}

export class Outdated extends Unfit {}

export const unlessNoTable = (error: { code?: string }) =>
  error.code === "42P01" ? { rows: [] } : Promise.reject(error);

/** Undefined before the first lead. */
export async function readRow(session: Session): Promise<LeadRow | undefined> {
  const restoring = `not pg_try_advisory_xact_lock_shared(${restoreLock}) as "isRestoring"`;
  return (await session.query(`select *, ${restoring} from ${fleetTable}`).catch(unlessNoTable)).rows[0];
}

/** A read-only copy of the database has locks of its own, which exclude nobody. */
export async function tryLock(session: Session): Promise<boolean> {
  const attempt = `select not pg_is_in_recovery() and pg_try_advisory_lock(${serverLock}) as held`;
  return (await session.query(attempt)).rows[0].held;
}

/** Reads only. @throws `Unfit` for a database that this replica must not lead. */
export async function checkFit(session: Session, fleetKey: FleetKey): Promise<LeadRow | undefined> {
  const { name } = session.database;
  // In this order, since a first lead writes its row and then migrates.
  const done = (await session.query("select name from kysely_migration").catch(unlessNoTable)).rows;
  const row = await readRow(session);
  if (done.length > 0 && !row) {
    throw new Unfit(
      `${name} is a single machine's. To move that home here, run \`coppice backup\` there, ` +
        "give the fleet an empty database, and run `coppice restore` with the fleet's settings.",
    );
  }
  if (row) unseal(fleetKey, row.keys);
  const unknown = done.find((migration) => !migrationNames.includes(migration.name));
  if (unknown) throw new Outdated(`${name} has the migration ${unknown.name}, of a newer Coppice. Run that release.`);
  return row;
}

/** Call it with the lock. The epoch is at least the time, so that it rises for the nodes even with a new database. */
export async function raiseEpoch(session: Session, place: Place | null, fleetKey: FleetKey): Promise<LeadRow> {
  await checkFit(session, fleetKey);
  await session.query(
    `create table if not exists ${fleetTable} (id integer primary key check (id = 1),
       epoch bigint not null, place jsonb, home_id text not null, keys jsonb not null)`,
  );
  const { rows } = await session.query(
    `insert into ${fleetTable} values (1, extract(epoch from now()) * 1000, $1, $2, $3)
     on conflict (id) do update set epoch = greatest(${fleetTable}.epoch + 1, excluded.epoch), place = excluded.place
     returning *, false as "isRestoring"`,
    [place, randomText(12), newSealedKeys(fleetKey)],
  );
  return rows[0];
}
