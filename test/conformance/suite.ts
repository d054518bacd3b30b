import { execFile } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { canHaveNode22, ensureNode22 } from "../../scripts/setup/node-22.js";

const run = promisify(execFile);
const here = fileURLToPath(new URL(".", import.meta.url));
const cache = join(here, "../../node_modules/.cache");
const suiteDir = join(cache, "conformance");

/** The suite needs Node 22, which Coppice itself does not. */
export const canRunSuite = canHaveNode22();

/** Installs what is missing, and gives the suite. */
export async function installSuite() {
  const [node] = await Promise.all([ensureNode22(), ensurePackages()]);
  const program = join(suiteDir, "node_modules/.bin/conformance");

  /** Each scenario of a revision, with its checks. */
  return async (url, revision, outDir) => {
    const args = ["server", "--url", url, "--suite", "all", "--spec-version", revision, "--output-dir", outDir];
    // It exits with 1 for the scenarios that do not apply.
    await run(node, [program, ...args], { maxBuffer: 2 ** 26 }).catch((error) => {
      if (!/^Total: /m.test(error.stdout)) throw error;
    });
    const checksIn = (dir) => JSON.parse(readFileSync(join(outDir, dir, "checks.json"), "utf8"));
    return Object.fromEntries(
      readdirSync(outDir).map((dir) => [/^server-(.+)-\d{4}-\d\d-\d\dT/.exec(dir)[1], checksIn(dir)]),
    );
  };
}

async function ensurePackages() {
  const lock = readFileSync(join(here, "package-lock.json"), "utf8");
  const installed = join(suiteDir, "installed-lock.json");
  if (existsSync(installed) && readFileSync(installed, "utf8") === lock) return;
  for (const name of ["package.json", "package-lock.json"]) cpSync(join(here, name), join(suiteDir, name));
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: process.env.CURL_CA_BUNDLE };
  await run("npm", ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: suiteDir, env });
  writeFileSync(installed, lock);
}
