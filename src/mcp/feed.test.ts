import { expect, test } from "vitest";
import { Feed, feedLength } from "./feed.js";

test("a reader that falls behind gets the newest events in order, and those that may not be dropped", async () => {
  const feed = new Feed((event) => event !== 3);
  for (let event = 0; event < 10_000; event++) feed.push(event);
  feed.end();
  const read = [];
  for await (const event of feed) read.push(event);
  expect(read).toEqual([3, ...Array.from({ length: feedLength - 1 }, (_, at) => 10_000 - feedLength + 1 + at)]);
});
