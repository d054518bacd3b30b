import { bytesEnd } from "../contract/cut.js";

export const tailBytes = 4000;

const lineBytes = 200;

/** The end of a stream of any length, in constant memory. */
export class Tail {
  private kept = Buffer.alloc(0);
  private total = 0;

  push(data: Uint8Array): void {
    this.total += data.length;
    this.kept = Buffer.concat([this.kept, data.subarray(-tailBytes)]).subarray(-tailBytes);
  }

  /** At most `limit` bytes of text, from a character's start, and how many of the stream's bytes came before it. */
  read(limit = tailBytes): { text: string; dropped: number } {
    let bytes = this.kept.subarray(-limit);
    for (;;) {
      if (bytes.length < this.total) bytes = bytesEnd(bytes, limit);
      const text = bytes.toString();
      // A byte that is not UTF-8 becomes a three-byte replacement character.
      const excess = Buffer.byteLength(text) - limit;
      if (excess <= 0) return { text, dropped: this.total - bytes.length };
      bytes = bytes.subarray(Math.ceil(excess / 3));
    }
  }

  /** The last line that holds anything. A progress bar redrawn after a carriage return counts as a line. */
  latestLine(): string | undefined {
    return this.read(lineBytes)
      .text.split(/[\r\n]/)
      .findLast((line) => line.trim())
      ?.trim();
  }
}
