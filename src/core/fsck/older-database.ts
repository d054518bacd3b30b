import { refusal } from "../../contract/errors.js";
import type { Machine } from "../../sandbox/machine.js";
import type { Users } from "../accounts/users.js";
import { isLayerId } from "../ids.js";
import type { JobLogs } from "../jobs/logs.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import type { WorkspaceRow } from "../store/schema.js";
import { deleteSetting, readSetting, writeSetting } from "../store/server-settings.js";
import type { Watermark } from "../store/watermark.js";
import type { Layers } from "../workspaces/layers.js";
import { addSnapshot } from "../workspaces/snapshots.js";
import type { Workspaces } from "../workspaces/workspaces.js";
import type { Fault } from "./fault.js";

interface Parts {
  watermark: Watermark;
  machine: Machine;
  layers: Layers;
  logs: JobLogs;
  workspaces: Workspaces;
  users: Users;
  log: Log;
}

const foundAt = "older_database_at_ms";
const accessEndedAt = "access_ended_at_ms";
const setAside = "The database was older than the workspaces' files. What it did not know of was set aside.";
const accessEnded =
  "It also lacked changes to who may get in. So every credential, key and link was revoked, and every account but the " +
  "first was disabled. That one's new credential is in owner.token. `coppice user enable` and `rotate` let others back in.";
const wayBack =
  "To get all of it back, stop the server, put the newer database back, and run `coppice fsck --repair`. " +
  "Without that database, `coppice fsck --recover ID` makes a workspace of a layer that was set aside.";

/** Keeps the work that an older database does not know of, and gives it back. */
export class OlderDatabase {
  private readonly turns = new Locks();

  constructor(private readonly parts: Parts) {}

  /** Collections delete nothing from when such a database is put back until this has ended. It can be run again. */
  review(): Promise<void> {
    return this.turns.run("", () => this.setAsideNewer());
  }

  private async setAsideNewer(): Promise<void> {
    const { watermark, machine, layers, logs, users, log } = this.parts;
    if (!(await watermark.isDatabaseOlder())) return;
    const { db } = watermark.store;
    if (await watermark.lacksAccessChanges()) {
      await writeSetting(db, accessEndedAt, Date.now());
      await users.shutAllOut();
    }
    await machine.fleet?.keepUnknown();
    for (const guest of await layers.strayDrafts()) await machine.guests.stop(guest);
    await logs.sweep();
    await layers.collect();
    await writeSetting(db, foundAt, Date.now());
    await watermark.accept();
    log.error({}, `${await this.detail()} ${wayBack}`);
  }

  private async detail(): Promise<string> {
    return (await readSetting(this.parts.watermark.store.db, accessEndedAt)) ? `${setAside} ${accessEnded}` : setAside;
  }

  async faults(): Promise<Fault[]> {
    const { db } = this.parts.watermark.store;
    await this.review();
    if (!(await readSetting(db, foundAt))) return [];
    const remedy = `${wayBack}\nA repair takes this notice away, and deletes nothing.`;
    const repair = async () => {
      for (const name of [accessEndedAt, foundAt]) await deleteSetting(db, name);
    };
    return [{ kind: "older_database", detail: await this.detail(), remedy, repair }];
  }

  /** Makes a workspace that has the files of one layer or draft that was set aside, on the host image. */
  async recover(accountId: string, id: string): Promise<WorkspaceRow> {
    const { watermark, machine, workspaces } = this.parts;
    const { disks } = machine;
    if (!isLayerId(id) || !disks.listSetAside().includes(id) || !disks.canPutBack(id)) {
      const detail = `No layer called ${JSON.stringify(id)} is set aside.`;
      throw refusal("invalid_request", { detail, remedy: "`coppice fsck` lists those that are." });
    }
    // The row comes first, so that no crash leaves the layer to a collection. A repair finishes the job.
    const workspace = await workspaces.create(accountId, `recovered-${id}`, async (db, made) => {
      await addSnapshot(db, made.id, [id], { cause: "import" });
    });
    await watermark.store.durable();
    await disks.putBack(id);
    return workspace;
  }
}
