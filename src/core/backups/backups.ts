import { randomBytes } from "node:crypto";
import type { Backup } from "../../contract/backups.js";
import { Refusal, refusal } from "../../contract/errors.js";
import type { TaskProgress } from "../../contract/images.js";
import type { Machine } from "../../sandbox/machine.js";
import { type Blobs, blobFolder } from "../blobs/blobs.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import { migrationNames } from "../store/migrate.js";
import type { Reading, Store } from "../store/store.js";
import type { Layers } from "../workspaces/layers.js";
import type { Leases } from "../workspaces/leases.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { heldLeases } from "../workspaces/rows.js";
import { dropOldBackupSnapshots } from "../workspaces/snapshots.js";
import type { Catalogue } from "./catalogue.js";
import { inventory } from "./inventory.js";
import { lastBackupAt, noteBackup } from "./last.js";
import { logLines, rowLines } from "./lines.js";

export interface Storage {
  blobs: Blobs;
  catalogue: Catalogue;
  homeId: string;
  /** 0 for only when asked. */
  everyMs: number;
  kept: number;
  /** The home's keys as they are now. */
  files(): Record<string, string>;
}

interface Parts {
  store: Store;
  machine: Machine;
  layers: Layers;
  leases: Leases;
  lifecycle: Lifecycle;
  log: Log;
  storage: Storage | undefined;
}

type Report = (progress: TaskProgress) => void;

const retryMs = 300_000;

/** Copies the whole home to the blob storage while it is in use. Layers never change, so each is sent once. */
export class Backups {
  private readonly turns = new Locks();
  private triedAt = 0;

  constructor(private readonly parts: Parts) {}

  list(): Promise<Backup[]> {
    return this.storage.catalogue.list().catch(failed);
  }

  make(report: Report): Promise<Backup> {
    const { storage } = this;
    return this.turns.run("", () => this.copy(storage, report).catch(failed));
  }

  async makeIfDue(): Promise<void> {
    const { everyMs } = this.storage;
    const dueAt = Math.max(
      ((await lastBackupAt(this.parts.store.db)) ?? 0) + everyMs,
      this.triedAt + Math.min(everyMs, retryMs),
    );
    if (Date.now() < dueAt) return;
    this.triedAt = Date.now();
    await this.make(() => {});
  }

  private get storage(): Storage {
    if (this.parts.storage) return this.parts.storage;
    throw refusal("backups_off", { detail: "The server has no storage for backups." });
  }

  private async copy(storage: Storage, report: Report): Promise<Backup> {
    const { store, machine, layers, log } = this.parts;
    const { blobs, catalogue, homeId } = storage;
    // First, so that a storage which is down costs no snapshots.
    const present = new Set((await blobs.bucket.list(blobFolder)).map(({ name }) => name));
    report({ message: "Taking snapshots of running workspaces" });
    await this.captureRunning();

    const { reading, created_at_ms, files, wanted, unpin } = await layers.betweenCollections(async () => {
      // In a transaction, so that no rotation of a key comes between the rows and the files.
      const instant = await store.db
        .transaction()
        .execute(async () => ({ created_at_ms: Date.now(), files: storage.files(), reading: await store.read() }));
      try {
        const wanted = await inventory(instant.reading.db, machine.disks);
        return { ...instant, wanted, unpin: layers.pin([...wanted.keys()]) };
      } catch (error) {
        await instant.reading.close();
        throw error;
      }
    });
    try {
      let uploaded_bytes = 0;
      const upload = async (content: AsyncIterable<Buffer | string>, key?: Buffer) => {
        const { digest, bytes } = await blobs.put(content, key);
        uploaded_bytes += bytes;
        return digest;
      };
      const key = randomBytes(32);
      report({ message: "Sending the rows" });
      const read = async () => ({ ...(await census(reading)), digest: await upload(rowLines(reading), key) });
      const { digest, jobs, workspaces } = await read().finally(reading.close);

      const known = await store.db.selectFrom("blobs").selectAll().execute();
      const stored = new Map(known.filter((row) => present.has(row.digest)).map((row) => [row.name, row.digest]));
      const send = async (names: string[], content: AsyncIterable<Buffer | string>) => {
        const digest = await upload(content);
        for (const name of names) {
          stored.set(name, digest);
          await store.db
            .insertInto("blobs")
            .values({ name, digest })
            .onConflict((conflict) => conflict.column("name").doUpdateSet({ digest }))
            .execute();
        }
      };
      const unsent = [...wanted].filter(([layer]) => !stored.has(layer));
      const [gone] = machine.disks.missing(unsent.map(([layer]) => layer));
      if (gone) throw refusal("backup_failed", { detail: `The layer ${gone} is gone.`, remedy: "Run `coppice fsck`." });
      for (const [index, [layer, tar]] of unsent.entries()) {
        report({ message: `Sending layer ${index + 1} of ${unsent.length}` });
        await send([layer], tar());
      }
      const newLogs = jobs.filter((job) => !stored.has(job));
      if (newLogs.length > 0) await send(newLogs, logLines(machine.processes, newLogs));

      const backup = await catalogue.add(
        homeId,
        { created_at_ms, workspaces, uploaded_bytes },
        {
          migration: migrationNames.at(-1) as string,
          rows: { digest, key: key.toString("hex") },
          layers: Object.fromEntries([...wanted.keys()].map((layer) => [layer, stored.get(layer) as string])),
          logs: [...new Set(jobs.map((job) => stored.get(job) as string))],
          files,
        },
      );
      await noteBackup(store.db, created_at_ms);
      const inUse = new Set([...wanted.keys(), ...jobs]);
      for (const { name } of known)
        if (!inUse.has(name)) await store.db.deleteFrom("blobs").where("name", "=", name).execute();
      await catalogue.prune(homeId, storage.kept).catch((err) => log.error({ err }, "could not delete old backups"));
      return backup;
    } finally {
      unpin();
    }
  }

  private async captureRunning(): Promise<void> {
    const { store, machine, lifecycle, leases } = this.parts;
    for (const { workspace_id } of await heldLeases(store.db).execute()) {
      await lifecycle.locked(workspace_id, async (lease) => {
        if (!lease || !machine.disks.hasChanges(lease.guest)) return;
        await leases.snapshot(lease, { cause: "backup" });
        await store.db.transaction().execute((db) => dropOldBackupSnapshots(db, workspace_id));
      });
    }
  }
}

async function census({ db }: Reading) {
  const jobs = await db.selectFrom("jobs").select("id").where("log_since_ms", "is not", null).execute();
  const living = db.selectFrom("workspaces").where("deleted_at_ms", "is", null);
  const { count } = await living.select(db.fn.countAll<number>().as("count")).executeTakeFirstOrThrow();
  return { jobs: jobs.map(({ id }) => id), workspaces: count };
}

function failed(error: NodeJS.ErrnoException): never {
  if (error instanceof Refusal) throw error;
  throw refusal("backup_failed", { detail: error.message || error.code || error.name }, { cause: error });
}
