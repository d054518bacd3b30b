import fc from "fast-check";
import { expect, test } from "vitest";
import { bytesEnd, bytesStart, shorten, textEnd, textStart } from "./cut.js";

test("a cut keeps as many whole characters as fit, and no part of another", () => {
  const characters = fc.array(fc.constantFrom("a", "é", "€", "😀"));
  const property = fc.property(characters, fc.nat(20), (all, most) => {
    const text = all.join("");
    const starts = [...all.keys(), all.length].map((count) => all.slice(0, count).join(""));
    const ends = starts.map((start) => text.slice(start.length));
    const fits = (part) => part.length <= most;
    const fitsInBytes = (part) => Buffer.byteLength(part) <= most;
    expect(textStart(text, most)).toBe(starts.findLast(fits));
    expect(textEnd(text, most)).toBe(ends.find(fits));
    expect(String(bytesStart(Buffer.from(text), most))).toBe(starts.findLast(fitsInBytes));
    expect(String(bytesEnd(Buffer.from(text), most))).toBe(ends.find(fitsInBytes));
    expect(shorten(text, most + 1)).toBe(text.length <= most + 1 ? text : `${starts.findLast(fits)}…`);
  });
  fc.assert(property, { seed: 14, numRuns: 2000 });
});
