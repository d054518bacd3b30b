// Runs the cases that its parent names on the local machine, which works only in a keeper's namespaces.
import { pathToFileURL } from "node:url";
import { identityFor } from "../../../src/sandbox/layout.js";
import { openLocalMachine } from "../../../src/sandbox/local-machine.js";
import { cases, kitFor } from "./cases.js";

const [home, mode, dist] = process.argv.slice(2);
process.umask(0o022);
const opening = openLocalMachine({
  home,
  identity: identityFor(mode),
  env: process.env,
  jobLogBytes: 2 ** 24,
  programsDir: pathToFileURL(`${dist}/`),
});

process.on("message", async (name) => {
  const kit = kitFor(await opening);
  const failure = await cases[name](kit)
    .finally(kit.tidy)
    .catch((error) => error.stack);
  process.send(failure ?? "passed");
});
process.on("disconnect", async () => {
  await (await opening).close();
  process.exit(0);
});
