import fc from "fast-check";
import { expect, test } from "vitest";
import { Scrubber } from "./scrubber.js";

test("however a stream is cut, the result is that of replacing in the whole", () => {
  const text = (minLength, maxLength) => fc.string({ unit: fc.constantFrom("a", "b", "c"), minLength, maxLength });
  const property = fc.property(
    fc.uniqueArray(text(1, 4), { minLength: 1, maxLength: 3 }),
    fc.array(text(0, 6)),
    (finds, chunks) => {
      const scrubber = new Scrubber(finds.map((find) => [find, `<${find.toUpperCase()}>`]));
      const streamed = Buffer.concat([...chunks.map((chunk) => scrubber.push(Buffer.from(chunk))), scrubber.end()]);
      const any = new RegExp(finds.toSorted((a, b) => b.length - a.length).join("|"), "g");
      expect(String(streamed)).toBe(chunks.join("").replace(any, (find) => `<${find.toUpperCase()}>`));
    },
  );
  fc.assert(property, { seed: 5, numRuns: 5000 });
});

test("what cannot be the start of a secret passes at once", () => {
  const scrubber = new Scrubber([["secret", "*"]]);
  expect(["data: 1\n\n", "a sec", "ond\n"].map((chunk) => String(scrubber.push(Buffer.from(chunk))))).toEqual([
    "data: 1\n\n",
    "a ",
    "second\n",
  ]);
});
