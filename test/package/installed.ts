import { execFile } from "node:child_process";
import { join } from "node:path";

const dir = process.env.COPPICE_TEST_PACKAGE;

/** What global-setup.ts has made. */
export const installed = {
  bin: join(dir, "global/bin"),
  package: process.env.COPPICE_TEST_BUILD,
  /** Depends on the package, without its optional dependencies. */
  project: join(dir, "project"),
  node22: join(dir, "node/bin/node"),
};

export const nodes = [
  ["this Node", process.execPath],
  ["Node 22", installed.node22],
];

export function run(command, args, options = {}) {
  return new Promise((resolve) => {
    execFile(command, args, options, (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }));
  });
}
