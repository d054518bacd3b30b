import { isIP, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { isLoopbackName } from "../egress/addresses.js";
import { parseAuthority } from "../egress/destination.js";
import { bigEndian16 } from "./bytes.js";
import { type Answer, replyTo } from "./dns-message.js";
import type { StandIns } from "./stand-ins.js";

const MAX_WAITING = 256;
const MAX_CONNECTIONS = 64;
const IDLE_MS = 30_000;

/** One guest's DNS server. It passes no message on: all that leaves it is a name, through `lookUp`. */
export class NameServer {
  private readonly connections = new Set<Socket>();
  private waiting = 0;
  private closed = false;

  constructor(
    private readonly standIns: StandIns,
    private readonly lookUp: (name: string) => Promise<"known" | "unknown" | "refused">,
  ) {}

  reply(query: Buffer): Promise<Buffer | undefined> {
    return replyTo(query, (name) => this.find(name).catch(() => "failed"));
  }

  accept(socket: Socket): void {
    if (this.connections.size >= MAX_CONNECTIONS) {
      socket.destroy();
      return;
    }
    this.connections.add(socket);
    socket.once("close", () => this.connections.delete(socket)).setTimeout(IDLE_MS, () => socket.destroy());
    pipeline(this.replies(socket), socket, () => socket.destroy());
  }

  close(): void {
    this.closed = true;
    for (const socket of this.connections) socket.destroy();
  }

  /** Over TCP, each message follows its length. */
  private async *replies(socket: Socket): AsyncGenerator<Buffer> {
    let unread = Buffer.alloc(0);
    for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
      unread = Buffer.concat([unread, chunk]);
      while (unread.length >= 2 && unread.length >= 2 + unread.readUInt16BE()) {
        const end = 2 + unread.readUInt16BE();
        const reply = await this.reply(unread.subarray(2, end));
        if (!reply) return;
        unread = unread.subarray(end);
        yield Buffer.concat([bigEndian16(reply.length), reply]);
      }
    }
  }

  private async find(name: string): Promise<Answer> {
    // A name such as 0x7f.1 would be dialled as an address.
    if (isIP(name) || parseAuthority(name, 1)?.host !== name) return "unknown";
    if (isLoopbackName(name)) return { address: "127.0.0.1" };
    if (this.waiting >= MAX_WAITING) return "failed";
    this.waiting++;
    const verdict = await this.lookUp(name).finally(() => this.waiting--);
    // Resolvers take REFUSED for a passing fault, and their callers try again and again.
    if (verdict !== "known") return "unknown";
    // By now the file of stand-ins may be that of the guest's next boot.
    const address = this.closed ? undefined : this.standIns.addressOf(name);
    return address ? { address } : "failed";
  }
}
