import { setTimeout as sleep } from "node:timers/promises";
import { type Refusal, refusal } from "../../contract/errors.js";
import type { Log } from "../../core/log.js";
import type { Calls } from "../agent/agent.js";
import type { Greeting, Notices } from "../agent/protocol.js";
import { Channel, ChannelClosed } from "../channel/channel.js";
import { type Credentials, dial } from "../channel/tls.js";

export type Line = Channel<Calls>;
export type Hello = Awaited<ReturnType<Calls["hello"]>>;
export type Beat = ReturnType<Calls["beat"]>;

/** What a node's connection needs of the lead, and tells it. */
export interface Lead {
  credentials: Credentials;
  log: Log;
  leaseMs: number;
  /** How much of a lease it may grant now: one counts from when the database last confirmed that it leads. */
  leaseLeftMs(): number;
  greeting(node: Node): Greeting;
  noticesFrom(node: Node, line: Line): Notices;
  greeted(node: Node, hello: Hello): void;
  beaten(node: Node, beat: Beat, sentAt: number): void;
  lost(node: Node): void;
}

/** A node with less free disk than this is given no guests. */
export const floorOf = (totalBytes: number) => Math.min(2 ** 30, totalBytes / 20);
export const beatMsOf = (leaseMs: number) => Math.min(1000, leaseMs / 8);

const redialMs = 250;
/** For its guests to end, once its lease has lapsed. */
const stoppingMs = 2000;

/** The lead's side of one node: it keeps a connection to the agent, and renews the node's lease over that. */
export class Node {
  /** Of its agent, as `HOST:PORT`. */
  address: string | undefined;
  hello: Hello | undefined;
  space: Beat["space"] | undefined;
  fetchedBytes = 0;
  seenAtMs: number | null = null;
  /** Why it cannot be reached. */
  trouble: string | undefined;
  isLost = false;
  /** Its agent was told to end, and waits until its workspaces are sealed and sent. */
  isEnding = false;
  /** The layers that it has, the least recently used first. */
  readonly cache = new Set<string>();
  private current: Line | undefined;
  private next = waiting();
  private lapse: NodeJS.Timeout | undefined;
  /** Until when it may believe that it has a lease. An earlier lead may have renewed that a moment ago. */
  private leasedUntil: number;
  /** The node's clock less this one's, or less than that. So a beat that is held up on its way grants no more. */
  private clockOffsetMs = 0;
  private isClosed = false;

  constructor(
    readonly name: string,
    private readonly lead: Lead,
  ) {
    this.leasedUntil = performance.now() + lead.leaseMs;
    this.awaitLapse();
    void this.stayConnected();
  }

  get isReachable(): boolean {
    return this.current !== undefined;
  }

  get isFull(): boolean {
    return this.space !== undefined && this.space.freeBytes < floorOf(this.space.totalBytes);
  }

  get takesGuests(): boolean {
    return this.isReachable && !this.isFull && !this.isEnding;
  }

  /** Waits while the node is unreachable. Callers go on in the order in which they came. @throws once it is lost. */
  line(): Promise<Line> {
    return this.next.promise;
  }

  call<Name extends keyof Calls>(name: Name, ...args: Parameters<Calls[Name]>) {
    return this.line().then((line) => line.call(name, ...args));
  }

  /** For a call that is harmless to repeat: it is made again over each new connection. */
  async insist<Name extends keyof Calls>(
    name: Name,
    ...args: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    for (;;) {
      const line = await this.line();
      try {
        return await line.call(name, ...args);
      } catch (error) {
        if (!(error instanceof ChannelClosed)) throw error;
        await this.moveOnFrom(line);
      }
    }
  }

  /** Resolves once `line()` no longer gives this broken one. */
  async moveOnFrom(line: Line): Promise<void> {
    await line.closed;
    this.drop(line);
  }

  whyLost(): Refusal {
    return refusal("workspace_unavailable", {
      detail: `The node ${this.name} is lost.`,
      remedy: "Try again: the workspace then comes back on another node. `coppice status` says from which snapshot.",
    });
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.lapse);
    this.current?.close();
  }

  private async stayConnected(): Promise<void> {
    while (!this.isClosed) {
      if (this.address) await this.converse(this.address).catch((error) => this.note(error));
      await sleep(this.address ? redialMs : 50, undefined, { ref: false });
    }
  }

  private async converse(address: string): Promise<void> {
    const { lead } = this;
    const beatMs = beatMsOf(lead.leaseMs);
    const line: Line = new Channel(await dial(address, lead.credentials, Math.min(lead.leaseMs / 4, 5000)));
    line.serve(lead.noticesFrom(this, line));
    const isOver = () => this.isClosed || performance.now() - line.heardAt > lead.leaseMs / 2;
    const watch = setInterval(() => isOver() && line.close(), beatMs);
    try {
      const hello = await line.call("hello", lead.greeting(this));
      this.clockOffsetMs = hello.clockMs - performance.now();
      // Before any boot, which needs the lease.
      const first = this.beat(line);
      this.welcome(line, hello);
      await first;
      for (;;) await sleep(beatMs).then(() => this.beat(line));
    } finally {
      clearInterval(watch);
      line.close();
      this.drop(line);
    }
  }

  private welcome(line: Line, hello: Hello): void {
    clearTimeout(this.lapse);
    if (this.isLost) this.next = waiting();
    Object.assign(this, { hello, space: hello.space, trouble: undefined, isLost: false, isEnding: false });
    this.current = line;
    this.next.resolve(line);
    void this.moveOnFrom(line);
    this.lead.greeted(this, hello);
  }

  private async beat(line: Line): Promise<void> {
    const [sentAt, leaseMs] = [performance.now(), this.lead.leaseLeftMs()];
    this.leasedUntil = Math.max(this.leasedUntil, sentAt + leaseMs);
    const beat = await line.call("beat", sentAt + leaseMs + this.clockOffsetMs, this.lead.greeting(this).keep);
    this.clockOffsetMs = beat.clockMs - performance.now();
    const { space, fetchedBytes, isEnding } = beat;
    Object.assign(this, { space, fetchedBytes, isEnding, seenAtMs: Date.now() });
    this.lead.beaten(this, beat, sentAt);
  }

  private drop(line: Line): void {
    if (this.current !== line) return;
    this.current = undefined;
    this.next = waiting();
    this.awaitLapse();
  }

  private awaitLapse(): void {
    if (this.isClosed) return;
    const giveUp = () => {
      this.isLost = true;
      this.lead.log.error({ node: this.name, trouble: this.trouble }, "a node is lost");
      this.lead.lost(this);
      this.next.reject(this.whyLost());
    };
    this.lapse = setTimeout(giveUp, Math.max(this.leasedUntil - performance.now(), 0) + stoppingMs);
  }

  private note({ message, code }: NodeJS.ErrnoException): void {
    const trouble = message || code;
    if (!this.trouble && !this.isClosed) this.lead.log.error({ node: this.name, trouble }, "a node does not answer");
    this.trouble = trouble;
  }
}

function waiting() {
  let settle = { resolve: (_: Line) => {}, reject: (_: Error) => {} };
  const promise = new Promise<Line>((resolve, reject) => {
    settle = { resolve, reject };
  });
  promise.catch(() => {});
  return { promise, ...settle };
}
