import { logLines } from "../core/backups/lines.js";
import { Blobs } from "../core/blobs/blobs.js";
import type { Bucket } from "../core/blobs/bucket.js";
import type { Db } from "../core/store/schema.js";
import type { Disks, Processes } from "../sandbox/machine.js";
import { folderOf, type Stored, sentRow, storeRows } from "./storage/catalogue.js";

interface Parts {
  db: Db;
  bucket: Bucket;
  homeId: string;
  spoolDir: string;
  /** Of the fleet's blobs, once the backup's keys are in place. */
  key(): string;
}

/** What a restore needs of a machine, with no node: a backup's layers are the very tars that a fleet stores. */
export function restoringMachine({ db, bucket, homeId, spoolDir, key }: Parts): {
  disks: Pick<Disks, "missing" | "unpack">;
  processes: Pick<Processes, "putLog">;
} {
  const blobs = new Blobs(bucket, spoolDir, folderOf(homeId));
  const put = async (name: string, kind: Stored["kind"], content: AsyncIterable<Buffer | string>) => {
    let size_bytes = 0;
    async function* counted() {
      for await (const chunk of content) {
        size_bytes += chunk.length;
        yield chunk;
      }
    }
    const blob = await blobs.put(counted(), key());
    await storeRows(db, [sentRow(name, kind, { ...blob, size_bytes, isEncrypted: true })]);
  };
  return {
    disks: { missing: (layers) => layers, unpack: (tar, layer) => put(layer, "layer", tar) },
    processes: {
      async putLog(job, pieces) {
        async function* written() {
          yield* pieces;
        }
        await put(job, "log", logLines({ written }, [job]));
      },
    },
  };
}
