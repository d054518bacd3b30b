import type { Repository } from "../../sync/repository.js";
import type { Head } from "./base.js";

/** The workspace's history has come to stand on another commit than the pushed one. */
export interface Move {
  /** What differs between these two commits is not the workspace's work. */
  from: string;
  to: string;
}

/** Git's words in the reflog for a commit that was made here. */
const madeHere =
  /^(commit|cherry-pick|revert|am\b|(rebase|pull)[^:]*\((pick|reword|edit|squash|fixup|continue)\)|.*: Merge made)/;

/** The commit that a repository's work starts from now, and how that has moved since the push. */
export async function startOf(repository: Repository, head: Head): Promise<{ anchor: string; move?: Move }> {
  const { git } = repository;
  const tip = await git.line("rev-parse", "--quiet", "--verify", "HEAD");
  if (tip && tip === head.commit) return { anchor: tip };
  const has = async (commit: string) =>
    commit !== "" && (await git.line("rev-parse", "--quiet", "--verify", `${commit}^{commit}`)) !== "";
  if (!(await has(head.anchor))) return { anchor: "" };
  if (!tip || !(await has(head.commit))) return { anchor: head.anchor };

  const contains = async (commit: string) => (await git.exitCode(["merge-base", "--is-ancestor", commit, tip])) === 0;
  const [isOnPush, upstream] = await Promise.all([contains(head.commit), newestUpstream(repository, tip, head)]);
  const anchor = isOnPush ? head.commit : head.anchor;
  if (!isOnPush && !(await contains(anchor)) && (await hasLeft(repository, tip, head))) {
    const to = upstream ?? (await git.line("merge-base", tip, anchor));
    return to ? { anchor: to, move: { from: anchor, to } } : { anchor };
  }
  const from = upstream && (await git.line("merge-base", upstream, head.anchor, head.commit));
  return from ? { anchor: upstream, move: { from, to: upstream } } : { anchor };
}

/** The newest commit of the history that came from a remote since the push, and builds on none that was made here. */
async function newestUpstream({ git }: Repository, tip: string, head: Head): Promise<string | undefined> {
  const range = [tip, `^${head.anchor}`, `^${head.commit}`];
  const [all, unpublished] = await Promise.all([
    git.lines(["rev-list", "--topo-order", "--reverse", "--parents", ...range, "--"]),
    git.lines(["rev-list", ...range, "--not", "--remotes", "--"]),
  ]);
  if (all.length === unpublished.length) return undefined;
  // The workspace may have pushed its own commits to a remote.
  const logged = await git.lines([
    "log",
    "--walk-reflogs",
    "--no-show-signature",
    "--format=%H %gs",
    "HEAD",
    "--branches",
    "--",
  ]);
  const own = new Set([
    ...unpublished,
    ...logged.filter((line) => madeHere.test(line.replace(/^\w+ /, ""))).map((line) => line.split(" ")[0]),
  ]);
  let newest: string | undefined;
  for (const commits of all.map((line) => line.split(" "))) {
    if (commits.some((commit) => own.has(commit))) own.add(commits[0]);
    else newest = commits[0];
  }
  return newest;
}

/** Whether it is on another branch that lacks pushed commits. An amend or a reset of the pushed branch is work. */
async function hasLeft({ git }: Repository, tip: string, { anchor, branch }: Head): Promise<boolean> {
  if (!branch || (await git.line("symbolic-ref", "--quiet", "HEAD")) === branch) return false;
  return (
    (await git.line("rev-list", "-1", "--cherry-pick", "--right-only", "--no-merges", `${tip}...${anchor}`, "--")) !==
    ""
  );
}
