import type { Blobs } from "../../core/blobs/blobs.js";
import { newLayerId } from "../../core/ids.js";
import type { Db } from "../../core/store/schema.js";
import { readSetting, writeSetting } from "../../core/store/server-settings.js";
import { watermarkOf } from "../../core/store/watermark.js";
import type { WatermarkKind } from "../../sandbox/machine.js";
import type { Node } from "../nodes/node.js";
import { type Catalogue, sentRow } from "./catalogue.js";
import { StoredWatermark } from "./stored-watermark.js";

const checkedSetting = "nodes_checked";

interface Parts {
  db: Db;
  blobs: Blobs;
  blobKey: string;
  folder: string;
  catalogue: Catalogue;
}

/** A fleet's watermark, which is in the storage, and what keeps newer work from an older database. */
export class Safeguard {
  /** Once an older database has been put back: the nodes that no longer hold anything that it does not know of. */
  private checked: string[] | undefined;
  readonly watermarks: Record<WatermarkKind, StoredWatermark>;

  constructor(private readonly parts: Parts) {
    // Beside the blobs' folder, which is swept.
    const stored = (name: string) => new StoredWatermark(parts.blobs, `${parts.folder}-watermark`, name);
    this.watermarks = { work: stored("mark"), access: stored("access") };
  }

  async load(): Promise<void> {
    this.checked = await readSetting(this.parts.db, checkedSetting);
  }

  async isDatabaseOlder(): Promise<boolean> {
    const ofFiles = await this.watermarks.work.read();
    return (await watermarkOf(this.parts.db)) < ofFiles;
  }

  /** Gives each blob that has no row one that is set aside, and has every node's unknown work set aside in its time. */
  async keepUnknown(): Promise<void> {
    const { db, blobs, folder, catalogue } = this.parts;
    await this.setChecked([]);
    const stored = await blobs.bucket.list(folder);
    const named = new Set((await db.selectFrom("stored").select("digest").execute()).map(({ digest }) => digest));
    for (const { name: digest, bytes } of stored) {
      if (named.has(digest) || !/^[0-9a-f]{64}$/.test(digest)) continue;
      const { kind, isEncrypted } = await this.identify(digest);
      await catalogue.addSetAside(sentRow(newLayerId(), kind, { digest, bytes, size_bytes: bytes, isEncrypted }));
    }
  }

  isUnchecked({ name }: Node): boolean {
    return this.checked?.includes(name) === false;
  }

  async noteChecked(node: Node): Promise<void> {
    if (this.isUnchecked(node)) await this.setChecked([...(this.checked ?? []), node.name]);
  }

  private async setChecked(nodes: string[]): Promise<void> {
    this.checked = nodes;
    await writeSetting(this.parts.db, checkedSetting, nodes);
  }

  /** By its first bytes, since its row is lost. One that cannot be read is kept as a layer. */
  private async identify(digest: string): Promise<{ kind: "layer" | "log"; isEncrypted: boolean }> {
    for (const key of [this.parts.blobKey, undefined]) {
      const chunks = this.parts.blobs.get(digest, key);
      const first = await chunks.next().catch(() => undefined);
      await chunks.return(undefined);
      if (first?.value) return { kind: `${first.value}`.startsWith('["job_') ? "log" : "layer", isEncrypted: !!key };
    }
    return { kind: "layer", isEncrypted: true };
  }
}
