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
    const bytes = this.bytes();
    let start = 0;
    if (bytes.length < this.total) while (start < 3 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start++;
    return { text: bytes.toString("utf8", start), droppedBytes: this.total - bytes.length + start };
  }

  private bytes(): Buffer {
    return Buffer.concat(this.chunks).subarray(-this.capacity);
  }
}
