import { resolve } from "node:path";
import { buildFileServer } from "../../scripts/build-program.js";

const probes = {
  name: "probes",
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/table\.js$/ }, () => ({ path: resolve("test/file-server/probes.ts") })),
};

/** Writes file-server.js: the real helper, with the operations of probes.ts. */
export const buildWithProbes = (dir) => buildFileServer(dir, [probes]);
