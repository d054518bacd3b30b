import assert from "node:assert/strict";
import fc from "fast-check";
import { guarded, seed, stateOf, swapper } from "./swapper.js";

const path = fc.constantFrom(
  ...["a", "b", "secret", "a/a", "a/secret", "b/secret", "a/a/secret", "b/new"].map((name) => `/arena/${name}`),
);
const request = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(fc.constant("read"), fc.record({ path })) },
  fc.tuple(fc.constantFrom("stat", "list"), fc.record({ path })),
  fc.tuple(fc.constant("save"), fc.record({ path, data: fc.constant("saved") })),
  fc.tuple(fc.constantFrom("remove", "makeDirectories"), fc.record({ paths: fc.tuple(path) })),
  fc.tuple(fc.constant("rename"), fc.record({ from: path, to: path })),
);

/** Resolves to all that reads gave, and the codes of all failures, once each of `wanted` is among them. */
async function underAttack({ boot, sh, start, follow, caller, outside }, user, wanted) {
  const guest = await boot();
  await sh(guest, `mkdir -m 777 /arena; ${guarded.make}`);
  const before = { outside: stateOf(outside), guarded: await sh(guest, guarded.state) };
  for await (const { data } of follow(start(guest, "", { argv: swapper("/arena", outside, process.pid) }))) {
    assert.equal(String(data), "swapping\n");
    break;
  }
  const call = caller(guest, { user });
  const seen = new Set();
  for (let round = 0; round < 3 || !wanted.every((each) => seen.has(each)); round++) {
    assert.ok(round < 50, `with seed ${seed}, the calls met only ${[...seen]}`);
    const calls = fc.sample(request, { seed: seed + round, numRuns: 1000 }).map(([name, args]) => call(name, args));
    for (const { value, reason } of await Promise.allSettled(calls)) {
      // A call that stalled, or whose helper died, would be a refusal.
      if (reason) assert.match(reason.code ?? "", /^E[A-Z_]+$/, reason.stack);
      if (reason || Buffer.isBuffer(value)) seen.add(reason?.code ?? String(value));
    }
  }
  assert.ok(!seen.has("outside"), `with seed ${seed}, a file of the host's was read`);
  assert.deepEqual(stateOf(outside), before.outside);
  return { seen, isGuarded: (await sh(guest, guarded.state)) === before.guarded };
}

export const hostileCases = {
  async "a hostile guest leads its root to nothing outside"(kit) {
    // EINVAL is a read that met a FIFO or a directory.
    const { isGuarded } = await underAttack(kit, "root", ["inside", "EINVAL", "ELOOP"]);
    assert.equal(isGuarded, false, "the links that would test another user lead nowhere");
  },

  async "a hostile guest leads a user to nothing outside, and past no permission"(kit) {
    const hasUsers = kit.identity.idCount > 1;
    if (!hasUsers) return assert.rejects(kit.caller(await kit.boot(), { user: "1500" })("pid"), /only root/);
    const { seen, isGuarded } = await underAttack(kit, "1500", ["inside", "shelf", "EINVAL", "EACCES"]);
    assert.ok(!seen.has("vault") && isGuarded, `with seed ${seed}, the user got past a permission`);
  },
};
