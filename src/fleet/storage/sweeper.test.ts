import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Sweeper } from "./sweeper.js";

test("however sendings and sweeps interleave, every blob that has a row is in the bucket", async () => {
  const digests = fc.array(fc.constantFrom("a", "b"), { minLength: 1, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), digests, async (scheduler, wanted) => {
      // Both are there from layers that have gone, and old enough to be deleted.
      const [objects, rows] = [new Set(["a", "b"]), []];
      const pause = () => scheduler.schedule(Promise.resolve());
      /** It takes effect at some instant between the call and the answer. */
      const slowly = async (effect) => {
        await pause();
        const result = effect();
        await pause();
        return result;
      };
      const query = { select: () => query, distinct: () => query, execute: () => slowly(() => [...rows]) };
      const bucket = {
        list: () => slowly(() => [...objects].map((name) => ({ name, modifiedMs: 0 }))),
        remove: (key) => slowly(() => objects.delete(key.split("/")[1])),
      };
      const sweeper = new Sweeper({ selectFrom: () => query }, bucket, "folder", 0);
      const send = (digest) =>
        sweeper.guard(
          () => slowly(() => objects.add(digest) && { digest }),
          (blob) => slowly(() => rows.push(blob)),
        );
      const sweep = () => sweeper.sweep();
      await scheduler.waitFor(
        Promise.all([pause().then(sweep), ...wanted.map((one) => pause().then(() => send(one)))]),
      );
      expect(rows.length).toBe(wanted.length);
      expect(rows.filter(({ digest }) => !objects.has(digest))).toEqual([]);
    }),
    { seed: 10, numRuns: 500 },
  );
});

test("the grace counts from when a blob was found with no row, however old it is", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const [objects, rows] = [new Set(["old"]), [{ digest: "old" }]];
  const query = { select: () => query, distinct: () => query, execute: async () => rows };
  const bucket = {
    list: async () => [...objects].map((name) => ({ name, modifiedMs: 0 })),
    remove: async (key) => objects.delete(key.split("/")[1]),
  };
  const sweeper = new Sweeper({ selectFrom: () => query }, bucket, "folder", 1000);
  const leftAfter = (ms) => vi.advanceTimersByTimeAsync(ms).then(() => sweeper.sweep().then(() => objects.size));
  expect(await leftAfter(5000)).toBe(1);
  rows.pop();
  expect([await leftAfter(5000), await leftAfter(999), await leftAfter(1)]).toEqual([1, 1, 0]);
});
