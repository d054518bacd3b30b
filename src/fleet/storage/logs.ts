import { type LogLine, valuesIn } from "../../core/backups/lines.js";
import type { Blobs } from "../../core/blobs/blobs.js";
import type { Db } from "../../core/store/schema.js";
import type { Output } from "../../sandbox/machine.js";
import type { Node } from "../nodes/node.js";
import type { BlobKey } from "./blob-key.js";
import { sentRow, storeRows } from "./catalogue.js";
import type { Sweeper } from "./sweeper.js";
import { storageTrouble } from "./uploads.js";

const mostAtOnce = 500;

/** Ended jobs' logs in the storage. Most are tiny, so those that end together share a blob. */
export class StoredLogs {
  constructor(
    private readonly db: Db,
    private readonly blobs: Blobs,
    private readonly key: BlobKey,
    private readonly sweeper: Sweeper,
  ) {}

  /** Has the node send the first of these. Resolves to those that it did, and to which of them no job has any more. */
  async send(node: Node, jobs: string[], isWanted: (job: string) => boolean) {
    let [sent, strays]: [string[], string[]] = [[], []];
    await this.sweeper.guard(
      () => node.call("sendLogs", jobs.slice(0, mostAtOnce), this.key.forNew()),
      async (blob) => {
        sent = blob.jobs.filter((job) => jobs.includes(job));
        // In a transaction, so that no job is forgotten between the look and the write.
        await this.db.transaction().execute(async (db) => {
          const known = await db.selectFrom("jobs").select("id").where("id", "in", sent).execute();
          strays = sent.filter((job) => !known.some(({ id }) => id === job));
          const rows = known.filter(({ id }) => isWanted(id));
          if (rows.length > 0)
            await storeRows(
              db,
              rows.map(({ id }) => sentRow(id, "log", { ...blob, size_bytes: 0 })),
            );
        });
      },
    );
    return { sent, strays };
  }

  async *read(job: string): AsyncGenerator<Output> {
    const row = await this.db.selectFrom("stored").selectAll().where("name", "=", job).executeTakeFirst();
    if (!row?.digest) return yield "gap";
    // Held back until the blob has been checked, at its end.
    const pieces: Output[] = [];
    try {
      for await (const line of valuesIn<LogLine>(this.blobs.get(row.digest, this.key.of(row)))) {
        if (line[0] !== job) continue;
        if (line.length === 3) pieces.push({ fd: line[1], data: Buffer.from(line[2], "base64") });
        else if (line[1] === "gap") pieces.push("gap");
      }
    } catch (error) {
      throw storageTrouble("The job's log is in the storage", error as Error);
    }
    yield* pieces;
  }

  async forget(job: string): Promise<void> {
    await this.db.deleteFrom("stored").where("name", "=", job).execute();
  }

  async list(): Promise<string[]> {
    const rows = await this.db
      .selectFrom("stored")
      .select("name")
      .where("kind", "=", "log")
      .where("set_aside", "=", 0)
      .execute();
    return rows.map(({ name }) => name);
  }
}
