import type { OtherWork } from "../../../contract/commit-schemas.js";
import { textOf } from "../../../sync/bytes.js";
import type { Git } from "../../../sync/git.js";
import { commitAt, negated, revList } from "../../../sync/revisions.js";
import type { Worktree } from "../../../sync/worktrees.js";
import { isDirty } from "./staging.js";

/** The branches, stashes and `worktrees` with work that neither the `covered` commits nor a remote has. */
export async function otherWork(git: Git, worktrees: Worktree[], covered: string[]): Promise<OtherWork[]> {
  const split = (line: string) =>
    [line.slice(0, line.indexOf(" ")), textOf(line.slice(line.indexOf(" ") + 1))] as const;
  const found: OtherWork[] = [];
  const dirty = new Set<string>();
  for (const worktree of worktrees) {
    const { dir, branch, headName } = worktree;
    const uncommitted = await isDirty(worktree.git);
    if (uncommitted) dirty.add(branch);
    const commit = branch ? undefined : await commitAt(git, headName);
    if (commit) found.push({ kind: "worktree", name: dir, ref: headName, commit, uncommitted });
  }
  for (const line of await git.lines(["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"])) {
    const [commit, name] = split(line);
    found.push({ kind: "branch", name, ref: name, commit, uncommitted: dirty.has(`refs/heads/${name}`) });
  }
  const stashes = [
    "log",
    "--walk-reflogs",
    "--no-show-signature",
    "--ignore-missing",
    "--format=%H %gs",
    "refs/stash",
    "--",
  ];
  for (const line of await git.lines(stashes)) {
    const [commit, name] = split(line);
    // The number of a stash changes with the next one.
    found.push({ kind: "stash", name, ref: commit.slice(0, 12), commit, uncommitted: false });
  }
  const commits = found.map(({ commit }) => commit);
  const onlyHere = new Set(await revList(git, [...commits, ...negated(covered)], "--not", "--remotes"));
  return found.filter(({ commit, uncommitted }) => uncommitted || onlyHere.has(commit));
}
