import { Duplex, Writable } from "node:stream";
import type { TerminalSize } from "../../contract/gateway.js";
import type { Line } from "./node.js";

let lastHandle = 0;
export const newHandle = () => ++lastHandle;

/** The items of a source that was opened under this handle. Leaving the loop closes it. */
export async function* itemsOf<Item>(line: Line, handle: number): AsyncGenerator<Item> {
  try {
    for (let isDone = false; !isDone; ) {
      const { items, done } = await line.call("read", handle);
      yield* items as Item[];
      isDone = done;
    }
  } finally {
    line.notify("close", handle);
  }
}

type Done = (error?: Error | null) => void;

/** What both kinds of stream do to write. One whose far end takes no more is destroyed, as a broken pipe is. */
function writing(line: Promise<Line>, handle: number, onRefused: () => void) {
  const send = (data: Buffer | null, done: Done) =>
    void line
      .then((line) => line.call("write", handle, data))
      .then((isTaken) => {
        if (!isTaken) onRefused();
        done();
      }, done);
  return {
    highWaterMark: 256 * 1024,
    writev: (chunks: { chunk: Buffer }[], done: Done) => send(Buffer.concat(chunks.map(({ chunk }) => chunk)), done),
    final: (done: Done) => send(null, done),
    destroy(error: Error | null, done: (error: Error | null) => void) {
      line.then((line) => line.notify("close", handle)).catch(() => {});
      done(error);
    },
  };
}

/** A job's input. `line` resolves once the call that opens the handle is on its way. */
export function remoteInput(line: Promise<Line>, handle: number): Writable {
  const input: Writable = new Writable(writing(line, handle, () => input.destroy()));
  return input.on("error", () => {});
}

/** A connection, a terminal or a job's output, on a node. If the way there breaks, it fails and does not just end. */
export class RemoteStream extends Duplex {
  timeout = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly line: Promise<Line>,
    private readonly handle: number,
    halves: { allowHalfOpen?: boolean; writable?: boolean } = {},
  ) {
    // What the far end said before it closed is still to be read.
    super({ ...writing(line, handle, () => {}), ...halves });
    this.on("error", () => {}).on("close", () => clearTimeout(this.timer));
  }

  override _read(): void {
    this.line
      .then((line) => line.call("read", this.handle))
      .then(({ items, done }) => {
        this.timer?.refresh();
        if (items.length > 0) this.push(Buffer.concat(items as Buffer[]));
        if (done) this.push(null);
      })
      .catch((error) => this.destroy(Object.assign(error, { code: "ECONNRESET" })));
  }

  resize(size: TerminalSize): void {
    this.line.then((line) => line.notify("resize", this.handle, size)).catch(() => {});
  }

  // An HTTP agent's pool wants these four of a socket.
  setTimeout(ms: number): this {
    clearTimeout(this.timer);
    this.timeout = ms;
    this.timer = ms > 0 ? setTimeout(() => this.emit("timeout"), ms).unref() : undefined;
    return this;
  }
  setKeepAlive = () => this;
  ref = () => this;
  unref = () => this;
}
