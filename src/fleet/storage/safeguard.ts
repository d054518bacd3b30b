import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Blobs } from "../../core/blobs/blobs.js";
import { newLayerId } from "../../core/ids.js";
import type { Db } from "../../core/store/schema.js";
import { readSetting, writeSetting } from "../../core/store/server-settings.js";
import { watermarkOf } from "../../core/store/watermark.js";
import type { Node } from "../nodes/node.js";
import { type Catalogue, sentRow } from "./catalogue.js";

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
  private unwritten: number | undefined;
  private isWriting = false;

  constructor(private readonly parts: Parts) {}

  async load(): Promise<void> {
    this.checked = await readSetting(this.parts.db, checkedSetting);
  }

  async readWatermark(): Promise<number> {
    const { bucket } = this.parts.blobs;
    const isThere = (await bucket.list(this.markFolder)).some(({ name }) => name === "mark");
    return isThere ? Number(await text(await bucket.get(`${this.markFolder}/mark`))) : 0;
  }

  /** Nobody waits for the storage. Call it with no mark to try again after a failure. */
  writeWatermark(mark = this.unwritten): void {
    this.unwritten = mark;
    if (mark === undefined || this.isWriting) return;
    this.isWriting = true;
    this.parts.blobs.bucket.put(`${this.markFolder}/mark`, Readable.from(Buffer.from(String(mark)))).then(
      () => {
        this.isWriting = false;
        if (this.unwritten === mark) this.unwritten = undefined;
        this.writeWatermark();
      },
      () => {
        this.isWriting = false;
      },
    );
  }

  async isDatabaseOlder(): Promise<boolean> {
    const ofFiles = await this.readWatermark();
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

  /** Beside the blobs' folder, which is swept. */
  private get markFolder(): string {
    return `${this.parts.folder}-watermark`;
  }
}
