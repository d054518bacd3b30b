// Builds a home with one of everything, and checks such a home. Build with one release and check with a later one, to
// show that an upgrade loses nothing.
//   node scripts/sample-home.js build|check HOME [--dist DIR]
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { check } from "./sample-home/check.js";
import { fill } from "./sample-home/fill.js";
import { withServer } from "./scratch-server.js";

function fail(message) {
  console.error(message);
  process.exit(1);
}

const { values, positionals } = parseArgs({ options: { dist: { type: "string" } }, allowPositionals: true });
const [verb, given] = positionals;
if (!["build", "check"].includes(verb) || !given) fail("Usage: sample-home.js build|check HOME [--dist DIR]");
const home = resolve(given);
const dist = resolve(values.dist ?? fileURLToPath(new URL("../dist", import.meta.url)));
/** The ids and tokens that the build was given. */
const record = join(home, "sample.json");

if (verb === "build") {
  if (existsSync(home) && readdirSync(home).length > 0) fail(`${home} is not empty. Name a new directory.`);
  writeFileSync(record, JSON.stringify(await withServer(dist, home, fill), null, 2), { mode: 0o600 });
  console.log(`Built a sample home in ${home}`);
} else {
  if (!existsSync(record)) fail(`${home} is no sample home: it has no sample.json.`);
  const faults = await withServer(dist, home, (server) => check(server, JSON.parse(readFileSync(record, "utf8"))));
  if (faults.length > 0) fail(faults.join("\n\n"));
  console.log(`All is there in ${home}`);
}
