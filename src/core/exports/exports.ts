import type { Readable } from "node:stream";
import { refusal } from "../../contract/errors.js";
import { hostImage, pinned } from "../../contract/image-terms.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Machine } from "../../sandbox/machine.js";
import { extendSnapshotTrail, trailOf } from "../code/trails.js";
import { asRefusal } from "../failures.js";
import { imagesOf } from "../images/images.js";
import { forOthers, profileOf } from "../images/profile.js";
import type { Footing } from "../images/rows.js";
import { writePolicy } from "../network/policies.js";
import type { Admission } from "../plans/admission.js";
import type { DiskWatch } from "../plans/disk-watch.js";
import { servicesOf } from "../services/runner.js";
import { serviceRow } from "../services/services.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { templatesFor } from "../templates/rows.js";
import type { Layers } from "../workspaces/layers.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { requireFreeName } from "../workspaces/names.js";
import { setFooting, workspacesOf } from "../workspaces/rows.js";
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
    return lifecycle.withFreshHead(id, { cause: "export" }, async (workspace) => {
      const { name, image, image_layer, image_fingerprint, profile, head_snapshot_id } = workspace;
      // A fleet pins the host image as a layer of its own, which no other server has.
      const named = { image, image_layer: image === hostImage ? null : image_layer };
      const footing = profile ? { ...named, profile: profileOf(forOthers(workspace)) } : undefined;
      const network = workspace.network ? JSON.parse(workspace.network) : undefined;
      const rows = await servicesOf(store.db, id).execute();
      const services = rows.map(({ name, port, command }) => ({ name, port, ...JSON.parse(command) }));
      const states = await trailOf(store.db, id);
      const trail = states.length > 0 ? states : undefined;
      return this.fileOf({ name, image_fingerprint, footing, network, services, trail }, head_snapshot_id, image_layer);
    });
  }

  /** Without a `name`, the workspace gets the one that it had. */
  async import(accountId: string, file: Readable, name?: string, dropOwners = false): Promise<WorkspaceRow> {
    const { store, admission, disk } = this.parts;
    await admission.requireRoom(store.db, accountId);
    if (name !== undefined) await requireFreeName(store.db, accountId, name);
    const { manifest, tar } = await unwrap(file[Symbol.asyncIterator]());
    await requireFreeName(store.db, accountId, name ?? manifest.name);
    await footingFrom(store.db, accountId, manifest);
    return disk.receive(accountId, tar, (tar) =>
      this.unpack(accountId, { ...manifest, name: name ?? manifest.name }, tar, dropOwners),
    );
  }

  private async unpack(
    accountId: string,
    manifest: Manifest,
    tar: AsyncIterable<Buffer>,
    dropOwners: boolean,
  ): Promise<WorkspaceRow> {
    const { store, machine, layers, workspaces } = this.parts;
    const workspace = await layers.withNew(async (layer) => {
      await machine.disks.unpack(tar, layer, false, dropOwners);
      crashPoint("import-unpacked");
      const created = workspaces.create(accountId, manifest.name, async (db, { id }) => {
        await setFooting(db, id, await footingFrom(db, accountId, manifest));
        if (manifest.network) await writePolicy(db, id, manifest.network);
        await extendSnapshotTrail(db, await addSnapshot(db, id, [layer], { cause: "import" }), manifest.trail ?? []);
        for (const service of manifest.services)
          await db.insertInto("services").values(serviceRow(id, service)).execute();
      });
      return created.catch(async (error) => {
        await machine.disks.remove(layer);
        throw error;
      });
    });
    await store.durable();
    return workspace;
  }

  private async *fileOf(manifest: Manifest, snapshotId: string | null, image: string | null): AsyncGenerator<Buffer> {
    const { layers, unpin } = await this.parts.layers.open(snapshotId);
    try {
      yield* wrap(manifest, this.parts.machine.disks.pack(layers, image));
    } catch (error) {
      throw asRefusal(error, "workspace_unavailable");
    } finally {
      unpin();
    }
  }
}

/** An export holds only what was changed in its image, which the account must have. */
async function footingFrom(db: Db, accountId: string, { footing, image_fingerprint }: Manifest): Promise<Footing> {
  const profile = footing ? JSON.stringify(footing.profile) : null;
  if (!footing?.image_layer) return { image: hostImage, image_fingerprint, image_layer: null, profile };
  const { image, image_layer } = footing;
  const hasImage =
    (await imagesOf(db, accountId).where("layer", "=", image_layer).executeTakeFirst()) ??
    (await templatesFor(db, accountId).where("image_layer", "=", image_layer).executeTakeFirst()) ??
    (await workspacesOf(db, { accountId }).select("id").where("image_layer", "=", image_layer).executeTakeFirst());
  if (hasImage) return { image, image_fingerprint, image_layer, profile };
  throw refusal("image_not_found", {
    detail: `The export lies on the image ${pinned(image, image_fingerprint)}, which the account does not have.`,
    remedy: "Pull that with `coppice image pull`, or import its archive. Then import the export again.",
  });
}
