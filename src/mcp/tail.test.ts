import fc from "fast-check";
import { expect, test } from "vitest";
import { Tail } from "./tail.js";

const runs = { seed: 7, numRuns: 200 };

function tailOf(bytes, pieceSize = 1000) {
  const tail = new Tail();
  for (let at = 0; at < bytes.length; at += pieceSize) tail.push(bytes.subarray(at, at + pieceSize));
  return tail;
}

test("text keeps its last 4,000 bytes from a character's start, however it arrived, and the rest is counted", () => {
  const unit = fc.string({ unit: "binary", minLength: 1, maxLength: 20 });
  fc.assert(
    fc.property(unit, fc.nat(600), fc.integer({ min: 7, max: 9000 }), (unit, times, pieceSize) => {
      const bytes = Buffer.from(unit.repeat(times));
      const { text, dropped } = tailOf(bytes, pieceSize).read();
      expect(Buffer.from(text).equals(bytes.subarray(dropped))).toBe(true);
      expect(bytes.length - dropped).toBeLessThanOrEqual(4000);
      expect(bytes.length - dropped).toBeGreaterThanOrEqual(Math.min(bytes.length, 3997));
    }),
    runs,
  );
});

test("bytes that are not text never swell past the limit, and the count stays true", () => {
  fc.assert(
    fc.property(fc.uint8Array({ minLength: 1, maxLength: 30 }), fc.nat(9000), (pattern, length) => {
      const bytes = Buffer.alloc(length, pattern);
      const { text, dropped } = tailOf(bytes).read();
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(4000);
      expect(text).toBe(bytes.subarray(dropped).toString());
      expect(bytes.length - dropped).toBeGreaterThanOrEqual(Math.min(length, 1300));
    }),
    runs,
  );
});

test("the latest line of a redrawn progress bar is its last state", () => {
  expect(tailOf(Buffer.from("Cloning\nReceiving 10%\rReceiving 55%\r\n\n")).latestLine()).toBe("Receiving 55%");
  expect(tailOf(Buffer.from("\n \n")).latestLine()).toBeUndefined();
});
