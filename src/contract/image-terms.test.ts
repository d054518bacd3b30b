import fc from "fast-check";
import { expect, test } from "vitest";
import { parseReference, pinned } from "./image-terms.js";

const digest = `sha256:${"a".repeat(64)}`;

test.each([
  ["node", "docker.io/library/node", "node:latest"],
  ["docker.io/library/node:22", "docker.io/library/node", "node:22"],
  ["index.docker.io/team/app", "docker.io/team/app", "team/app:latest"],
  ["localhost/app", "localhost/app", "localhost/app:latest"],
  ["Registry.example:5000/a/b_c:V1.0", "registry.example:5000/a/b_c", "registry.example:5000/a/b_c:V1.0"],
  [`node:22@${digest}`, "docker.io/library/node", `node@${digest}`],
])("%s is read as Docker reads it", (text, repository, name) => {
  expect(parseReference(text)).toMatchObject({ repository, name });
});

test.each(["", "host", "Node", "node:", "-x", "a b", "a//b", "node@sha256:1", "https://ghcr.io/a", "x:99999/a", "a\n"])(
  "%j is refused",
  (text) => expect(() => parseReference(text)).toThrow(/^invalid_image/),
);

test("a reference's name, and its pinned form, lead to the same repository", () => {
  const part = fc.constantFrom("library", "docker.io", "localhost", "a.b", "app", "x:1");
  const text = fc.array(part, { minLength: 1, maxLength: 4 }).map((parts) => parts.join("/"));
  let read = 0;
  const holds = (given) => {
    let reference;
    try {
      reference = parseReference(given);
    } catch {
      return;
    }
    read++;
    expect(parseReference(reference.name)).toEqual(reference);
    expect(parseReference(pinned(reference.name, digest)).repository).toBe(reference.repository);
  };
  fc.assert(fc.property(text, holds), { seed: 9, numRuns: 1000 });
  expect(read).toBeGreaterThan(500);
});
