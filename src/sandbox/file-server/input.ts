import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { FileInput } from "../machine.js";

/**
 * Hands `input` on in batches: the chunks that come while one batch is under way are the next. When `take` resolves to
 * false, no more is wanted. It rejects then, and when `input` throws.
 */
export function sendInBatches(input: FileInput, take: (chunks: Buffer[]) => Promise<boolean>): Promise<void> {
  const batches = new Writable({
    highWaterMark: 256 * 1024,
    writev: (pending, done) =>
      void (async () => take(pending.map(({ chunk }) => chunk)))().then(
        (isTaken) => done(isTaken ? null : new Error("the call takes no more input")),
        done,
      ),
  });
  return pipeline(input, batches);
}

/** The other end: an operation's input, which holds one batch at a time. */
export class Inbox implements AsyncIterable<Buffer> {
  private batch: { chunks: Buffer[]; taken(): void } | undefined;
  private ending: "whole" | Error | undefined;
  private wake = () => {};
  private readonly chunks = this.read();

  /** Resolves once the reader has come to these chunks, to whether more are wanted. */
  async put(chunks: Buffer[]): Promise<boolean> {
    if (this.ending) return false;
    await new Promise<void>((taken) => {
      this.batch = { chunks, taken };
      this.wake();
    });
    return !this.ending;
  }

  /** With an error, the reader gets that in place of what it has not read. Only the first ending counts. */
  end(ending: "whole" | Error): void {
    this.ending ??= ending;
    this.batch?.taken();
    this.wake();
  }

  [Symbol.asyncIterator](): AsyncIterator<Buffer> {
    return this.chunks;
  }

  private async *read(): AsyncGenerator<Buffer> {
    for (;;) {
      const { batch, ending } = this;
      this.batch = undefined;
      batch?.taken();
      if (ending instanceof Error) throw ending;
      if (batch) for (const chunk of batch.chunks) yield chunk;
      else if (ending) return;
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }
}
