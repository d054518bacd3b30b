import { onTestFinished, test } from "vitest";
import { checkSequences, startMergingServer, title } from "../test/support/layer-property.js";
import { inEachMode } from "../test/support/server.js";
import { seed, short } from "./support/run.js";

const sequences = short ? 2 : 100;

inEachMode(`${sequences} sequences of layers from the seed ${seed}`, (as) => {
  test(title, async () => {
    const server = await startMergingServer(as);
    onTestFinished(() => server.close());
    await checkSequences(server, seed, sequences);
  });
});
