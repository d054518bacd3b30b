import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { duration, shellWords } from "../contract/wording.js";
import { jsonLine, printable, table } from "./text.js";

const pieces = [
  "\x1b[2J",
  "\x1b]0;title\x07",
  "\x9b1m",
  "\r",
  "\n",
  "\x7f",
  "\u202e",
  "'",
  '"',
  "\\",
  "$(id)",
  " ",
  "*",
];
const hostile = fc.string({
  unit: fc.oneof(fc.constantFrom(...pieces), fc.string({ unit: "grapheme", maxLength: 2 })),
});
const controls = /[\p{Cc}\p{Bidi_Control}]/u;
const seeded = { seed: 1 };

test("no cell can move the cursor or add a row to a table", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(hostile, hostile), { minLength: 1 }), (rows) => {
      const lines = table(rows).split("\n");
      expect(lines).toHaveLength(rows.length);
      expect(lines.join("")).not.toMatch(controls);
    }),
    seeded,
  );
});

test("a message keeps its lines, and loses its escapes", () => {
  expect(printable("\x1b[31mfatal:\x1b[0m no\n\tmore\rover")).toBe("fatal: no\n\tmore\\rover");
  fc.assert(
    fc.property(hostile, (text) => !controls.test(printable(text).replace(/[\n\t]/g, ""))),
    seeded,
  );
});

test("JSON is safe on a terminal, and reads back unchanged", () => {
  fc.assert(
    fc.property(hostile, (text) => {
      expect(jsonLine({ text })).not.toMatch(controls);
      expect(JSON.parse(jsonLine({ text }))).toEqual({ text });
    }),
    seeded,
  );
});

test("a shell reads quoted words back as they were", () => {
  const words = fc.sample(hostile, { ...seeded, numRuns: 200 }).filter((word) => !word.includes("\0"));
  const echoed = execFileSync("sh", ["-c", `printf '%s\\0' ${shellWords(words)}`], { encoding: "utf8" });
  expect(echoed.split("\0").slice(0, -1)).toEqual(words);
});

test("a time is given in the unit that suits it", () => {
  const times = [12, 1500, 59_999, 600_000, 3 * 3_600_000, 72 * 3_600_000];
  expect(times.map(duration)).toEqual(["12 ms", "1.5 s", "1 min", "10 min", "3 h", "3 days"]);
});
