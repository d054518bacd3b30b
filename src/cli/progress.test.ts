import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Progress } from "./progress.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

async function shown(ms: number, { enabled = true, label = "Cloning" } = {}) {
  const writes: string[] = [];
  const progress = new Progress({ columns: 30, write: (text) => writes.push(text) }, enabled);
  await progress.during(label, () => vi.advanceTimersByTimeAsync(ms));
  await vi.advanceTimersByTimeAsync(1000);
  return writes;
}

test("long work shows its name and its time, and leaves an empty line", async () => {
  const writes = await shown(3000);
  expect(writes.at(-2)).toContain("Cloning (3 s)");
  expect(writes.at(-1)).toBe("\r\x1b[K");
});

test("quick work shows nothing, and neither does any work without a terminal", async () => {
  expect(await shown(200)).toEqual([]);
  expect(await shown(3000, { enabled: false })).toEqual([]);
});

test("a label from a guest stays on its one line", async () => {
  const [first] = await shown(500, { label: `\x1b[2J\n${"x".repeat(100)}` });
  expect(first.replace("\r\x1b[K", "")).toMatch(/^\P{Cc}{29}$/u);
});
