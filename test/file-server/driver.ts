// Stands in for a server: it opens the local machine in a keeper's namespaces, and runs the cases that its parent names.
import { pathToFileURL } from "node:url";
import { openLocalMachine } from "../../src/sandbox/local-machine.js";
import { kitFor } from "../fleet/machine/cases.js";
import { cases, steps } from "./cases.js";
import { hostileCases } from "./hostile.js";

const { home, identity, programs, stallSeconds, outside } = JSON.parse(process.argv[2]);
process.umask(0o022);
const programsDir = pathToFileURL(`${programs}/`);
const opening = openLocalMachine({ home, identity, env: process.env, jobLogBytes: 2 ** 24, programsDir, stallSeconds });

process.on("message", async ([name, argument]) => {
  const kit = { ...kitFor(await opening), identity, outside };
  const running = steps[name]?.(kit, argument) ?? { ...cases, ...hostileCases }[name](kit).finally(kit.tidy);
  process.send(await running.then((value) => ({ value })).catch((error) => ({ failure: error.stack })));
});
process.on("disconnect", async () => {
  await (await opening).close();
  process.exit(0);
});
