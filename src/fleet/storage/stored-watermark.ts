import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Blobs } from "../../core/blobs/blobs.js";

/** A number that only rises, as one object of a fleet's storage. */
export class StoredWatermark {
  private unwritten: number | undefined;
  private isWriting = false;

  constructor(
    private readonly blobs: Blobs,
    private readonly folder: string,
    private readonly name: string,
  ) {}

  async read(): Promise<number> {
    const { bucket } = this.blobs;
    const isThere = (await bucket.list(this.folder)).some(({ name }) => name === this.name);
    return isThere ? Number(await text(await bucket.get(`${this.folder}/${this.name}`))) : 0;
  }

  /** Nobody waits for the storage. Call it with no mark to try again after a failure. */
  write(mark = this.unwritten): void {
    this.unwritten = mark;
    if (mark === undefined || this.isWriting) return;
    this.isWriting = true;
    this.blobs.bucket.put(`${this.folder}/${this.name}`, Readable.from(Buffer.from(String(mark)))).then(
      () => {
        this.isWriting = false;
        if (this.unwritten === mark) this.unwritten = undefined;
        this.write();
      },
      () => {
        this.isWriting = false;
      },
    );
  }
}
