import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExact, stringifyExact } from "./exact-json.js";

test("any whole number keeps its digits, wherever it stands, and all around it is unchanged", () => {
  const whole = fc.bigInt({ min: -(10n ** 30n), max: 10n ** 30n });
  fc.assert(
    fc.property(whole, fc.json(), (number, other) => {
      const json = `{"a":[${number},${other}],"__proto__":${number},"text":":${number}"}`;
      expect(stringifyExact(parseExact(json))).toBe(json);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a number that a double holds stays a number", () => {
  expect(parseExact("[9007199254740991, 0.30000000000000004, 1e-300]")).toEqual([2 ** 53 - 1, 0.1 + 0.2, 1e-300]);
});
