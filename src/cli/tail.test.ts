import fc from "fast-check";
import { expect, test } from "vitest";
import { Tail } from "./tail.js";

test("a tail is the end of the text, in whole characters, with every other byte counted", () => {
  const size = fc.integer({ min: 1, max: 40 });
  fc.assert(
    fc.property(fc.string({ unit: "binary", maxLength: 60, size: "max" }), size, size, (whole, capacity, step) => {
      const bytes = Buffer.from(whole);
      const tail = new Tail(capacity);
      for (let at = 0; at < bytes.length; at += step) tail.add(bytes.subarray(at, at + step));

      const { text, droppedBytes } = tail.read();
      const kept = Buffer.byteLength(text);
      expect(whole.endsWith(text)).toBe(true);
      expect(kept + droppedBytes).toBe(bytes.length);
      expect(kept).toBeLessThanOrEqual(capacity);
      expect(kept).toBeGreaterThanOrEqual(Math.min(bytes.length, capacity - 3));
    }),
    { seed: 1 },
  );
});
