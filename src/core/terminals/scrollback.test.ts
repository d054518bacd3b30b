import fc from "fast-check";
import { expect, test } from "vitest";
import { Scrollback } from "./scrollback.js";

test("however output is cut, the scrollback is its end, bounded, from the start of a line", () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 2000 }), fc.integer({ min: 1, max: 3000 }), (lines, step) => {
      const output = Buffer.from(Array.from({ length: lines }, (_, line) => `é${line}\n`).join(""));
      const scrollback = new Scrollback(1024);
      for (let at = 0; at < output.length; at += step) scrollback.push(output.subarray(at, at + step));
      const kept = scrollback.replay();
      expect(kept.equals(output.subarray(-kept.length))).toBe(true);
      expect(kept.length).toBeLessThanOrEqual(1024);
      expect(kept.length).toBeGreaterThanOrEqual(Math.min(output.length, 500));
      expect(String(kept)).toMatch(/^é/);
    }),
    { seed: 7, numRuns: 30 },
  );
});

test("a full-screen program's modes outlast the output that set them", () => {
  const scrollback = new Scrollback(64);
  scrollback.push(Buffer.from(`\x1b[?1049;9999h\x1b[?25h\x1b[?25l${"\x1b[Hframe".repeat(100)}`));
  expect(String(scrollback.replay()).split("\x1b[Hframe")[0]).toBe("\x1b[?1049h\x1b[?25l");
});
