import { afterAll, beforeAll, test } from "vitest";
import { checkSequences, startMergingServer, title } from "./support/layer-property.js";
import { inEachMode } from "./support/server.js";

inEachMode("25 sequences of layers", (as) => {
  let server;
  beforeAll(async () => {
    server = await startMergingServer(as);
  });
  afterAll(() => server.close());

  test(title, () => checkSequences(server, 50_000, 25), 25 * 90_000);
});
