import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { type ProgressEvent, throttleProgress } from "./progress.js";

let events: ProgressEvent[];
let reporter: ReturnType<typeof throttleProgress>;
beforeEach(() => {
  vi.useFakeTimers();
  events = [];
  reporter = throttleProgress((event) => events.push(event));
});
afterEach(() => vi.useRealTimers());

test("of a burst of reports, the first goes at once and the last soon after", () => {
  for (let line = 1; line <= 1000; line++) reporter.report(`line ${line}`);
  expect(events).toEqual([{ progress: 1, message: "line 1" }]);
  vi.advanceTimersByTime(1000);
  expect(events.slice(1)).toEqual([{ progress: 2, message: "line 1000" }]);
});

test("a silent call is heard from every ten seconds, with a greater number each time", () => {
  reporter.report("forking", 3, 20);
  vi.advanceTimersByTime(60_000);
  expect(events).toHaveLength(7);
  expect(events[0]).toEqual({ progress: 3, total: 20, message: "forking" });
  for (let at = 1; at < events.length; at++) expect(events[at].progress).toBeGreaterThan(events[at - 1].progress);
});

test("nothing is sent once the call has ended, and no timer is left", () => {
  reporter.report("first");
  reporter.report("held back");
  reporter.stop();
  reporter.report("late");
  expect(vi.getTimerCount()).toBe(0);
  expect(events).toHaveLength(1);
});
