/**
 * Replaces byte strings in a stream, wherever it is cut. It holds back only what could be the start of one, so other
 * data passes at once. That shows what it looks for, so it is only for values that the guest may know.
 */
export class Scrubber {
  private readonly pairs: [Buffer, Buffer][] = [];
  private held = Buffer.alloc(0);

  constructor(replacements: [find: string, put: string][]) {
    this.add(replacements);
  }

  add(replacements: [find: string, put: string][]): void {
    const known = new Set(["", ...this.pairs.map(([find]) => find.toString())]);
    for (const [find, put] of replacements)
      if (!known.has(find)) this.pairs.push([Buffer.from(find), Buffer.from(put)]);
    // Of two that start at one place, the longer wins.
    this.pairs.sort(([a], [b]) => b.length - a.length);
  }

  push(chunk: Uint8Array): Buffer {
    return this.scrub(Buffer.concat([this.held, chunk]), false);
  }

  /** What was held back. */
  end(): Buffer {
    return this.scrub(this.held, true);
  }

  private scrub(data: Buffer, isLast: boolean): Buffer {
    const out: Buffer[] = [];
    const next = this.pairs.map(([find]) => data.indexOf(find));
    let at = 0;
    let open = isLast ? data.length : this.openFrom(data, at);
    for (;;) {
      const first = Math.min(...next.filter((index) => index >= 0));
      const pair = first < open ? this.pairs[next.indexOf(first)] : undefined;
      if (!pair) break;
      out.push(data.subarray(at, first), pair[1]);
      at = first + pair[0].length;
      if (at > open) open = this.openFrom(data, at);
      for (const [index, [find]] of this.pairs.entries()) {
        const found = next[index] ?? -1;
        if (found >= 0 && found < at) next[index] = data.indexOf(find, at);
      }
    }
    this.held = Buffer.from(data.subarray(open));
    return out.length > 0 ? Buffer.concat([...out, data.subarray(at, open)]) : data.subarray(0, open);
  }

  /** The first place, from `start` on, where the rest of the data is only the beginning of something to find. */
  private openFrom(data: Buffer, start: number): number {
    let open = data.length;
    for (const [find] of this.pairs) {
      const lead = find[0] ?? 0;
      let at = data.indexOf(lead, Math.max(start, data.length - find.length + 1));
      while (at >= 0 && at < open && data.compare(find, 0, data.length - at, at) !== 0) at = data.indexOf(lead, at + 1);
      if (at >= 0) open = Math.min(open, at);
    }
    return open;
  }
}
