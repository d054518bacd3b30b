import type { Writable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";

const batchBytes = 512 * 1024;

interface Opened {
  source?: AsyncIterable<unknown>;
  sink?: Writable;
  /** Lets go of both. */
  close?(): void;
}

interface Held extends Opened {
  items?: AsyncIterator<unknown> | undefined;
  ahead?: Promise<IteratorResult<unknown>> | undefined;
}

const weightOf = (item: unknown) => 64 + (((item as { data?: Buffer }).data ?? item) as Buffer).length;

/**
 * One connection's streams, by number. The far end asks for each batch, and waits for each write, so a slow stream
 * holds up its own source and no other.
 */
export class Handles {
  private readonly held = new Map<number, Held>();
  private isClosed = false;

  open(handle: number, opened: Opened): void {
    this.held.set(handle, { ...opened, items: opened.source?.[Symbol.asyncIterator]() });
    opened.sink?.on("error", () => {});
    if (this.isClosed) this.close(handle);
  }

  sinkOf(handle: number): Writable | undefined {
    return this.held.get(handle)?.sink;
  }

  /** Waits for one item, and adds those that follow at once. */
  async read(handle: number): Promise<{ items: unknown[]; done: boolean }> {
    const held = this.held.get(handle);
    if (!held?.items) throw new Error("the stream is closed");
    const items: unknown[] = [];
    let step: IteratorResult<unknown> | undefined = await (held.ahead ?? held.items.next());
    for (let bytes = 0; step && !step.done; ) {
      items.push(step.value);
      bytes += weightOf(step.value);
      held.ahead = held.items.next();
      // The next read is given the error.
      const ahead = held.ahead.catch(() => undefined);
      step = bytes < batchBytes ? await Promise.race([ahead, nextTurn(undefined)]) : undefined;
    }
    return { items, done: step !== undefined };
  }

  /** With null, it ends the sink. Resolves to false once that takes no more. */
  write(handle: number, data: Buffer | null): Promise<boolean> {
    const sink = this.sinkOf(handle);
    return new Promise((resolve) => {
      if (!sink?.writable) return resolve(false);
      const refused = () => resolve(false);
      const done = (error?: Error | null) => {
        sink.off("close", refused);
        resolve(!error);
      };
      sink.once("close", refused);
      if (data) sink.write(data, done);
      else sink.end(done);
    });
  }

  close(handle: number): void {
    const held = this.held.get(handle);
    this.held.delete(handle);
    held?.close?.();
    held?.items?.return?.().catch(() => {});
  }

  closeAll(): void {
    this.isClosed = true;
    for (const handle of this.held.keys()) this.close(handle);
  }
}
