import fc from "fast-check";
import { expect, test } from "vitest";
import { forkTree } from "./fork-tree.js";

const fork = (id, parent_id) => ({ id, name: id, state: "paused", parent_id });

test("each fork is drawn below its parent", () => {
  const forks = [fork("a", "root"), fork("b", "root"), fork("a1", "a"), fork("a1x", "a1"), fork("a2", "a")];
  expect(forkTree("root", forks, 1000)).toEqual([
    "  a: paused",
    "    a1: paused",
    "      a1x: paused",
    "    a2: paused",
    "  b: paused",
  ]);
});

test("a tree of any shape stays within its room, and every fork is either drawn or counted", () => {
  fc.assert(
    fc.property(fc.array(fc.nat(), { maxLength: 900, size: "max" }), fc.nat(900), (picks, reach) => {
      const forks = picks.map((pick, at) => {
        const parent = at - 1 - (pick % (reach + 1));
        return fork(`f${at}`, parent < 0 ? "root" : `f${parent}`);
      });
      const lines = forkTree("root", forks, 3000);
      const drawn = lines.filter((line) => line.startsWith("  "));
      expect(drawn.join("\n").length).toBeLessThanOrEqual(3000);
      expect(drawn.length + Number(/^Left out: (\d+)/.exec(lines.at(-1) ?? "")?.[1] ?? 0)).toBe(forks.length);
    }),
    { seed: 7, numRuns: 50 },
  );
});
