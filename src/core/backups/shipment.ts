import { refusal } from "../../contract/errors.js";
import type { TaskProgress } from "../../contract/images.js";
import type { Machine } from "../../sandbox/machine.js";
import { type Blobs, blobFolder } from "../blobs/blobs.js";
import type { Db, Tables } from "../store/schema.js";
import type { Inventory } from "./inventory.js";
import { logLines } from "./lines.js";

type Sent = Tables["blobs"];

/** Gets an inventory's layers and logs into the storage, sending only those that it lacks. */
export class Shipment {
  bytes = 0;
  private stored = new Map<string, Sent>();

  constructor(
    private readonly db: Db,
    private readonly machine: Machine,
    private readonly blobs: Blobs,
    private readonly wanted: Inventory,
  ) {}

  /** Resolves to whether anything was missing. A blob that is gone, or has another size, counts as never sent. */
  async complete(report: (progress: TaskProgress) => void): Promise<boolean> {
    const { db, machine, wanted } = this;
    const sizes = new Map((await this.blobs.bucket.list(blobFolder)).map(({ name, bytes }) => [name, bytes]));
    const known = await db.selectFrom("blobs").selectAll().execute();
    this.stored = new Map(
      known.filter(({ digest, bytes }) => sizes.get(digest) === bytes).map((row) => [row.name, row]),
    );

    const layers = [...wanted.layers].filter(([layer]) => !this.stored.has(layer));
    const [gone] = machine.disks.missing(layers.map(([layer]) => layer));
    if (gone) throw refusal("backup_failed", { detail: `The layer ${gone} is gone.`, remedy: "Run `coppice fsck`." });
    for (const [index, [layer, { below }]] of layers.entries()) {
      report({ message: `Sending layer ${index + 1} of ${layers.length}` });
      let leftOut = 0;
      const blob = await this.blobs.put(machine.disks.packLayer(layer, below, () => leftOut++));
      await this.note([layer], { ...blob, left_out: leftOut, key: null });
    }
    const jobs = wanted.jobs.filter((job) => !this.stored.has(job));
    if (jobs.length > 0)
      await this.note(jobs, { ...(await this.blobs.put(logLines(machine.processes, jobs))), left_out: 0, key: null });
    return layers.length + jobs.length > 0;
  }

  get contents() {
    const digestOf = (name: string) => (this.stored.get(name) as Sent).digest;
    return {
      layers: Object.fromEntries([...this.wanted.layers.keys()].map((layer) => [layer, digestOf(layer)])),
      logs: [...new Set(this.wanted.jobs.map(digestOf))],
    };
  }

  get omissions(): string[] {
    const owners = [...this.wanted.layers]
      .filter(([layer]) => this.stored.get(layer)?.left_out)
      .map(([, { owner }]) => owner);
    return [...new Set(owners)].map((owner) => `Files of ${owner} whose paths are over 3,700 bytes long are left out.`);
  }

  async forgetTheRest(): Promise<void> {
    const inUse = new Set([...this.wanted.layers.keys(), ...this.wanted.jobs]);
    for (const { name } of await this.db.selectFrom("blobs").select("name").execute())
      if (!inUse.has(name)) await this.db.deleteFrom("blobs").where("name", "=", name).execute();
  }

  private async note(names: string[], blob: Omit<Sent, "name">): Promise<void> {
    this.bytes += blob.bytes;
    for (const name of names) {
      this.stored.set(name, { name, ...blob });
      const insert = this.db.insertInto("blobs").values({ name, ...blob });
      await insert.onConflict((conflict) => conflict.column("name").doUpdateSet(blob)).execute();
    }
  }
}
