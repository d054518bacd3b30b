import type { Readable } from "node:stream";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Machine } from "../../sandbox/machine.js";
import { asRefusal } from "../failures.js";
import type { Admission } from "../plans/admission.js";
import type { DiskWatch } from "../plans/disk-watch.js";
import { servicesOf } from "../services/runner.js";
import type { WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Layers } from "../workspaces/layers.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { requireFreeName } from "../workspaces/names.js";
import { addSnapshot } from "../workspaces/snapshots.js";
import type { Workspaces } from "../workspaces/workspaces.js";
import { type Manifest, unwrap, wrap } from "./envelope.js";

interface Parts {
  store: Store;
  machine: Machine;
  lifecycle: Lifecycle;
  layers: Layers;
  workspaces: Workspaces;
  admission: Admission;
  disk: DiskWatch;
}

/** Workspaces as single files. */
export class Exports {
  constructor(private readonly parts: Parts) {}

  /** Of the workspace as it is now. Once the first chunk is read, read the last or call `return`. */
  export({ id }: WorkspaceRow): Promise<AsyncGenerator<Buffer>> {
    const { store, lifecycle } = this.parts;
    return lifecycle.withFreshHead(id, { cause: "export" }, async ({ name, image_fingerprint, head_snapshot_id }) => {
      const rows = await servicesOf(store.db, id).execute();
      const services = rows.map(({ name, port, command }) => ({ name, port, ...JSON.parse(command) }));
      return this.fileOf({ name, image_fingerprint, services }, head_snapshot_id);
    });
  }

  /** Without a `name`, the workspace gets the one that it had. */
  async import(accountId: string, file: Readable, name?: string): Promise<WorkspaceRow> {
    const { store, admission, disk } = this.parts;
    await admission.requireRoom(store.db, accountId);
    if (name !== undefined) await requireFreeName(store.db, accountId, name);
    const { manifest, tar } = await unwrap(file[Symbol.asyncIterator]());
    await requireFreeName(store.db, accountId, name ?? manifest.name);
    return disk.receive(accountId, tar, (tar) =>
      this.unpack(accountId, { ...manifest, name: name ?? manifest.name }, tar),
    );
  }

  private async unpack(accountId: string, manifest: Manifest, tar: AsyncIterable<Buffer>): Promise<WorkspaceRow> {
    const { store, machine, layers, workspaces } = this.parts;
    const workspace = await layers.withNew(async (layer) => {
      await machine.disks.unpack(tar, layer);
      crashPoint("import-unpacked");
      const created = workspaces.create(accountId, manifest.name, async (db, { id }) => {
        const { image_fingerprint, services } = manifest;
        await db.updateTable("workspaces").set({ image_fingerprint }).where("id", "=", id).execute();
        await addSnapshot(db, id, [layer], { cause: "import" });
        for (const { name, port, argv, env, cwd, user } of services) {
          const command = JSON.stringify({
            argv,
            env: env ?? undefined,
            cwd: cwd ?? undefined,
            user: user ?? undefined,
          });
          await db
            .insertInto("services")
            .values({ workspace_id: id, name, command, port: port ?? null })
            .execute();
        }
      });
      return created.catch(async (error) => {
        await machine.disks.remove(layer);
        throw error;
      });
    });
    await store.durable();
    return workspace;
  }

  private async *fileOf(manifest: Manifest, snapshotId: string | null): AsyncGenerator<Buffer> {
    const { layers, unpin } = await this.parts.layers.open(snapshotId);
    try {
      yield* wrap(manifest, this.parts.machine.disks.pack(layers));
    } catch (error) {
      throw asRefusal(error, "workspace_unavailable");
    } finally {
      unpin();
    }
  }
}
