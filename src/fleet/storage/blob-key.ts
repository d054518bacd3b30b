import type { Blobs } from "../../core/blobs/blobs.js";
import type { Db } from "../../core/store/schema.js";
import type { Nodes } from "../nodes/nodes.js";
import type { Catalogue, Stored } from "./catalogue.js";
import type { Sweeper } from "./sweeper.js";

/** The key of the fleet's blobs. Nodes are given it with each call, and do not store it. */
export class BlobKey {
  constructor(
    private readonly key: string,
    private readonly nodes: Nodes,
  ) {}

  /** None while an upgrade has left an agent that could not read the blob. `encryptTheRest` catches up. */
  forNew(): string | undefined {
    return this.nodes.all().every(({ hello }) => !hello || hello.encrypts) ? this.key : undefined;
  }

  of({ encrypted }: Pick<Stored, "encrypted">): string | undefined {
    return encrypted ? this.key : undefined;
  }
}

interface Parts {
  db: Db;
  blobs: Blobs;
  key: BlobKey;
  catalogue: Catalogue;
  sweeper: Sweeper;
}

/** Replaces each blob that is in the clear. The sweep then deletes the old one. */
export async function encryptTheRest({ db, blobs, key, catalogue, sweeper }: Parts): Promise<void> {
  const clear = db.selectFrom("stored").select("digest").distinct().where("encrypted", "=", 0);
  const failures: unknown[] = [];
  for (const { digest } of await clear.execute()) {
    const newKey = key.forNew();
    if (!digest || !newKey) continue;
    await sweeper
      .guard(
        () => blobs.put(blobs.get(digest, undefined), newKey),
        (blob) => catalogue.noteEncrypted(digest, blob),
      )
      // One that is damaged must not keep the others in the clear.
      .catch((error) => failures.push(error));
  }
  if (failures.length > 0) throw new Error(`could not encrypt ${failures.length} blobs`, { cause: failures[0] });
}
