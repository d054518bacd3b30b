import { once } from "node:events";
import { closeSync } from "node:fs";
import { createServer, type Server, Socket, type SocketConstructorOpts } from "node:net";
import { Worker } from "node:worker_threads";
import type { Container } from "../linux/container.js";
import { NameSocket } from "./name-socket.js";
import type { Outcome, SocketRequest, Task } from "./socket-thread.js";

/** A connection on loopback is made at once, unless the listener's queue is full. */
const connectTimeoutMs = 10_000;

/** Ordinary Node sockets whose other end is inside a guest. */
export class GuestSockets {
  private readonly thread: Worker;
  /** The thread answers in order. */
  private readonly waiting: ((answer: Outcome) => void)[] = [];

  constructor(threadProgram: URL) {
    this.thread = new Worker(threadProgram, { trackUnmanagedFds: false });
    this.thread.on("message", (answer: Outcome) => this.waiting.shift()?.(answer));
  }

  async listen(container: Container, host: string, port: number, accept: (socket: Socket) => void): Promise<Server> {
    const fd = await this.make(container, { family: 4, type: "tcp", local: { host, port } });
    const server = createServer({ allowHalfOpen: true, noDelay: true }, accept).listen({ fd });
    await once(server, "listening");
    // Running out of descriptors fails one accept. It must not end the server.
    return server.on("error", () => {});
  }

  async answerUdp(
    container: Container,
    local: SocketRequest["local"],
    replyTo: (query: Buffer) => Promise<Buffer | undefined>,
  ): Promise<NameSocket> {
    const [udp, raw] = await Promise.allSettled([
      this.make(container, { family: 4, type: "udp", local }),
      this.make(container, { family: 4, type: "raw" }),
    ]);
    if ("value" in udp && "value" in raw) return new NameSocket(udp.value, raw.value, replyTo);
    for (const made of [udp, raw]) if ("value" in made) closeSync(made.value);
    throw [udp, raw].find((made) => "reason" in made)?.reason;
  }

  /** Brings the guest's look-ups and outward connections to the sockets at its proxy's address. */
  async divert(container: Container): Promise<void> {
    await this.ask(container, "divert");
  }

  async connect(container: Container, family: 4 | 6, port: number): Promise<Socket> {
    const fd = await this.make(container, { family, type: "tcp" });
    // Without `manualStart`, Node reads from the descriptor before it is connected.
    const socket = new Socket({ fd, manualStart: true } as SocketConstructorOpts);
    try {
      socket.connect({ host: family === 4 ? "127.0.0.1" : "::1", port }).setNoDelay();
      await once(socket, "connect", { signal: AbortSignal.timeout(connectTimeoutMs) });
      return socket;
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }

  async close(): Promise<void> {
    await this.thread.terminate();
  }

  private async make(container: Container, request: SocketRequest): Promise<number> {
    return (await this.ask(container, request)) as number;
  }

  private async ask(container: Container, task: Task): Promise<number | undefined> {
    const namespace = container.openNetworkNamespace();
    const answer = await new Promise<Outcome>((resolve) => {
      this.waiting.push(resolve);
      this.thread.postMessage({ namespace, task });
    });
    closeSync(namespace);
    if (!("message" in answer)) return answer.fd;
    throw Object.assign(new Error(answer.message), { code: answer.code });
  }
}
