// What real git makes of the same files.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gitEnv } from "../projects.js";
import { quote } from "./edits.js";

const modeOf = (version) => version.slice(0, 6);
const contentOf = (version) => version.slice(7);
export const isBelow = (path, other) => path.startsWith(`${other}/`);

/**
 * Git's three-way merge of three maps of files, without its guesses at renames. It gives each path's result, and lists
 * those with a conflict. `dir` is a repository for its use.
 */
export function mergeWithGit(dir, base, ours, theirs) {
  const sides = { base, ours, theirs };
  const paths = [...new Set(Object.values(sides).flatMap((files) => [...files.keys()]))];
  const commits = Object.entries(sides).map(([side, files]) => {
    const lines = [...files].map(
      ([path, version]) =>
        `M ${modeOf(version)} inline ${JSON.stringify(path)}\ndata ${version.length - 7}\n${contentOf(version)}\n`,
    );
    return `commit refs/heads/${side}\ncommitter T <t> 0 +0000\ndata 0\n${lines.join("")}`;
  });
  const script = `rm -f index; git -c fastimport.unpackLimit=0 fast-import --force --quiet
    git read-tree -i -m --aggressive base ours theirs; git ls-files -uz`;
  const options = { cwd: dir, env: gitEnv, encoding: "utf8" };
  const unmerged = execFileSync("sh", ["-ec", script], { ...options, input: commits.join("") });

  const changed = (path) => (ours.get(path) === base.get(path) ? theirs : ours).get(path);
  const merged = new Map(paths.map((path) => [path, changed(path)]));
  const conflicts = new Set();
  for (const path of new Set(Array.from(unmerged.matchAll(/\t([^\0]+)\0/g), ([, path]) => path))) {
    const versions = [ours, base, theirs].map((files) => files.get(path));
    // Git leaves a swap of a file and a directory to its second step, even where only one side has changed the path.
    if (new Set(versions).size < 3) continue;
    if (versions.every((version) => version?.startsWith("100"))) {
      for (const [at, version] of versions.entries()) writeFileSync(join(dir, `side${at}`), contentOf(version));
      // Git merges no content, and so minds no binary one, where a side has changed only the mode.
      const [ourText, baseText, theirText] = versions.map(contentOf);
      const { status, stdout } =
        new Set([ourText, baseText, theirText]).size < 3
          ? { status: 0, stdout: ourText === baseText ? theirText : ourText }
          : spawnSync("git", ["merge-file", "-p", "side0", "side1", "side2"], options);
      const [ourMode, baseMode, theirMode] = versions.map(modeOf);
      merged.set(path, `${ourMode === baseMode ? theirMode : ourMode} ${stdout}`);
      if (status === 0) continue;
    }
    conflicts.add(path);
  }
  const present = paths.filter((path) => merged.get(path) || conflicts.has(path));
  for (const file of present)
    for (const inside of present.filter((path) => isBelow(path, file))) conflicts.add(file).add(inside);
  return { merged, conflicts };
}

/** The paths at which a branch differs from what the user's git would commit of these files. */
export async function differencesFrom(user, branch, files) {
  const dir = join(user.scratch, "pulled");
  execFileSync("rm", ["-rf", dir]);
  for (const [path, version] of files) {
    const file = join(dir, path);
    mkdirSync(dirname(file), { recursive: true });
    if (version.startsWith("120")) symlinkSync(contentOf(version), file);
    else writeFileSync(file, contentOf(version), { mode: Number.parseInt(version.slice(3, 6), 8) });
  }
  const script = `export GIT_DIR="$PWD/.git" GIT_INDEX_FILE=${quote(`${dir}.index`)} GIT_WORK_TREE=${quote(dir)}
    cd "$GIT_WORK_TREE"; git() { command git -c core.sparseCheckout=false "$@" || printf 'git failed\\0'; }
    git read-tree ${branch}; git add -A -- . ':!sub'; git diff-index --cached -z --name-only ${branch}`;
  return (await user.run(script)).split("\0").slice(0, -1);
}
