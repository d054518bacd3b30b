import { dirname, resolve } from "node:path";
import { textOf } from "./bytes.js";
import type { Git } from "./git.js";
import type { Repository } from "./repository.js";

/** One of the checkouts that share a repository. `git worktree list` is safe to parse only from git 2.36. */
export interface Worktree {
  dir: string;
  gitDir: string;
  git: Git;
  /** How the other worktrees name its HEAD. */
  headName: string;
  /** The full name of the branch that is checked out. Empty if HEAD is detached. */
  branch: string;
}

/** The main one, if the repository is not bare, and then the linked ones. Their directories may be gone. */
export async function worktreesOf({ git, gitDir: own, commonDir }: Repository): Promise<Worktree[]> {
  const { site } = git;
  const open = async (gitDir: string, dir: string, headName: string): Promise<Worktree> => {
    const branch = await git.with({ GIT_DIR: gitDir }).run(["symbolic-ref", "--quiet", "HEAD"], "", 128);
    const there = git.with({ GIT_DIR: gitDir, GIT_WORK_TREE: dir }, dir);
    return { dir, gitDir, git: there, headName, branch: textOf(branch.replace(/\n$/, "")) };
  };
  const found: Worktree[] = [];
  if (own === commonDir) found.push(await open(own, git.cwd, "main-worktree/HEAD"));
  else if ((await git.line("config", "--type=bool", "core.bare")) !== "true")
    found.push(await open(commonDir, dirname(commonDir), "main-worktree/HEAD"));
  for (const name of await site.call("list", { path: `${commonDir}/worktrees` })) {
    const gitDir = `${commonDir}/worktrees/${name}`;
    const link = (await site.call("read", { path: `${gitDir}/gitdir` }))?.toString().replace(/\n$/, "");
    if (link) found.push(await open(gitDir, dirname(resolve(gitDir, link)), `worktrees/${name}/HEAD`));
  }
  return found;
}

export async function existingWorktrees(repository: Repository): Promise<Worktree[]> {
  const existing: Worktree[] = [];
  for (const worktree of await worktreesOf(repository))
    if (await repository.git.site.call("stat", { path: `${worktree.dir}/.git` })) existing.push(worktree);
  return existing;
}

/** Whether the branch is checked out there, or a rebase or bisection there will come back to it. */
export async function usesBranch({ git, gitDir, branch }: Worktree, ref: string): Promise<boolean> {
  if (branch) return branch === ref;
  for (const file of ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"]) {
    const name = (await git.site.call("read", { path: `${gitDir}/${file}` }))?.toString().trimEnd();
    if (name === ref || `refs/heads/${name}` === ref) return true;
  }
  return false;
}
