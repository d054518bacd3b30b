import { execFile, spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const prefix = fileURLToPath(new URL("../../node_modules/.cache/node-22", import.meta.url));
const condaNode = join(prefix, "bin/node");
const ownWillDo = Number.parseInt(process.versions.node, 10) >= 22;
const works = (program) => spawnSync(program, ["--version"]).status === 0;

export const canHaveNode22 = () => ownWillDo || works(condaNode) || works("micromamba");

/** Node 22 or later, for other people's tools that need it: this one, or else conda-forge's. */
export async function ensureNode22() {
  if (ownWillDo) return process.execPath;
  if (!canHaveNode22()) throw new Error("This needs Node 22, or micromamba to get it.");
  if (!works(condaNode)) {
    const source = ["--override-channels", "--channel", "conda-forge", "nodejs=22"];
    await promisify(execFile)("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, ...source]);
  }
  return condaNode;
}
