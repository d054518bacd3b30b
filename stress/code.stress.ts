import { afterAll, onTestFinished, test, vi } from "vitest";
import { startServer } from "../test/support/server.js";
import { runSequence, tally } from "../test/support/sync-property/sequence.js";
import { seed, short } from "./support/run.js";

const only = process.env.STRESS_SEQUENCE;
const sequences = short ? 10 : 2000;
const inOneTest = 50;
/** A sequence may kill its server, so each of those that run at once has its own. */
const atOnce = 2;

async function servers(count) {
  const all = [];
  onTestFinished(() => Promise.all(all.map((server) => server.close())));
  while (all.length < count) all.push(await startServer());
  vi.stubEnv("COPPICE_HOME", all[0].home);
  return all;
}

afterAll(() => console.log(Object.fromEntries(Object.entries(tally).sort())));

if (only)
  test(`sequence ${only}`, async () => {
    const [server] = await servers(1);
    console.log((await runSequence(server, seed, only)).join("\n"));
  });
else
  for (let first = 1; first <= sequences; first += inOneTest) {
    const last = Math.min(first + inOneTest - 1, sequences);
    test(`sequences ${first} to ${last} lose nothing, and merge as git does`, async () => {
      let next = first;
      const failures = [];
      const work = async (server) => {
        while (next <= last) await runSequence(server, seed, next++).catch((error) => failures.push(error));
      };
      await Promise.all((await servers(atOnce)).map(work));
      // The runner reports each error of a list.
      if (failures.length > 0) throw failures;
    });
  }
