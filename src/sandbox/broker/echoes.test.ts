import fc from "fast-check";
import { expect, test } from "vitest";
import { Echoes } from "./echoes.js";

/** What a guest is given after each chunk, and at the end. */
function piecesOf(values, chunks) {
  const echoes = new Echoes(() => {});
  for (const value of values) echoes.addValue(value, `<${value.length}>`);
  const stream = echoes.fromStream();
  return [...chunks.map((chunk) => stream.push(Buffer.from(chunk))), stream.end()].map(String);
}

test("what waits is the same for any value, however much of it a guess has right", () => {
  const key = fc.stringMatching(/^[\w+/=.-]{16,60}$/);
  const property = fc.property(
    key,
    key,
    fc.nat(15),
    fc.constantFrom("", "data: ", "x".repeat(5000)),
    (a, b, n, lead) => {
      const chunks = [lead + a.slice(0, n), " ", b.slice(0, n), "\n"];
      expect(piecesOf([a], chunks)).toEqual(piecesOf([b], chunks));
    },
  );
  fc.assert(property, { seed: 7, numRuns: 300 });
});

test("however an answer is cut, each value in it is replaced", () => {
  const word = (length, ...units) =>
    fc.string({ unit: fc.constantFrom(...units), minLength: length, maxLength: length });
  const value = (length) =>
    fc.oneof(
      word(length, "a", "b"),
      word(length - 2, "a", " ", "\n").map((text) => `b${text}b`),
    );
  const cases = fc.tuple(value(8), value(20)).chain((values) => {
    const part = fc.constantFrom(...values, values[1].slice(0, 9), "a", " ", "\n", "b".repeat(4090));
    return fc.tuple(fc.constant(values), fc.array(part), fc.array(fc.nat(4200)));
  });
  const property = fc.property(cases, ([values, parts, cuts]) => {
    const text = parts.join("");
    const ends = [...cuts.map((cut) => cut % (text.length + 1)).sort((a, b) => a - b), text.length];
    const chunks = ends.map((end, index) => text.slice(ends[index - 1] ?? 0, end));
    const expected = text.replace(new RegExp(values.toReversed().join("|"), "g"), ({ length }) => `<${length}>`);
    expect(piecesOf(values, chunks).join("")).toBe(expected);
  });
  fc.assert(property, { seed: 8, numRuns: 500 });
});

test("events, lines and JSON pass at once, and of a long word only the end waits", () => {
  const chunks = ["data: sk-\n\n", '{"text":"sk"}', "one\r", "two "];
  expect(piecesOf(["sk-0123456789"], chunks)).toEqual([...chunks, ""]);
  expect(piecesOf(["sk-0123456789"], ["x".repeat(10_000)]).map(({ length }) => length)).toEqual([5904, 4096]);
  expect(piecesOf(["a pass phrase"], ["data: a pass\n\n"])).toEqual(["data: a pass\n\n", ""]);
});
