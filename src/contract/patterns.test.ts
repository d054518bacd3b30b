import fc from "fast-check";
import { expect, test } from "vitest";
import { matches } from "./patterns.js";

test("a pattern matches what the same regular expression does", () => {
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 8 });
  const property = fc.property(text("ab*?"), text("ab"), (pattern, name) => {
    expect(matches(pattern, name)).toBe(
      new RegExp(`^${pattern.replaceAll("?", ".").replaceAll("*", ".*")}$`).test(name),
    );
  });
  fc.assert(property, { seed: 4, numRuns: 5000 });
});

test("a pattern that would keep a regular expression busy for years is answered", () => {
  expect(matches(`${"*a".repeat(40)}b`, "a".repeat(64))).toBe(false);
});
