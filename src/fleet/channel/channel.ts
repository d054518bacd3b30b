import { deserialize, serialize } from "node:v8";
import type { WebSocket } from "ws";
import { Refusal, type RefusalBody } from "../../contract/errors.js";

// biome-ignore lint/suspicious/noExplicitAny: each function has its own parameters.
type Functions = Record<string, (...args: any[]) => unknown>;

type Failure = { status: number; body: RefusalBody } | { message: string; code: string | undefined };
/** A call with no `id` gets no answer. */
type Message = { id?: number; name: string; args: unknown[] } | { id: number; result?: unknown; failure?: Failure };

/** The call may or may not have been carried out. */
export class ChannelClosed extends Error {
  constructor() {
    super("the connection to the node broke");
  }
}

/**
 * Calls in both directions over one WebSocket. They start at the far end in the order in which they were made, so a
 * caller need not wait for one before it makes the next. The two ends may be of different releases: functions only gain
 * arguments, and results only gain fields.
 */
export class Channel<Far extends Functions> {
  readonly closed: Promise<void>;
  /** By `performance.now()`. */
  heardAt = performance.now();
  private readonly pending = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  private near: Functions = {};
  private nextId = 0;
  private isClosed = false;

  constructor(private readonly socket: WebSocket) {
    socket.on("error", () => {});
    socket.on("message", (data: Buffer) => {
      this.heardAt = performance.now();
      this.receive(data).catch(() => this.close());
    });
    this.closed = new Promise((resolve) =>
      socket.once("close", () => {
        this.close();
        resolve();
      }),
    );
  }

  serve(near: Functions): this {
    this.near = near;
    return this;
  }

  call<Name extends keyof Far & string>(name: Name, ...args: Parameters<Far[Name]>) {
    return new Promise((resolve, reject) => {
      if (this.isClosed) throw new ChannelClosed();
      this.pending.set(++this.nextId, { resolve, reject });
      this.send({ id: this.nextId, name, args });
    }) as Promise<Awaited<ReturnType<Far[Name]>>>;
  }

  notify<Name extends keyof Far & string>(name: Name, ...args: Parameters<Far[Name]>): void {
    this.send({ name, args });
  }

  close(): void {
    this.isClosed = true;
    this.socket.terminate();
    for (const { reject } of this.pending.values()) reject(new ChannelClosed());
    this.pending.clear();
  }

  private send(message: Message): void {
    if (!this.isClosed) this.socket.send(serialize(message));
  }

  private async receive(data: Buffer): Promise<void> {
    if (this.isClosed) return;
    const message = deserialize(data) as Message;
    if (!("name" in message)) {
      const waiting = this.pending.get(message.id);
      this.pending.delete(message.id);
      return message.failure ? waiting?.reject(errorOf(message.failure)) : waiting?.resolve(message.result);
    }
    const { id, name, args } = message;
    try {
      if (!Object.hasOwn(this.near, name)) throw new Error(`the node's release has no ${name}: upgrade it`);
      const result = await this.near[name]?.(...args);
      if (id !== undefined) this.send({ id, result });
    } catch (error) {
      if (id !== undefined) this.send({ id, failure: failureOf(error as Error) });
    }
  }
}

function failureOf(error: NodeJS.ErrnoException): Failure {
  if (error instanceof Refusal) return { status: error.status, body: error.body };
  return { message: error.message || error.code || error.name, code: error.code };
}

function errorOf(failure: Failure): Error {
  return "body" in failure
    ? new Refusal(failure.status, failure.body)
    : Object.assign(new Error(failure.message), { code: failure.code });
}
