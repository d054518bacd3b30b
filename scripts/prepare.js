// npm runs this before it packs a clone, as it also does to install from a git URL.
import { existsSync, mkdirSync, readFileSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { ensureBuild } from "./setup/build.js";
import { ensurePackages } from "./setup/packages.js";

const { env } = process;
const manifest = JSON.parse(readFileSync("package.json", "utf8"));

// For a git URL, npm runs `npm install` in a temporary clone, and that inherits --global. So it gets no development
// package, and replaces the directory that the outer npm is about to fill with a link to the clone. `bundleDependencies`
// is the other half of the cure: it makes the outer npm wait for this before it puts dependencies in that directory.
if (env._PACOTE_NO_PREPARE_ && env.npm_config_global_prefix) {
  const lib = process.platform === "win32" ? "" : "lib";
  const place = join(env.npm_config_global_prefix, lib, "node_modules", manifest.name);
  if (existsSync(place) && realpathSync(place) === process.cwd()) {
    unlinkSync(place);
    mkdirSync(place);
  }
}

for (const name of Object.keys(env)) {
  if (/^npm_config_(global|location|prefix|omit|dry_run|allow_scripts)$/i.test(name)) delete env[name];
}
ensurePackages();
ensureBuild(manifest);
