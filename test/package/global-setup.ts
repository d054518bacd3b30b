import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ensureNode22 } from "../../scripts/setup/node-22.js";

/** Installs the package globally, and again into a project with no native module. COPPICE_TEST_FROM=git installs HEAD. */
export default async function setup() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "coppice-package-")));
  chmodSync(dir, 0o755);
  // `npm run` hands its settings down, and a user's shell has none of them.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(?!config_registry)/.test(name)),
  );
  const npm = (cwd, ...args) => execFileSync("npm", [...args, "--no-audit", "--no-fund"], { cwd, env, stdio: "pipe" });
  const pack = () => {
    npm(".", "pack", "--pack-destination", dir);
    return join(dir, readdirSync(dir)[0]);
  };
  const source = process.env.COPPICE_TEST_FROM === "git" ? `git+${pathToFileURL(".")}` : pack();
  npm(dir, "install", "--global", "--prefix", join(dir, "global"), "--prefer-offline", source);
  mkdirSync(join(dir, "project"));
  writeFileSync(join(dir, "project/package.json"), '{ "type": "module" }');
  npm(join(dir, "project"), "install", "--omit=optional", "--prefer-offline", source);

  // Where a normal user can read it, and others than root could change it.
  const newer = await ensureNode22();
  const linkOrCopy = 'cp -alT "$0" "$1" 2>/dev/null || cp -aT "$0" "$1"';
  if (newer === process.execPath) cpSync(newer, join(dir, "node/bin/node"));
  else execFileSync("sh", ["-c", linkOrCopy, join(newer, "../.."), join(dir, "node")]);
  execFileSync("chmod", ["-R", "a+rX", dir]);

  process.env.COPPICE_TEST_PACKAGE = dir;
  process.env.COPPICE_TEST_BUILD = join(dir, "global/lib/node_modules/coppice");
  if (process.env.NODE_EXTRA_CA_CERTS) process.env.CURL_CA_BUNDLE = process.env.NODE_EXTRA_CA_CERTS;
  delete process.env.NODE_EXTRA_CA_CERTS;
  return () => rmSync(dir, { recursive: true, force: true });
}
