import { afterEach, expect, test, vi } from "vitest";
import { Throttle } from "./throttle.js";

afterEach(() => vi.useRealTimers());

test("an address that has had its share waits out its window, under either spelling", () => {
  vi.useFakeTimers();
  const throttle = new Throttle("tries", 1, 1000);
  throttle.count("192.0.2.1");
  vi.advanceTimersByTime(999);
  expect(() => throttle.count("::ffff:192.0.2.1")).toThrow("more than 1 tries");
  expect(() => throttle.count("192.0.2.2")).not.toThrow();
  vi.advanceTimersByTime(1);
  expect(() => throttle.count("192.0.2.1")).not.toThrow();
  expect(() => throttle.count("192.0.2.2")).toThrow("more than 1 tries");
});
