// Makes a clone ready to run: programs, packages and the build, each only if it is missing or out of date.
//   --tests  also get the programs that the tests need
//   --bench  also get those that the benchmark and its baselines need
//   --debian-image  with --tests, also build the Debian image that some of them pull
//   --yes    install programs without asking
// This file keeps to syntax that Node 12 reads, so that an old Node gets the message below and no SyntaxError.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { satisfies } from "./setup/node-version.js";

function fail(message) {
  console.error(`coppice: ${message}`);
  process.exit(1);
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const manifest = JSON.parse(readFileSync("package.json", "utf8"));

if (!satisfies(process.versions.node, manifest.engines.node)) {
  fail(`This is Node ${process.versions.node}, and Coppice needs ${manifest.engines.node}. Get it at nodejs.org.`);
}

import("./setup/steps.js")
  .then(({ setUp }) => setUp(manifest, process.argv.slice(2)))
  .catch((error) => fail(error.message));
