import { readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { joined } from "../../sync/bytes.js";
import { idsIn, partsOf, type Receipts } from "../../sync/receipts.js";
import type { Store } from "../../sync/store.js";

const dayMs = 86_400_000;
const keptMs = 30 * dayMs;

const remove = (path: string) => rm(path, { recursive: true, force: true });
const ageOf = (path: string) =>
  stat(path).then(
    ({ mtimeMs }) => Date.now() - mtimeMs,
    () => undefined,
  );

/** Once a day, forgets this tree's applies that are over 30 days old, and the stores that have been unused as long. */
export async function expire({ store, receipts }: { store: Store; receipts: Receipts }, stores: string): Promise<void> {
  const mark = (dir: string) => join(dir, "expired");
  const age = await ageOf(mark(store.dir));
  if (age !== undefined && age < dayMs) return;
  await writeFile(mark(store.dir), "");
  for (const name of await readdir(stores))
    if (((await ageOf(mark(join(stores, name)))) ?? 0) > keptMs + dayMs) await remove(join(stores, name));
  if (age === undefined) return;

  const needed = new Set<string>();
  for (const name of await receipts.names()) {
    const receipt = partsOf(name).at > Date.now() - keptMs ? await receipts.read(name) : undefined;
    if (!receipt) await receipts.remove([name]);
    for (const id of receipt ? idsIn(receipt) : []) needed.add(id);
  }
  await retain(store, needed);
}

/** Deletes all objects but these. They are in a new pack before any goes. */
async function retain(store: Store, ids: Set<string>): Promise<void> {
  const objects = join(store.dir, "objects");
  const had = joined((await store.sizes(ids, store.kept)).keys(), "\n");
  const pack = (
    await store.kept.run(["pack-objects", "--quiet", "--non-empty", join(objects, "pack/pack")], had)
  ).trim();
  for (const name of await readdir(objects)) if (name !== "pack") await remove(join(objects, name));
  for (const name of await readdir(join(objects, "pack")))
    if (!name.startsWith(`pack-${pack}.`)) await remove(join(objects, "pack", name));
}
