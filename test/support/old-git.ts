import { execFile, spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const prefix = fileURLToPath(new URL("../../node_modules/.cache/git-2.34", import.meta.url));
const program = join(prefix, "bin/git");
const works = (command) => spawnSync(command, ["--version"]).status === 0;

export const canHaveOldGit = () => works(program) || works("micromamba");

/** The oldest git that Coppice supports, from conda-forge. Gives a directory, and the files below it that git needs. */
export async function ensureOldGit() {
  const run = promisify(execFile);
  const source = ["--override-channels", "--channel", "conda-forge", "git=2.34.1"];
  if (!works(program)) await run("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, ...source]);
  const libraries = (await run("ldd", [program])).stdout.match(/(?<=\/bin\/\.\.\/)lib\/\S+/g) ?? [];
  return { prefix, files: ["bin/git", ...libraries] };
}
