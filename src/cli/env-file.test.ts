import fc from "fast-check";
import { expect, test } from "vitest";
import { parseEnvFile } from "./env-file.js";

const read = (text) => Object.fromEntries(parseEnvFile(text).map(({ name, value }) => [name, value]));

test.each([
  ["A=plain", "plain"],
  ["  export   A = spaced out  ", "spaced out"],
  ["A: yaml", "yaml"],
  ["A=pass#word # a comment", "pass#word"],
  ["A=#fff", "#fff"],
  ["A= # only a comment", ""],
  ["A=a=b==", "a=b=="],
  ["A=it's", "it's"],
  ['A="one\\ntwo \\"3\\" C:\\dir" # comment', 'one\ntwo "3" C:\\dir'],
  ["A='one\\n # two'", "one\\n # two"],
  ['A="one\r\ntwo"\r\n', "one\ntwo"],
  ["A=first\nA=last", "last"],
])("%j gives %j", (text, value) => expect(read(text)).toEqual({ A: value }));

test.each([
  ['A=1\n\nB="open\nC=3', "Line 3 has a quote"],
  ["A='a'b", "Line 1 has text after"],
  ['A="1\n2"\njust words', "Line 3 is not"],
  ["A\0=\x001\0", "UTF-16"],
])("%j is refused: %s", (text, message) => expect(() => parseEnvFile(text)).toThrow(message));

test("any value comes back from double quotes", () => {
  const quote = (value) => `"${value.replace(/[\\"]/g, "\\$&").replaceAll("\r", "\\r")}"`;
  const values = fc.string({ unit: fc.constantFrom(..."ab \"'\\#$=\n\r\té") });
  fc.assert(
    fc.property(values, (value) => {
      expect(read(`A=${quote(value)}\nB=b`)).toEqual({ A: value, B: "b" });
    }),
    { seed: 3, numRuns: 1000 },
  );
});
