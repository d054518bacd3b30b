import { expect, onTestFinished, test, vi } from "vitest";
import { whenExpired } from "./expiry.js";

const dayMs = 86_400_000;

test("what is watched ends once, at its latest expiry, though that is further off than one timer reaches", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const listeners = new Set();
  const onChange = (changed) => {
    listeners.add(changed);
    return () => listeners.delete(changed);
  };
  const end = vi.fn();
  let until = Date.now() + dayMs;
  whenExpired({ expiresAtMs: async () => until, onChange }, end);
  until += 59 * dayMs;
  for (const changed of listeners) changed();
  await vi.advanceTimersByTimeAsync(60 * dayMs - 1);
  expect(end).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect([end.mock.calls.length, listeners.size, vi.getTimerCount()]).toEqual([1, 0, 0]);
});
