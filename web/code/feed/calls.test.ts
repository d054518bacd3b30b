import { expect, test } from "vitest";
import { afterBreak, callsKept, withEvent } from "./calls.js";

const at = (ms, call_id, progress, more = {}) => ({
  ...{ call_id, tool: "run_command", by: "terminal", progress, message: `step ${progress}` },
  ...{ timestamp: new Date(ms).toISOString(), ...more },
});

test("a call is one row, which has a duration only if its start was seen", () => {
  const ended = { ended: "failed" };
  const events = [at(0, "a", 0), at(5, "late", 3), at(10, "a", 1), at(30, "a", 2, ended), at(40, "late", 4, ended)];
  expect(events.reduce(withEvent, [])).toMatchObject([
    { call_id: "late", state: "failed", tookMs: undefined },
    { call_id: "a", state: "failed", tookMs: 30, step: { message: "step 1" } },
  ]);
});

test("the newest calls are kept, and a break leaves each unknown until it is heard of", () => {
  const calls = Array.from({ length: 500 }, (_, id) => at(id, `${id}`, 0)).reduce(withEvent, []);
  expect(calls).toHaveLength(callsKept);
  expect(withEvent(afterBreak(calls), at(600, "498", 1)).slice(0, 2)).toMatchObject([
    { call_id: "499", state: "unknown" },
    { call_id: "498", state: "running" },
  ]);
});
