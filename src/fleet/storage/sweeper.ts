import type { Bucket } from "../../core/blobs/bucket.js";
import type { Db } from "../../core/store/schema.js";

/**
 * Deletes the blobs that no row names. A blob is in the bucket before it has a row, so one that is deleted here
 * may be the very one that a node is sending. `guard` finds that out, and has it sent again.
 */
export class Sweeper {
  /** For each sending under way: the digests that may have been deleted since it began. */
  private readonly watches = new Set<Set<string>>();
  /** Sent, and about to get a row. */
  private readonly arriving = new Set<{ digest: string }>();
  private deleting: string | undefined;
  /** During a sweep: the digests that have got a row since it read the rows. */
  private named: Set<string> | undefined;
  /** When each blob was first found with no row. A new lead starts counting again. */
  private unnamedSince = new Map<string, number>();

  constructor(
    private readonly db: Db,
    private readonly bucket: Bucket,
    private readonly folder: string,
    /** How long a blob must have had no row. This covers an earlier lead's work, and a database that is put back. */
    private readonly graceMs: number,
  ) {}

  async guard<Blob extends { digest: string }>(send: () => Promise<Blob>, note: (blob: Blob) => Promise<void>) {
    for (;;) {
      const deleted = new Set(this.deleting ? [this.deleting] : []);
      this.watches.add(deleted);
      const blob = await send().finally(() => this.watches.delete(deleted));
      if (deleted.has(blob.digest) || this.deleting === blob.digest) continue;
      this.named?.add(blob.digest);
      this.unnamedSince.delete(blob.digest);
      this.arriving.add(blob);
      return note(blob).finally(() => this.arriving.delete(blob));
    }
  }

  async sweep(): Promise<void> {
    const named = new Set([...this.arriving].map(({ digest }) => digest));
    this.named = named;
    try {
      const rows = this.db.selectFrom("stored").select("digest").distinct();
      for (const { digest } of await rows.execute()) if (digest) named.add(digest);
      const unnamed = (await this.bucket.list(this.folder)).filter(({ name }) => !named.has(name));
      this.unnamedSince = new Map(unnamed.map(({ name }) => [name, this.unnamedSince.get(name) ?? Date.now()]));
      for (const [name, sinceMs] of this.unnamedSince) {
        if (named.has(name) || Date.now() - sinceMs < this.graceMs) continue;
        this.deleting = name;
        for (const deleted of this.watches) deleted.add(name);
        await this.bucket.remove(`${this.folder}/${name}`);
      }
    } finally {
      this.deleting = this.named = undefined;
    }
  }
}
