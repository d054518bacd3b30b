import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { Lookups } from "./lookups.js";

function slowResolver(limits = {}) {
  const asked = [];
  const finishers = new Map();
  const resolve = (name) => {
    asked.push(name);
    return new Promise((done) => finishers.set(name, done));
  };
  const lookups = new Lookups(resolve, { lookupsPerGuest: 8, rememberMs: 60_000, ...limits });
  return {
    asked,
    ask: (guest, name, signal = new AbortController().signal) => lookups.addressesOf(guest, name, signal),
    finish: (name) => {
      finishers.get(name)(["8.8.8.8"]);
      return settle();
    },
  };
}

test("two look-ups run at once, one for each guest, and guests take turns", async () => {
  const { asked, ask, finish } = slowResolver();
  for (const name of ["a1", "a2", "a3", "b1", "b2", "c1"]) ask(name[0], name);
  expect(asked).toEqual(["a1", "b1"]);
  for (const name of ["a1", "b1", "c1"]) await finish(name);
  expect(asked).toEqual(["a1", "b1", "c1", "a2", "b2"]);
});

test("a burst of connections to one name costs one look-up, and a known name never waits", async () => {
  const { asked, ask, finish } = slowResolver();
  const burst = Promise.all([1, 2, 3].map(() => ask("a", "site")));
  await finish("site");
  expect(await burst).toEqual([["8.8.8.8"], ["8.8.8.8"], ["8.8.8.8"]]);
  ask("a", "slow1");
  ask("b", "slow2");
  expect(await ask("a", "site")).toEqual(["8.8.8.8"]);
  expect(asked).toEqual(["site", "slow1", "slow2"]);
});

test("an old answer is asked for again", async () => {
  const { asked, ask, finish } = slowResolver({ rememberMs: 0 });
  ask("a", "site");
  await finish("site");
  ask("a", "site");
  expect(asked).toEqual(["site", "site"]);
});

test("a full queue is an error, and a closed connection gives up its place", async () => {
  const { asked, ask, finish } = slowResolver({ lookupsPerGuest: 1 });
  const closing = new AbortController();
  ask("a", "running");
  ask("a", "abandoned", closing.signal);
  await expect(ask("a", "extra")).rejects.toMatchObject({ status: 503 });
  closing.abort();
  ask("a", "next");
  await finish("running");
  expect(asked).toEqual(["running", "next"]);
});
