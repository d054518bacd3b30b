import Anser from "anser";
import fc from "fast-check";
import { expect, test } from "vitest";
import { LogText } from "./log-text.js";

function logOf(...pieces) {
  const log = new LogText();
  for (const piece of pieces) log.write(1, Buffer.from(piece));
  return log;
}
const texts = (log) => log.lines().map(({ text }) => text);

test.each([
  ["a\r\n\r\nb", ["a", "", "b"]],
  ["10%\r50%\r100%\ndone\n", ["100%", "done"]],
  ["10%\r50%\r", ["50%"]],
  ["|\x1b[1G\x1b[0K/\x1b[1G\x1b[0Kadded\n", ["added"]],
  ["\x1b]0;title\x07\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\x1b(B\x1b[?25l\0\tend\n", ["link\tend"]],
  ["\x1b[31mred\x1b[3", ["red"]],
])("%j is shown as a terminal leaves it", (output, shown) => {
  expect(texts(logOf(output))).toEqual(shown);
});

test("the lines are the same wherever the output is cut into pieces", () => {
  const part = fc.constantFrom("a", "é", "😀", "\r", "\n", "\x1b[31m", "\x1b[0m", "\x1b[2K", "\x1b[1G");
  const looks = (log) => log.lines().map(({ coded }) => Anser.ansiToHtml(coded));
  fc.assert(
    fc.property(fc.array(part, { size: "medium" }), (parts) => {
      const bytes = Buffer.from(parts.join(""));
      expect(looks(logOf(...[...bytes].map((byte) => [byte])))).toEqual(looks(logOf(bytes)));
    }),
  );
});

test("a colour lasts across lines until it is reset", () => {
  const lines = logOf("\x1b[31ma\nb\x1b[0m\nc\n").lines();
  expect(lines.slice(1).map(({ coded }) => coded)).toEqual(["\x1b[31mb\x1b[0m", "c"]);
});

test("a long line becomes several, and a flood keeps its end", () => {
  expect(texts(logOf(`${"x".repeat(4094)}\x1b[31m😀`))).toEqual(["x".repeat(4094), "😀"]);
  const flood = logOf("y\n".repeat(500_000), "last\n");
  expect([flood.dropped + flood.lines().length, flood.dropped > 0]).toEqual([500_001, true]);
  expect(flood.lines().at(-1).text).toBe("last");
});
