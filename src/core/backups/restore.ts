import type { Backup } from "../../contract/backups.js";
import { Refusal } from "../../contract/errors.js";
import { lostOutcome } from "../../contract/lost-outcome.js";
import type { Disks, Output, Processes } from "../../sandbox/machine.js";
import { endAccess } from "../accounts/end-access.js";
import { newCredential } from "../accounts/tokens.js";
import type { Blobs } from "../blobs/blobs.js";
import { migrate, migrationNames } from "../store/migrate.js";
import type { Db } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { setWatermark } from "../store/watermark.js";
import { record } from "../workspaces/events.js";
import { heldLeases, updateLease } from "../workspaces/rows.js";
import type { Catalogue } from "./catalogue.js";
import { forgetBackups, noteBackup } from "./last.js";
import { type LogLine, type RowsLine, valuesIn } from "./lines.js";

interface Parts {
  store: Store;
  machine: { disks: Pick<Disks, "missing" | "unpack">; processes: Pick<Processes, "putLog"> };
  /** A migration whose tables the machine itself needs. It and those before it must take any backup's rows. */
  leastMigration?: string;
  blobs: Blobs;
  catalogue: Catalogue;
  /** Is given the home's keys, before any file and with the schema in place. */
  prepare(files: Record<string, string>): Promise<void>;
  report(message: string): void;
}

export interface Choices {
  /** Default: the newest. */
  id: string | undefined;
  /** Leave credentials, accounts and links as they were, though some may have been revoked since. */
  keepCredentials?: boolean | undefined;
  /** Give root the files of other users, where workspaces have only one. */
  dropOwners?: boolean | undefined;
}

export interface Restored {
  backup: Backup;
  /** If that one is incomplete: the newest of its home that is not. */
  newestWhole?: string | undefined;
}

/** Fills a new home from a backup, by default the newest. The rows come last and at once, so it can be run again. */
export async function restore(parts: Parts, { id, keepCredentials, dropOwners }: Choices): Promise<Restored> {
  const { store, machine, blobs, catalogue, report } = parts;
  const { db } = store;
  // A new database has no such table.
  if (
    await db
      .selectFrom("accounts")
      .select("id")
      .executeTakeFirst()
      .catch(() => undefined)
  )
    throw new Error(
      `${store.name} is in use. Restore into a new COPPICE_HOME, and with Postgres into an empty database.`,
    );
  const { backup, contents } = await openBackup(catalogue, id);
  const { keys } = contents;
  const fetch = (digest: string) => blobs.get(digest, keys?.[digest]);
  await migrate(store, [contents.migration, parts.leastMigration ?? ""].sort().at(-1));
  await parts.prepare({ ...contents.files, ...(!keepCredentials && { owner: `${newCredential()}\n` }) });

  const missing = machine.disks.missing(Object.keys(contents.layers));
  for (const [index, layer] of missing.entries()) {
    report(`Fetching layer ${index + 1} of ${missing.length}`);
    await machine.disks.unpack(fetch(contents.layers[layer] as string), layer, true, dropOwners).catch((error) => {
      // Other refusals are worded for an import.
      if (!(error instanceof Refusal) || error.code === "owners_unavailable") throw error;
      throw new Error(`The layer ${layer} cannot be unpacked. ${error.body.detail}`);
    });
  }
  report("Fetching the logs and the rows");
  // Those that no row names go at the first start.
  for (const digest of contents.logs) await restoreLogs(machine, fetch(digest));
  const { digest, key } = contents.rows;
  await db.transaction().execute(async (db) => {
    await store.deferForeignKeys(db);
    for await (const [table, all] of valuesIn<RowsLine>(
      keys ? blobs.get(digest, key) : blobs.getFormat1Rows(digest, key),
    )) {
      // This is another home, whose backups must not replace those of the first.
      const rows = all.filter((row) => table !== "server_settings" || row.name !== "home_id");
      if (rows.length > 0)
        await db
          .insertInto(table as "jobs")
          .values(rows as never[])
          .execute();
    }
    await endWhatRan(db, backup);
    await (backup.omissions.length > 0 ? forgetBackups(db) : noteBackup(db, backup.created_at_ms));
    await setWatermark(db, Date.now());
    if (!keepCredentials) await endAccess(db);
  });
  await migrate(store);
  await store.durable();
  if (backup.omissions.length === 0) return { backup };
  return { backup, newestWhole: await catalogue.newestWhole(backup.id.split("-")[1] as string) };
}

/** Changes nothing. The backups of the home `passedOver` are opened only by name. */
export async function openBackup(catalogue: Catalogue, wanted: string | undefined, passedOver?: string) {
  const ids = (await catalogue.ids()).filter((id) => wanted || id.split("-")[1] !== passedOver);
  const opened = await catalogue.open(choose(ids, wanted));
  if (migrationNames.includes(opened.contents.migration)) return opened;
  throw new Error(`The backup ${opened.backup.id} is from a newer Coppice. Upgrade Coppice.`);
}

function choose(ids: string[], wanted: string | undefined): string {
  const newest = new Map(ids.map((id) => [id.split("-")[1], id]));
  if (wanted ? ids.includes(wanted) : newest.size === 1) return wanted ?? (ids.at(-1) as string);
  if (ids.length === 0) throw new Error("The storage holds no backup. Check COPPICE_BLOB_URL.");
  if (wanted) throw new Error(`There is no backup ${wanted}. The newest are: ${ids.slice(-30).join(", ")}.`);
  throw new Error(
    `The storage holds backups of several homes. Name one. The newest of each is: ${[...newest.values()].join(", ")}.`,
  );
}

async function restoreLogs({ processes }: Parts["machine"], bundle: AsyncIterable<Buffer>): Promise<void> {
  let [job, pieces]: [string | undefined, Output[]] = [undefined, []];
  for await (const line of valuesIn<LogLine>(bundle)) {
    if (line.length === 3) pieces.push({ fd: line[1], data: Buffer.from(line[2], "base64") });
    else if (line[1] === "gap") pieces.push("gap");
    else {
      if (job) await processes.putLog(job, pieces);
      if (!/^job_\w+$/.test(line[0])) throw new Error("A blob of logs is damaged.");
      [job, pieces] = [line[0], []];
    }
  }
  if (job) await processes.putLog(job, pieces);
}

/** Whatever became of these after the backup, this home cannot know. */
async function endWhatRan(db: Db, { id, created_at_ms }: Backup): Promise<void> {
  const started = db.updateTable("jobs").where("outcome", "is", null).where("queued", "=", 0);
  await started.set({ log_since_ms: created_at_ms }).execute();
  await db
    .updateTable("jobs")
    .set({ outcome: JSON.stringify(lostOutcome), queued: 0 })
    .where("outcome", "is", null)
    .execute();
  for (const lease of await heldLeases(db).execute()) {
    await updateLease(db, lease, { ended_at_ms: created_at_ms });
    await record(db, lease.workspace_id, "stopped", { fencing_token: lease.fencing_token, cause: "crash", backup: id });
  }
}
