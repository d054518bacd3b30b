import { randomBytes } from "node:crypto";
import type { TaskProgress } from "../../contract/images.js";
import type { Machine } from "../../sandbox/machine.js";
import { type Blobs, blobFolder } from "../blobs/blobs.js";
import { newId } from "../ids.js";
import type { Db, Tables } from "../store/schema.js";
import type { Inventory } from "./inventory.js";
import { logLines } from "./lines.js";

type Sent = Tables["blobs"];

export const newBlobKey = () => randomBytes(32).toString("hex");

/** Gets an inventory's layers and logs into the storage, sending only those that it lacks. */
export class Shipment {
  bytes = 0;
  private stored = new Map<string, Sent>();
  /** What could not be read, with the line that says so. */
  private readonly unreadable = new Map<string, string>();
  /** The logs of jobs that run are still growing, so they go under a name that no later backup asks for. */
  private readonly running = newId("running");

  constructor(
    private readonly db: Db,
    private readonly machine: Machine,
    private readonly blobs: Blobs,
    private readonly wanted: Inventory,
  ) {}

  /** Resolves to whether anything was missing. A blob that is gone, has another size or is in the clear counts as never sent. */
  async complete(report: (progress: TaskProgress) => void): Promise<boolean> {
    const { db, machine, wanted } = this;
    const { disks, processes } = machine;
    const sizes = new Map((await this.blobs.bucket.list(blobFolder)).map(({ name, bytes }) => [name, bytes]));
    const known = await db.selectFrom("blobs").selectAll().where("key", "is not", null).execute();
    this.stored = new Map(
      known.filter(({ digest, bytes }) => sizes.get(digest) === bytes).map((row) => [row.name, row]),
    );
    const isDue = (name: string) => !this.stored.has(name) && !this.unreadable.has(name);

    const layers = [...wanted.layers].filter(([layer]) => isDue(layer));
    for (const [index, [layer, { below, owner }]] of layers.entries()) {
      report({ message: `Sending layer ${index + 1} of ${layers.length}` });
      await this.send([layer], `A layer of ${owner}`, (onLeftOut) => {
        // With a part of what lies below it gone, a layer would be packed as another.
        const [gone] = disks.missing([layer, ...(below?.layers ?? []), ...(below?.image ? [below.image] : [])]);
        if (gone) throw new Error(`the layer ${gone} is gone. Run \`coppice fsck\`.`);
        return disks.packLayer(layer, below, onLeftOut);
      });
    }
    const jobs = wanted.jobs.filter(isDue);
    if (jobs.length > 0) await this.send(jobs, "The output of some ended jobs", () => logLines(processes, jobs));
    const isRunningDue = wanted.running.length > 0 && isDue(this.running);
    if (isRunningDue)
      await this.send([this.running], "The output of running jobs", () => logLines(processes, wanted.running));
    return layers.length + jobs.length > 0 || isRunningDue;
  }

  get contents() {
    const rowsOf = (names: string[]) => names.flatMap((name) => this.stored.get(name) ?? []);
    const [layers, logs] = [rowsOf([...this.wanted.layers.keys()]), rowsOf([...this.wanted.jobs, this.running])];
    return {
      layers: Object.fromEntries(layers.map(({ name, digest }) => [name, digest])),
      logs: [...new Set(logs.map(({ digest }) => digest))],
      keys: Object.fromEntries([...layers, ...logs].map(({ digest, key }) => [digest, key as string])),
    };
  }

  get omissions(): string[] {
    const tooLong = [...this.wanted.layers]
      .filter(([layer]) => this.stored.get(layer)?.left_out)
      .map(([, { owner }]) => `Files of ${owner} whose paths are over 3,700 bytes long are left out.`);
    return [...new Set([...tooLong, ...this.unreadable.values()])];
  }

  async forgetTheRest(): Promise<void> {
    const inUse = new Set([...this.wanted.layers.keys(), ...this.wanted.jobs]);
    for (const { name } of await this.db.selectFrom("blobs").select("name").execute())
      if (!inUse.has(name)) await this.db.deleteFrom("blobs").where("name", "=", name).execute();
  }

  /** What cannot be read is left out, so that it does not cost the rest their backup. Trouble with the storage is thrown. */
  private async send(
    names: string[],
    what: string,
    read: (onLeftOut: () => void) => AsyncIterable<Buffer | string>,
  ): Promise<void> {
    const facts = { key: newBlobKey(), left_out: 0 };
    let readError: Error | undefined;
    async function* content() {
      try {
        for await (const chunk of read(() => facts.left_out++)) yield chunk;
      } catch (error) {
        readError = error as Error;
        throw error;
      }
    }
    const sent = await this.blobs
      .put(content(), facts.key)
      .catch((error) => (readError ? undefined : Promise.reject(error)));
    if (!sent) {
      // Node's message for a failed call ends with the path, which may be thousands of bytes long.
      const why = readError?.message.replace(/, \w+ '.*/s, ".");
      for (const name of names) this.unreadable.set(name, `${what} is left out: ${why}`);
      return;
    }
    const blob = { ...sent, ...facts };
    this.bytes += blob.bytes;
    for (const name of names) {
      this.stored.set(name, { name, ...blob });
      const insert = this.db.insertInto("blobs").values({ name, ...blob });
      await insert.onConflict((conflict) => conflict.column("name").doUpdateSet(blob)).execute();
    }
  }
}
