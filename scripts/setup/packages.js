import { existsSync, readFileSync } from "node:fs";
import { run } from "./run.js";

/** npm writes this last, with what it has put in node_modules. */
const installedRecord = "node_modules/.package-lock.json";

const packagesIn = (file) => JSON.parse(readFileSync(file, "utf8")).packages;

/** Whether this clone's node_modules has every package of a lock file, at its version. */
export const isInstalled = (lockFile) =>
  existsSync(installedRecord) && matches(packagesIn(lockFile), packagesIn(installedRecord));

export function ensurePackages() {
  if (!isInstalled("package-lock.json")) installPackages(".");
}

export function installPackages(cwd) {
  // The build needs development packages, which NODE_ENV=production would leave out. Native code comes prebuilt, in
  // optional packages, so no install script has to run.
  const command = ["npm", "ci", "--include=dev", "--include=optional", "--ignore-scripts", "--no-audit", "--no-fund"];
  if (!run(command, { cwd, shell: process.platform === "win32" })) {
    throw new Error("npm could not install the packages. Its message is above.");
  }
}

function matches(locked, installed) {
  return Object.entries(locked).every(([path, { version, optional }]) => {
    if (path === "") return true;
    // Most optional packages are for other platforms.
    return installed[path] ? installed[path].version === version : optional;
  });
}
