import type { Backup } from "../../contract/backups.js";
import { textStart } from "../../contract/cut.js";
import { Refusal, refusal } from "../../contract/errors.js";
import type { TaskProgress } from "../../contract/images.js";
import type { Machine } from "../../sandbox/machine.js";
import type { Blobs } from "../blobs/blobs.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import { migrationNames } from "../store/migrate.js";
import type { Store } from "../store/store.js";
import type { Layers } from "../workspaces/layers.js";
import type { Leases } from "../workspaces/leases.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { heldLeases, workspaceRow } from "../workspaces/rows.js";
import { dropOldBackupSnapshots } from "../workspaces/snapshots.js";
import type { Catalogue } from "./catalogue.js";
import { inventory } from "./inventory.js";
import { lastBackupAt, lastFailure, noteBackup, noteFailure } from "./last.js";
import { rowLines } from "./lines.js";
import { newBlobKey, Shipment } from "./shipment.js";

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

const mostRounds = 3;
const retryMs = 300_000;

/** Copies the whole home to the blob storage while it is in use. Layers never change, so each is sent once. */
export class Backups {
  private readonly turns = new Locks();
  private triedAt = 0;

  constructor(private readonly parts: Parts) {}

  list(): Promise<Backup[]> {
    return this.storage.catalogue.list().catch(failed);
  }

  /** @throws `backup_incomplete` if it had to leave something out. The rest is stored all the same. */
  make(report: Report): Promise<Backup> {
    const { storage } = this;
    const { db } = this.parts.store;
    return this.turns.run("", async () => {
      try {
        const backup = await this.copy(storage, report).catch(failed);
        if (backup.omissions.length > 0) throw incomplete(backup);
        await noteBackup(db, backup.created_at_ms);
        return backup;
      } catch (error) {
        const code = error instanceof Refusal && error.code === "backup_incomplete" ? error.code : "backup_failed";
        // The database may be what failed.
        await noteFailure(db, { at_ms: Date.now(), error: code }).catch(() => {});
        throw error;
      }
    });
  }

  async makeIfDue(): Promise<void> {
    const { everyMs } = this.storage;
    const { db } = this.parts.store;
    const failure = await lastFailure(db);
    // Early retries of one that stays incomplete would only push older backups out.
    const storedAt = failure?.error === "backup_incomplete" ? failure.at_ms : await lastBackupAt(db);
    const dueAt = Math.max((storedAt ?? 0) + everyMs, this.triedAt + Math.min(everyMs, retryMs));
    if (Date.now() < dueAt) return;
    this.triedAt = Date.now();
    await this.make(() => {});
  }

  private get storage(): Storage {
    if (this.parts.storage) return this.parts.storage;
    if (!this.parts.machine.fleet) throw refusal("backups_off", { detail: "The server has no storage for backups." });
    const remedy = "Set COPPICE_BACKUP_PASSWORD in the chart's `api.env`.";
    throw refusal("backups_off", { detail: "The fleet has no password for backups.", remedy });
  }

  private async copy(storage: Storage, report: Report): Promise<Backup> {
    const { store, machine, log } = this.parts;
    const { blobs, catalogue, homeId } = storage;
    // First, so that a storage which is down costs no snapshots.
    await catalogue.ids();
    report({ message: "Taking snapshots of running workspaces" });
    const uncaptured = await this.captureRunning();

    const { reading, created_at_ms, files, wanted, unpin } = await this.instant(storage);
    for (const [layer, { owner }] of wanted.layers) {
      const node = machine.fleet?.strandedOn([layer]);
      if (node && wanted.layers.delete(layer))
        uncaptured.push(`A snapshot of ${owner} is only on the lost node ${node}.`);
    }
    try {
      report({ message: "Sending the rows" });
      const key = newBlobKey();
      const rows = await blobs.put(rowLines(reading), key).finally(reading.close);
      const shipment = new Shipment(store.db, machine, blobs, wanted);
      await shipment.complete(report);
      let backup: Backup;
      // Until its entry was there, another home that shares a blob was free to delete it.
      let rounds = 0;
      do {
        if (rounds++ === mostRounds) throw new Error("The storage does not keep the blobs that it is sent.");
        const omissions = [...uncaptured, ...shipment.omissions];
        backup = await catalogue.add(
          homeId,
          { created_at_ms, workspaces: wanted.workspaces, uploaded_bytes: rows.bytes + shipment.bytes, omissions },
          {
            migration: migrationNames.at(-1) as string,
            rows: { digest: rows.digest, key },
            ...shipment.contents,
            files,
          },
        );
      } while (await shipment.complete(report));
      await shipment.forgetTheRest();
      await catalogue
        .prune(homeId, backup, storage.kept)
        .catch((err) => log.error({ err }, "could not delete old backups"));
      return backup;
    } finally {
      unpin();
    }
  }

  /** The rows and the keys as of now, with their layers pinned. */
  private instant({ files }: Storage) {
    const { store, layers } = this.parts;
    return layers.betweenCollections(async () => {
      // In a transaction, so that no rotation of a key comes between the rows and the files.
      const now = await store.db
        .transaction()
        .execute(async () => ({ created_at_ms: Date.now(), files: files(), reading: await store.read() }));
      const wanted = await inventory(now.reading.db).catch((error) =>
        now.reading.close().then(() => Promise.reject(error)),
      );
      return { ...now, wanted, unpin: layers.pin([...wanted.layers.keys()]) };
    });
  }

  /** One workspace must not cost all others their backup. Resolves to a line for each that failed. */
  private async captureRunning(): Promise<string[]> {
    const { store, machine, lifecycle, leases } = this.parts;
    const failures: string[] = [];
    for (const { workspace_id } of await heldLeases(store.db).execute()) {
      try {
        await lifecycle.locked(workspace_id, async (lease) => {
          if (!lease || !(await machine.disks.hasChanges(lease.guest))) return;
          await leases.snapshot(lease, { cause: "backup" });
          // A fleet keeps them until the newest is durable.
          if (!machine.fleet) await store.db.transaction().execute((db) => dropOldBackupSnapshots(db, workspace_id));
        });
      } catch (error) {
        const { name } = await workspaceRow(store.db, workspace_id);
        failures.push(`${name} is there only as of its last snapshot: ${textStart((error as Error).message, 200)}`);
      }
    }
    return failures;
  }
}

function incomplete({ id, omissions }: Backup): Refusal {
  return refusal("backup_incomplete", { detail: `The backup is incomplete. ${omissions.join(" ")}`, backup_id: id });
}

function failed(error: NodeJS.ErrnoException): never {
  if (error instanceof Refusal) throw error;
  throw refusal("backup_failed", { detail: error.message || error.code || error.name }, { cause: error });
}
