import fc from "fast-check";
import { seed } from "../support/run.js";

/** What parsers tend to act on. */
const tokens = [
  ...`"'\`\\/#=:;,.{}[]()*?$@%-+0179 \t\r\n\0\x7f\x80\xff`,
  ...["\r\n", "\n\n", "\xef\xbb\xbf", "\xed\xa0\x80", "${", "/*", "//", "://", "../", '"""', "**/", "\x1b["],
  ...["null", "true", "[]", "{}", "-1", "1e999", "99999999999999999999", "__proto__", "constructor", "toString"],
].map((text) => Buffer.from(text, "latin1"));

const spliced = (data, at, length, added) => Buffer.concat([data.subarray(0, at), added, data.subarray(at + length)]);
const nothing = Buffer.alloc(0);

const changes = {
  overwrite: (data, { at, token }) => spliced(data, at, token.length, token),
  insert: (data, { at, token }) => spliced(data, at, 0, token),
  replace: (data, { at, length, token }) => spliced(data, at, length, token),
  flip: (data, { at, length }) => spliced(data, at, 1, Buffer.of(data[at] ^ (1 << (length % 8)))),
  drop: (data, { at, length }) => spliced(data, at, length, nothing),
  cut: (data, { at }) => data.subarray(0, at),
  copy: (data, { at, length, from }) => spliced(data, at, 0, data.subarray(from, from + length)),
  // These two bring out time that grows faster than the input, and recursion with no bound.
  stretch: (data, { at, length, room }) =>
    at < data.length ? spliced(data, at, 0, Buffer.alloc(room, data.subarray(at, at + length))) : data,
  flood: (data, { at, token, room }) => spliced(data, at, 0, Buffer.alloc(room - (room % token.length), token)),
};
const [small, large] = [Object.keys(changes).slice(0, -2), Object.keys(changes).slice(-2)];

const place = fc.noBias(fc.nat(2 ** 24));
const change = fc.record({
  kind: fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom(...small) },
    { weight: 1, arbitrary: fc.constantFrom(...large) },
  ),
  at: place,
  from: place,
  length: fc.integer({ min: 1, max: 24 }),
  token: fc.nat(tokens.length - 1),
});

/** A few changes. They stay this small in a failure's report, however large they make an input. */
export const mutations = fc.array(change, { minLength: 1, maxLength: 4 });

export function mutate(sample, steps, mostBytes) {
  return steps.reduce((data, { kind, at, from, length, token }) => {
    const within = (position) => position % (data.length + 1);
    const room = Math.max(0, mostBytes - data.length);
    return changes[kind](data, { at: within(at), from: within(from), length, token: tokens[token], room });
  }, Buffer.from(sample));
}

/** With no shrinking, which would repeat a hang, and on a server would meet what earlier requests left. */
export const check = (property, numRuns) =>
  fc.assert(property, { seed, numRuns, endOnFailure: true, includeErrorInReport: true });
