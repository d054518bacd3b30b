import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { findProgram } from "../../src/sandbox/programs.js";

export const unpacked = resolve("node_modules/.cache/daemons");

/** A server's program, installed or unpacked by the set-up, and the variables that it needs to find its libraries. */
export function daemon(name) {
  const path = [process.env.PATH, "/usr/sbin", join(unpacked, "usr/bin"), join(unpacked, "usr/sbin")].join(":");
  const command = findProgram(name, path);
  if (!command) throw new Error(`${name} is not installed. \`npm test\` gets it.`);
  const libraries = join(unpacked, "usr/lib");
  const dirs = existsSync(libraries) ? readdirSync(libraries).map((name) => join(libraries, name)) : [];
  return { command, env: command.startsWith(unpacked) ? { LD_LIBRARY_PATH: dirs.join(":") } : {} };
}
