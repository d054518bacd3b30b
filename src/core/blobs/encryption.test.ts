import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decrypted, encrypted, NotAuthentic } from "./encryption.js";

const key = randomBytes(32);
const piece = 128 * 1024;
async function* inChunks(bytes, size = 50_000) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

test("bytes come back as they were, whatever their length and however they are cut", async () => {
  const length = fc.tuple(fc.nat(3), fc.integer({ min: -17, max: 17 })).map(([n, by]) => Math.max(n * piece + by, 0));
  const size = fc.integer({ min: 5000, max: 3 * piece });
  const property = fc.asyncProperty(length, size, size, async (length, one, other) => {
    const clear = randomBytes(length);
    const stored = await buffer(encrypted(inChunks(clear, one), key));
    expect((await buffer(decrypted(inChunks(stored, other), key))).equals(clear)).toBe(true);
  });
  await fc.assert(property, { seed: 14, numRuns: 100 });
});

test("a blob that is changed, cut, reordered or under another key is refused, and no two are alike", async () => {
  const clear = Buffer.alloc(3 * piece);
  const [stored, again] = [
    await buffer(encrypted(inChunks(clear), key)),
    await buffer(encrypted(inChunks(clear), key)),
  ];
  expect(stored.subarray(32, 64)).not.toEqual(again.subarray(32, 64));
  const salt = stored.subarray(0, 32);
  const [one, two, three] = [0, 1, 2].map((n) => stored.subarray(32 + n * (piece + 16)).subarray(0, piece + 16));
  const changed = Buffer.from(two).fill(7, 100, 120);
  for (const parts of [
    [],
    [salt],
    [salt, one, two],
    [salt, two, one, three],
    [salt, one, changed, three],
    [stored, one],
  ])
    await expect(buffer(decrypted(inChunks(Buffer.concat(parts)), key))).rejects.toThrow(NotAuthentic);
  await expect(buffer(decrypted(inChunks(stored), randomBytes(32)))).rejects.toThrow(NotAuthentic);
});
