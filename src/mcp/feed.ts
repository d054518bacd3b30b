/** Events for one reader. The writer never waits: a reader that falls behind loses the oldest. */
export class Feed<Event> implements AsyncIterable<Event> {
  private readonly queue: Event[] = [];
  private ended = false;
  private wake = () => {};

  constructor(private readonly mayDrop: (event: Event) => boolean = () => true) {}

  push(event: Event): void {
    if (this.ended) return;
    const oldest = this.queue.length < feedLength ? -1 : this.queue.findIndex(this.mayDrop);
    if (oldest >= 0) this.queue.splice(oldest, 1);
    this.queue.push(event);
    this.wake();
  }

  /** The reader still gets what is queued. */
  end(): void {
    this.ended = true;
    this.wake();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Event> {
    while (this.queue.length > 0 || !this.ended) {
      if (this.queue.length > 0) yield this.queue.shift() as Event;
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }
}

export const feedLength = 512;

/** A response's body, which takes from the feed only as fast as its client reads. */
export function bodyOf(feed: Feed<Uint8Array>, onLeave: () => void): ReadableStream<Uint8Array> {
  const events = feed[Symbol.asyncIterator]();
  let left = false;
  return new ReadableStream({
    async pull(stream) {
      const { done, value } = await events.next();
      if (left) return;
      if (done) stream.close();
      else stream.enqueue(value);
    },
    cancel() {
      left = true;
      feed.end();
      onLeave();
    },
  });
}
