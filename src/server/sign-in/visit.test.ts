import fc from "fast-check";
import { expect, test } from "vitest";
import { ownPath } from "./visit.js";

test("whatever `next` holds, a browser stays on the server's origin", () => {
  const origin = "https://coppice.example";
  const piece = fc.constantFrom("/", "/", "\\", "\t", "\n", " ", ".", "..", "@", "%2f", "?", "https:", "other.example");
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
      expect(new URL(ownPath(pieces.join("")) ?? "/", origin).origin).toBe(origin);
    }),
    { seed: 1, numRuns: 3000 },
  );
  expect(ownPath("/workspaces/app?tab=jobs")).toBe("/workspaces/app?tab=jobs");
});
