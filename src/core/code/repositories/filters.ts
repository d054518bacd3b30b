import { joined, rawOf } from "../../../sync/bytes.js";
import { linesOf, pairsOf, readRaw, saveRaw } from "../../../sync/description.js";
import type { Git } from "../../../sync/git.js";
import { idOf, indexInfo, modeOf, parseChanges, type Versions } from "../../../sync/versions.js";
import type { Target } from "./target.js";

/**
 * Stands in for a filter of the user's machine, such as LFS. It knows both forms of each file that was pushed, and
 * passes any other through. The working form is in the store, in which this script lies.
 */
const standIn = `file=$(mktemp) && trap 'rm -f "$file"' EXIT && cat >"$file" || exit
store() (unset GIT_OBJECT_DIRECTORY GIT_COMMON_DIR; exec git --git-dir="\${0%/*}" "$@")
pairs=.git/coppice/filtered
[ -f $pairs ] || pairs=$(git rev-parse --git-common-dir)/coppice/filtered
if [ "$1" = clean ]; then
  pair=$(grep -F "$(store hash-object --no-filters "$file") " "$pairs" | tail -n1)
  [ -n "$pair" ] && git cat-file blob "\${pair#* }" 2>/dev/null && exit
else
  pair=$(grep -F " $(git hash-object --no-filters "$file")" "$pairs" | tail -n1)
  [ -n "$pair" ] && store cat-file blob "\${pair% *}" 2>/dev/null && exit
fi
cat "$file"
`;

/** The stand-in takes about 10 ms a file, so up to this many are not worth a change to their times. */
const fewFiles = 20;

const scriptOf = ({ store }: Target) => `${store.dir}/filter`;

export const filterSettings = (target: Target, names: string[]) =>
  names.flatMap((name) =>
    ["clean", "smudge"].map((way): [string, string] => [
      `filter.${name}.${way}`,
      `sh ${rawOf(scriptOf(target))} ${way}`,
    ]),
  );

/** Teaches the stand-in the pushed pairs. Gives whether any is new. */
export async function bringPairs(target: Target): Promise<boolean> {
  const { site, pushed, last } = target;
  if (pushed.files.filters && (await readRaw(site, scriptOf(target))) !== standIn)
    await saveRaw(site, scriptOf(target), standIn);
  const pairs = new Set(linesOf(pushed.files.filtered));
  // Where a form has several pairs, the last one counts.
  const filtered = joined([...linesOf(last.filtered).filter((pair) => !pairs.has(pair)), ...pairs], "\n");
  const isNew = filtered.length !== last.filtered.length;
  await target.record({ filtered });
  return isNew;
}

/** The pushed filters that the stand-in serves. One that the workspace has as a `process` of its own takes precedence. */
export async function standInFilters({ git, pushed }: Target): Promise<string[]> {
  const names = linesOf(pushed.files.filters);
  if (names.length === 0) return [];
  const own = (await git.run(["config", "-z", "--name-only", "--get-regexp", "^filter\\..*\\.process$"], "", 1)).split(
    "\0",
  );
  return names.filter((name) => !own.includes(`filter.${name}.process`));
}

/**
 * Marks as unchanged the filtered files that have the working form of their blob, which a refresh would start the
 * stand-in once each to find out. `git` has the index `draft`, and runs no filter.
 */
export async function refreshFiltered(target: Target, git: Git, draft: string): Promise<void> {
  const { store, site, dir, pushed } = target;
  const workingOf = new Map(pairsOf(target.last.filtered).map(([working, stored]) => [stored, working]));
  const expected: Versions = new Map();
  for (const [path, { before }] of parseChanges(
    await git.list(["diff-files", "-z", "--raw", "--ignore-submodules=all"]),
  )) {
    const working = workingOf.get(idOf(before));
    if (working) expected.set(path, `${modeOf(before)} ${working}`);
  }
  if (expected.size === 0) return;
  if (expected.size > fewFiles) await site.call("backdate", { root: dir, paths: [...expected.keys()] });
  const from = store.newPath();
  const raw = store.git.with({ GIT_WORK_TREE: dir, GIT_INDEX_FILE: from }, dir);
  await Promise.all([
    raw
      .run(["update-index", "-z", "--index-info"], indexInfo(expected))
      .then(() => raw.run(["update-index", "-q", "--refresh"], "", 1)),
    git.run(["update-index", "--index-version=3", "--no-split-index", "--force-write-index"]),
  ]);
  await site.call("copyStats", { from, to: draft, hash: pushed.hash });
}
