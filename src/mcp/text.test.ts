import fc from "fast-check";
import { expect, test } from "vitest";
import { fitResult } from "./text.js";

test("a result of any size stays under 10 KiB, keeps both ends, and counts what it left out", () => {
  fc.assert(
    fc.property(fc.constantFrom("a", "é", "語", "🌳"), fc.nat(20_000), (character, times) => {
      const text = `code: ${character.repeat(times)} remedy`;
      const fitted = fitResult(text);
      expect(Buffer.byteLength(fitted)).toBeLessThan(10 * 1024);
      expect(fitted).toMatch(/^code: [^\uFFFD]* remedy$/);
      const [note = "", leftOut = 0] = /\n\[(\d+) bytes left out\]\n/.exec(fitted) ?? [];
      expect(Buffer.byteLength(fitted) - note.length + Number(leftOut)).toBe(Buffer.byteLength(text));
    }),
    { seed: 7 },
  );
});
