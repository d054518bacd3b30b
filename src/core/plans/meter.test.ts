import fc from "fast-check";
import { expect, test } from "vitest";
import { dayMs, tally } from "./meter.js";

const sum = (numbers) => [...numbers].reduce((total, each) => total + each, 0);

test("a lease is split at midnight, and one that is held counts until now", () => {
  const leases = [
    { workspace_id: "a", started_at_ms: 9 * dayMs, ended_at_ms: 10 * dayMs + 5 },
    { workspace_id: "b", started_at_ms: 11 * dayMs - 7, ended_at_ms: null },
  ];
  const { days, workspaces } = tally(leases, 10 * dayMs, 12 * dayMs + 3);
  expect(days).toEqual([12, dayMs, 3]);
  expect(Object.fromEntries(workspaces)).toEqual({ a: 5, b: dayMs + 10 });
});

test("days and workspaces each add up to the time that leases ran in the period", () => {
  const time = fc.nat(6 * dayMs);
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.constantFrom("a", "b"), time, time)), time, (stretches, length) => {
      const [since, now] = [2 * dayMs, 2 * dayMs + length];
      const leases = stretches.map(([id, from, ms]) => ({
        workspace_id: id,
        started_at_ms: from,
        ended_at_ms: from + ms,
      }));
      const ran = sum(
        leases.map((each) => Math.max(0, Math.min(each.ended_at_ms, now) - Math.max(each.started_at_ms, since))),
      );
      const { days, workspaces } = tally(leases, since, now);
      expect([sum(days), sum(workspaces.values())]).toEqual([ran, ran]);
    }),
    { seed: 7 },
  );
});
