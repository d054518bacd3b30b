import dotenv from "dotenv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseEnvFile } from "./env-file.js";

const read = (text) => Object.fromEntries(parseEnvFile(text).map(({ name, value }) => [name, value]));

test.each([
  ["A=plain", "plain"],
  ["  export   A = spaced out  ", "spaced out"],
  ["A: yaml", "yaml"],
  ["A='pass#word' # a comment", "pass#word"],
  ["A=plain # a#comment", "plain"],
  ["A=set\nexport A # again", "set"],
  ["A", undefined],
  [String.raw`A='C:\temp'`, String.raw`C:\temp`],
  ["A= # only a comment", ""],
  ["A=a=b==", "a=b=="],
  ["A=it's", "it's"],
  ['A="one\\ntwo C:\\dir" # comment', "one\ntwo C:\\dir"],
  ["A='one\\n # two'", "one\\n # two"],
  ['A="one\r\ntwo"\r\n', "one\ntwo"],
  ["A=first\nA=last", "last"],
])("%j gives %j", (text, value) => expect(read(text)).toEqual({ A: value }));

test.each([
  ['A=1\n\nB="open\nC=3', "Line 3 has a quote"],
  ["A=abc#def", "Line 1 has a #"],
  ["\nA=#fff", "Line 2 has a #"],
  ['A=1\nB="C:\\temp"', "Line 2 has a backslash"],
  ['A="say \\"hi\\""', "Line 1 has a backslash"],
  ["A='a'b", "Line 1 has text after"],
  ['A="1\n2"\njust words', "Line 3 is not"],
  ["A\0=\x001\0", "UTF-16"],
])("%j is refused: %s", (text, message) => expect(() => parseEnvFile(text)).toThrow(message));

test("a file gives what dotenv makes of it, or is refused by line", () => {
  const text = fc.string({ unit: fc.constantFrom(..."aant \\#$=:é\t\"'`\n"), maxLength: 6 });
  const value = fc.tuple(fc.constantFrom("", '"', "'", "`"), text).map(([quote, inner]) => quote + inner + quote);
  const line = fc.tuple(
    fc.constantFrom("A=", "export B = ", "C: ", "# "),
    value,
    fc.constantFrom("\n", "\r\n", " # c\n", "\nNAME\n"),
  );
  let compared = 0;
  const property = fc.property(fc.array(line, { maxLength: 3 }), (lines) => {
    const file = lines.flat().join("");
    let found;
    try {
      found = read(file);
    } catch (error) {
      return void expect(error.message).toMatch(/^Line \d+ /);
    }
    compared++;
    expect(found).toEqual(dotenv.parse(file));
  });
  fc.assert(property, { seed: 3, numRuns: 5000 });
  expect(compared).toBeGreaterThan(2000);
});
