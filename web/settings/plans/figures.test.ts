import { expect, test } from "vitest";
import { marksUpTo } from "./figures.js";

test.each([
  [1, [0, 1]],
  [7, [0, 2, 4, 6, 8]],
  [4000, [0, 1000, 2000, 3000, 4000]],
  [4001, [0, 2000, 4000, 6000]],
  [2_345_678, [0, 1e6, 2e6, 3e6]],
])("an axis for %i has few marks, all round, and reaches it", (most, marks) => {
  expect(marksUpTo(most)).toEqual(marks);
});
