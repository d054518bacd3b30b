import { isIP } from "node:net";
import { isLoopbackName } from "./addresses.js";
import { Refusal } from "./refusal.js";

export type Resolve = (name: string) => Promise<string[]>;

/** A look-up holds one of the four threads that also do the server's file work, and cannot be cancelled. */
const AT_ONCE = 2;
const REMEMBERED_NAMES = 4096;
const FAILURE_MS = 1000;

interface Question {
  guestId: string;
  name: string;
  signal: AbortSignal;
  answer(addresses: string[]): void;
}

/** Resolves names for guests, which take turns: each has one look-up under way at most. */
export class Lookups {
  private readonly known = new Map<string, { addresses: string[]; until: number }>();
  /** In the order of their turns. */
  private readonly waiting = new Map<string, Question[]>();
  private readonly busy = new Set<string>();

  constructor(
    private readonly resolve: Resolve,
    private readonly limits: { lookupsPerGuest: number; rememberMs: number },
  ) {}

  /** No addresses means that the resolver was asked and had none. Not getting to ask is an error. */
  async addressesOf(guestId: string, name: string, signal: AbortSignal): Promise<string[]> {
    if (isIP(name)) return [name];
    if (isLoopbackName(name)) return ["127.0.0.1", "::1"];
    const remembered = this.recall(name);
    if (remembered) return remembered;
    const queue = (this.waiting.get(guestId) ?? []).filter((question) => !question.signal.aborted);
    if (queue.length >= this.limits.lookupsPerGuest) {
      throw new Refusal(503, `${name} was not looked up: this workspace waits for ${queue.length} names. Try again.`);
    }
    // A question whose connection has closed is dropped unanswered, since nobody is left to tell.
    return new Promise((answer) => {
      this.waiting.set(guestId, [...queue, { guestId, name, signal, answer }]);
      this.advance();
    });
  }

  private recall(name: string): string[] | undefined {
    const entry = this.known.get(name);
    return entry && entry.until > performance.now() ? entry.addresses : undefined;
  }

  private advance(): void {
    for (const [guestId, queue] of this.waiting) {
      if (this.busy.size >= AT_ONCE) return;
      if (this.busy.has(guestId)) continue;
      const [next, ...rest] = queue.filter((question) => !question.signal.aborted);
      if (next) {
        this.waiting.set(guestId, rest);
        void this.ask(next);
      } else this.waiting.delete(guestId);
    }
  }

  private async ask({ guestId, name, answer }: Question): Promise<void> {
    this.busy.add(guestId);
    const addresses = await (this.recall(name) ?? this.lookUp(name));
    answer(addresses);
    this.busy.delete(guestId);
    const queue = this.waiting.get(guestId) ?? [];
    this.waiting.delete(guestId);
    this.waiting.set(guestId, queue);
    this.advance();
  }

  private async lookUp(name: string): Promise<string[]> {
    const started = performance.now();
    const addresses = await this.resolve(name).catch(() => []);
    // A quick failure is soon forgotten, so that a retry gets a new answer. A slow one is not paid for again and again.
    const failureMs = FAILURE_MS + 5 * (performance.now() - started);
    const lifetime = Math.min(this.limits.rememberMs, addresses.length > 0 ? Infinity : failureMs);
    if (this.known.size >= REMEMBERED_NAMES) this.known.clear();
    this.known.set(name, { addresses, until: performance.now() + lifetime });
    return addresses;
  }
}
