import { bytesEnd } from "../contract/cut.js";

/** The last `capacity` bytes of a stream. */
export class Tail {
  private chunks: Uint8Array[] = [];
  private held = 0;
  private total = 0;

  constructor(private readonly capacity: number) {}

  add(data: Uint8Array): void {
    this.chunks.push(data);
    this.held += data.length;
    this.total += data.length;
    if (this.held < 2 * this.capacity) return;
    this.chunks = [this.bytes()];
    this.held = this.capacity;
  }

  /** As text, cut at a character boundary. */
  read(): { text: string; droppedBytes: number } {
    const bytes = this.total > this.capacity ? bytesEnd(this.bytes(), this.capacity) : this.bytes();
    return { text: bytes.toString(), droppedBytes: this.total - bytes.length };
  }

  private bytes(): Buffer {
    return Buffer.concat(this.chunks).subarray(-this.capacity);
  }
}
