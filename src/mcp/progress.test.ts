import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { CallProgress, type ProgressEvent } from "./progress.js";

let events: ProgressEvent[];
let reporter: CallProgress;
beforeEach(() => {
  vi.useFakeTimers();
  events = [];
  reporter = new CallProgress((event) => events.push(event));
  expect(events.shift()).toEqual({ progress: 0, message: "Started" });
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

test("numbered steps all pass, unless there is a flood of them", () => {
  for (let step = 1; step <= 10_000; step++) reporter.report("step", step, 10_000);
  expect(events.slice(0, 200).map(({ progress }) => progress)).toEqual(Array.from({ length: 200 }, (_, at) => at + 1));
  expect(events.length).toBeLessThan(300);
});

test("the end comes after the last report, and then nothing is sent and no timer is left", () => {
  reporter.report("first");
  reporter.report("held back");
  reporter.end("Finished");
  reporter.report("late");
  expect(vi.getTimerCount()).toBe(0);
  expect(events.map(({ message }) => message)).toEqual(["first", "held back", "Finished"]);
});
