import type { Disks } from "../../sandbox/machine.js";
import { keptLayers } from "../images/kept.js";
import type { Db } from "../store/schema.js";
import { layersOf } from "../workspaces/layers.js";

/** Every layer that the rows name, with the way to its OCI tar: what it changes in those below it. */
export async function inventory(db: Db, disks: Disks): Promise<Map<string, () => AsyncIterable<Buffer>>> {
  const snapshots = db.selectFrom("snapshots").innerJoin("workspaces", "workspaces.id", "workspace_id");
  const chains = [
    ...(await snapshots.select(["layers", "image_layer"]).distinct().execute()),
    ...(await db.selectFrom("templates").select(["layers", "image_layer"]).execute()),
  ];
  const all = new Map<string, () => AsyncIterable<Buffer>>();
  for (const row of chains) {
    const chain = layersOf(row);
    for (const [depth, layer] of chain.entries())
      all.set(layer, () => disks.pack([layer], row.image_layer, chain.slice(0, depth)));
  }
  for (const layer of await keptLayers(db)) if (!all.has(layer)) all.set(layer, () => disks.packImage(layer));
  return all;
}
