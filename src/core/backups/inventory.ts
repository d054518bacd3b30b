import type { Below } from "../../sandbox/machine.js";
import { keptLayers } from "../images/kept.js";
import type { Db } from "../store/schema.js";
import { layersOf } from "../workspaces/layers.js";

export type Inventory = Awaited<ReturnType<typeof inventory>>;

/** What the rows name: each layer, with what lies below it and whose it is, and the jobs that have a log. */
export async function inventory(db: Db) {
  const snapshots = db.selectFrom("snapshots").innerJoin("workspaces", "workspaces.id", "workspace_id");
  const chains = [
    ...(await snapshots.select(["layers", "image_layer", "name"]).distinct().execute()),
    ...(await db.selectFrom("templates").select(["layers", "image_layer", "name"]).execute()),
  ];
  const layers = new Map<string, { below: Below | null; owner: string }>();
  for (const row of chains) {
    const chain = layersOf(row);
    for (const [depth, layer] of chain.entries())
      if (!layers.has(layer))
        layers.set(layer, { below: { image: row.image_layer, layers: chain.slice(0, depth) }, owner: row.name });
  }
  for (const layer of await keptLayers(db))
    if (!layers.has(layer)) layers.set(layer, { below: null, owner: "an image" });

  const jobs = await db.selectFrom("jobs").select("id").where("log_since_ms", "is not", null).execute();
  const running = await db
    .selectFrom("jobs")
    .select("id")
    .where("outcome", "is", null)
    .where("queued", "=", 0)
    .execute();
  const living = db.selectFrom("workspaces").where("deleted_at_ms", "is", null);
  const { count } = await living.select(db.fn.countAll<number>().as("count")).executeTakeFirstOrThrow();
  return { layers, jobs: jobs.map(({ id }) => id), running: running.map(({ id }) => id), workspaces: count };
}
