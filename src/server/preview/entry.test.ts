import { validateHeaderValue } from "node:http";
import fc from "fast-check";
import { expect, test } from "vitest";
import { pathOnLink } from "./entry.js";

test("whatever page is asked for, the way back from signing in stays on the link and fits in a header", () => {
  const origin = "https://token.links.test";
  const piece = fc.oneof(
    fc.constantFrom("/", "\\", "@", ".", ":", "\t", "\r\n", "other.test"),
    fc.string({ unit: "binary" }),
  );
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const path = pathOnLink(pieces.join(""));
      validateHeaderValue("location", path);
      expect(new URL(origin + path).origin).toBe(origin);
      expect(pathOnLink(path)).toBe(path);
    }),
    { seed: 1, numRuns: 300 },
  );
});
