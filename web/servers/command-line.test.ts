import fc from "fast-check";
import { expect, test } from "vitest";
import { shellWords } from "../../src/contract/wording.js";
import { wordsOf } from "./command-line.js";

test("any words come back from the line that shows them", () => {
  const word = fc.string({ unit: fc.constantFrom(..."a '\"\\\n$*é") });
  fc.assert(
    fc.property(fc.array(word), (words) => void expect(wordsOf(shellWords(words))).toEqual(words)),
    { seed: 7 },
  );
});

test("a line from a README is split as a shell would, and nothing is expanded", () => {
  expect(wordsOf(' npx -y \\\n  "my \\"dir\\"\\n"/x a\\ b $HOME ""\n')).toEqual([
    ...["npx", "-y", 'my "dir"\\n/x', "a b", "$HOME", ""],
  ]);
  expect(() => wordsOf("echo it's")).toThrow(/nothing closes/);
});
