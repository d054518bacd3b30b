import { randomInt, timingSafeEqual } from "node:crypto";

// A server may send a workspace's own text back to it. If that text were held up, or searched more slowly, for being
// like a value, the workspace could guess the value one character at a time. So both the waiting and the search here
// go by things that are the same for every guess short of the whole.

/** What values are written in: the characters of the usual keys, those of one line, and all. Narrowest first. */
const ALPHABETS = [/^[^\0- "'(),;<>[\]{}\x7f-\xff]*$/, /^[^\r\n]*$/, /^/].map((pattern) => ({
  pattern,
  has: Array.from({ length: 256 }, (_, byte) => pattern.test(String.fromCharCode(byte))),
}));
/** The most that waits is a multiple of this, so that it does not show a value's length. */
const HOLD_STEP = 4096;
const MAX_WINDOW = 16;
const SLOT_SHIFT = 18;

interface Pair {
  find: Buffer;
  put: Buffer;
}

/** Replaces byte strings, in a time and in pieces that do not depend on how much of one the data holds. */
export class EvenScrubber {
  /** By the slot of the hash of their last `window` bytes. A key's first bytes are often well known. */
  private readonly pairs = new Map<number, Pair[]>();
  private readonly slots = new Uint8Array(2 ** (32 - SLOT_SHIFT));
  /** Odd, and unknown to a guest, so that it cannot tell which data lands in a slot that is taken. */
  private readonly base = (randomInt(2 ** 31) * 2 + 1) | 0;
  private readonly window: number;
  private readonly alphabet: boolean[];
  private readonly mostHeld: number;

  constructor(replacements: [find: string, put: string][]) {
    const pairs = replacements
      .filter(([find]) => find !== "")
      .map(([find, put]) => ({ find: Buffer.from(find), put: Buffer.from(put) }));
    const lengths = pairs.map(({ find }) => find.length);
    this.window = Math.min(MAX_WINDOW, ...lengths);
    this.mostHeld = Math.ceil(Math.max(0, ...lengths) / HOLD_STEP) * HOLD_STEP;
    const fits = (pattern: RegExp) => pairs.every(({ find }) => pattern.test(find.toString("latin1")));
    this.alphabet = ALPHABETS.find(({ pattern }) => fits(pattern))?.has ?? [];
    for (const pair of pairs) {
      const hash = pair.find.subarray(-this.window).reduce((hash, byte) => Math.imul(hash + byte, this.base), 0);
      const slot = hash >>> SLOT_SHIFT;
      this.slots[slot] = 1;
      this.pairs.set(slot, [...(this.pairs.get(slot) ?? []), pair]);
    }
  }

  /** For data that nothing follows. */
  whole(data: Buffer): Buffer {
    return this.replace(data, data.length).ready;
  }

  /** For data that more may follow. Its last word is `held`, whatever that is: give it again, before what comes next. */
  start(data: Buffer): { ready: Buffer; held: Buffer } {
    const earliest = Math.max(data.length - this.mostHeld, 0);
    let open = data.length;
    while (open > earliest && this.alphabet[data[open - 1] as number]) open--;
    return this.replace(data, open);
  }

  /** Replaces what starts before `open`. Of two that start at one place, the longer wins. */
  private replace(data: Buffer, open: number): { ready: Buffer; held: Buffer } {
    const found = open > 0 ? this.search(data) : [];
    const out: Buffer[] = [];
    let at = 0;
    for (const { start, find, put } of found.sort((a, b) => a.start - b.start || b.find.length - a.find.length)) {
      if (start < at || start >= open) continue;
      out.push(data.subarray(at, start), put);
      at = start + find.length;
    }
    const rest = data.subarray(at, open);
    return { ready: out.length > 0 ? Buffer.concat([...out, rest]) : rest, held: data.subarray(Math.max(at, open)) };
  }

  /** Rabin and Karp's search, which does the same work for each byte. `indexOf` skips ahead by what it looks for. */
  private search(data: Buffer): (Pair & { start: number })[] {
    const { base, window, slots } = this;
    let weight = 1;
    for (let count = 0; count < window; count++) weight = Math.imul(weight, base);
    const found: (Pair & { start: number })[] = [];
    let hash = 0;
    for (let at = 0; at < data.length; at++) {
      const leaving = at < window ? 0 : Math.imul(data[at - window] as number, weight);
      hash = Math.imul(hash + (data[at] as number) - leaving, base);
      if (slots[hash >>> SLOT_SHIFT] === 0) continue;
      for (const pair of this.pairs.get(hash >>> SLOT_SHIFT) ?? []) {
        const start = at + 1 - pair.find.length;
        if (start >= 0 && timingSafeEqual(data.subarray(start, at + 1), pair.find)) found.push({ ...pair, start });
      }
    }
    return found;
  }
}
