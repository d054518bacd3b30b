import { expect, test } from "vitest";
import { describeEvent } from "./wording.js";

test.each([
  ["stopped", { cause: "lost" }, /its node was lost/],
  ["recovered", { node: "n1", snapshot_id: "snap_1" }, /from the snapshot snap_1, without what it wrote on n1/],
  ["recovered", { node: "n1", snapshot_id: null }, /none of its own files/],
  ["salvaged", { node: "n1", fork_id: "ws_2", fork_name: "app-recovered" }, /n1 returned.*fork app-recovered/],
])("the loss of a node is told in words: %s %j", (kind, data, words) => {
  expect(describeEvent({ kind, data })).toMatch(words);
});
