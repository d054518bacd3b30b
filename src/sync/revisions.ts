import { joined } from "./bytes.js";
import type { Git } from "./git.js";
import { type Changes, parseChanges, type Version, type Versions } from "./versions.js";

// Questions to a project's own repository, whose ids may be SHA-1 or SHA-256.

/** The mode of a submodule's entry, whose id is that of a commit in the submodule. */
export const gitlink = "160000";
export const isGitlink = (version: Version) => version.startsWith(gitlink);

export const negated = (ids: string[]) => ids.map((id) => `^${id}`);

/** `git rev-list`, with any number of revisions. Those that the repository lacks are passed over. */
export async function revList(git: Git, revisions: string[], ...options: string[]): Promise<string[]> {
  if (revisions.length === 0) return [];
  // With `--missing`, a partial clone does not fetch what it lacks.
  const args = ["rev-list", "--ignore-missing", "--missing=allow-any", "--stdin", ...options, "--"];
  return git.lines(args, joined(revisions, "\n"));
}

export async function existingCommits(git: Git, ids: string[]): Promise<Set<string>> {
  return new Set(await revList(git, ids, "--no-walk"));
}

export async function existingBlobs(git: Git, ids: string[]): Promise<Set<string>> {
  return new Set((await revList(git, ids, "--objects")).map((line) => line.trim()));
}

/** Nothing if the name is not that of a commit. */
export async function commitAt(git: Git, name: string, allowed = 1): Promise<string | undefined> {
  const id = await git.run(["rev-parse", "--quiet", "--verify", "--end-of-options", `${name}^{commit}`], "", allowed);
  return /^[0-9a-f]+(?=\n$)/.exec(id)?.[0];
}

export const rawDiff = ["-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none"];

export async function changesBetween(git: Git, before: string, after: string): Promise<Changes> {
  return before === after ? new Map() : parseChanges(await git.list(["diff-tree", ...rawDiff, before, after, "--"]));
}

/** With an index in `file`, which is whole, in one piece, and about no particular checkout. */
export function withIndex(git: Git, file: string): Git {
  return git
    .with({ GIT_INDEX_FILE: file })
    .configured("core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false", "core.ignoreStat=false");
}

/** A tree like `start`, but with these versions. `index` is from `withIndex`, and is overwritten. */
export async function treeWith(index: Git, start: string, versions: Versions): Promise<string> {
  if (versions.size === 0) return index.line("rev-parse", `${start}^{tree}`);
  const none = `0 ${"0".repeat(start.length)}`;
  const removalsFirst = [...versions].sort(([, one], [, other]) => Number(Boolean(one)) - Number(Boolean(other)));
  await index.run(["read-tree", start]);
  await index.run(
    ["update-index", "-z", "--index-info"],
    joined(removalsFirst.map(([path, version]) => `${version || none}\t${path}`)),
  );
  return index.line("write-tree", "--missing-ok");
}
