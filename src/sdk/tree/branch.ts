import { pullCommitter } from "../../contract/code.js";
import type { OtherWork } from "../../contract/commit-schemas.js";
import { refusal } from "../../contract/errors.js";
import { joined, rawOf, textOf } from "../../sync/bytes.js";
import { GitFailed } from "../../sync/git.js";
import { localSite } from "../../sync/local-site.js";
import { Repository } from "../../sync/repository.js";
import { commitAt, existingCommits, revList } from "../../sync/revisions.js";
import { usesBranch, worktreesOf } from "../../sync/worktrees.js";
import type { Workspace } from "../workspace.js";
import { type Arrival, arrive, uncommittedOf, withSubmodules } from "./branch/arrival.js";
import { recall, remember } from "./branch/rewritten.js";
import { locate, type TreeOptions } from "./locate.js";
import { tellPulled } from "./pulled.js";
import { newScratch, removeScratch } from "./scratch.js";

export interface BranchOptions extends TreeOptions {
  /** Default: coppice/NAME, or with `ref` coppice/NAME-REF. */
  branch?: string | undefined;
  /** The workspace's branch, or any other name of a commit there. Default: what it has checked out. */
  ref?: string | undefined;
}

export interface PulledBranch {
  branch: string;
  commit: string;
  outcome: "created" | "updated" | "unchanged";
  /** The last commit holds work that was done in the workspace, and not committed. */
  uncommitted: boolean;
  /** The commit with the user's own edits, which a push brought and the workspace has not committed. */
  pushed_edits: string | null;
  /** Files that were pushed with uncommitted edits, and that the workspace's own commits change. */
  mixed: string[];
  /** How many commits this pull gave other ids, since the user's git stores their files differently. */
  rewritten: number;
  /** Submodules whose work came into their own repositories, each with its last commit. */
  submodules: { path: string; commit: string }[];
  /** Repositories inside the project whose work did not come, since they are no submodules here. `applyChanges` brings their files. */
  submodules_left_out: string[];
  /** The workspace's other branches, stashes and worktrees with work that is not here. */
  other_work: OtherWork[];
}

/** A pull starts again when another has moved the branch meanwhile, and then has little left to do. */
const attempts = 8;

/** Makes a local branch of the workspace's commits and uncommitted work. The working tree and the index stay. */
export async function pullBranch(workspace: Workspace, options: BranchOptions = {}): Promise<PulledBranch> {
  const { dir, top, confined } = await locate(options);
  const repository = top && (await Repository.open(localSite, top, ""));
  const why = confined
    ? "is in a repository that reaches outside the roots, or holds a home"
    : "is in no git repository";
  if (!top || !repository) throw refusal("no_repository", { detail: `${dir} ${why}.` });
  const { git } = repository;
  const { ref, signal } = options;
  const branch = options.branch ?? defaultBranch((await workspace.status()).workspace.name, ref);
  const full = `refs/heads/${branch}`;
  if (/^-|^HEAD$|\0/.test(branch) || (await git.line("check-ref-format", "--normalize", full)) !== rawOf(full))
    throw refusal("invalid_branch", { detail: `${JSON.stringify(branch)} is no name for a branch.` });

  // Before the commits are read, so that work done meanwhile does not count as pulled.
  const before = ref === undefined ? await workspace.codeSummary({ signal }).catch(() => null) : null;
  const scratch = await newScratch();
  try {
    for (let attempt = 1; ; attempt++) {
      const old = await commitAt(git, full);
      const arrival = await arrive({ workspace, root: top, scratch, signal }, repository, { ref });
      signal?.throwIfAborted();
      try {
        const pulled = { branch, outcome: await install(arrival, branch, old), ...(await resultOf(arrival)) };
        const heads = withSubmodules(arrival).flatMap(({ details }) => details.head ?? []);
        const states = before && pulled.submodules_left_out.length === 0 ? [before.state] : [];
        await tellPulled(workspace, { how: "branch", ids: [...states, ...heads] });
        return pulled;
      } catch (error) {
        if (attempt === attempts || (await commitAt(git, full)) === old) throw error;
      }
    }
  } finally {
    await removeScratch(scratch);
  }
}

function defaultBranch(name: string, ref: string | undefined): string {
  const words = ref?.replace(/^refs\/heads\/|^worktrees\/|\/HEAD$/g, "").match(/[\p{L}\p{N}_]+/gu) ?? [];
  return `coppice/${[name, ...words].join("-")}`;
}

const tipOf = ({ rewrite, about }: Arrival) => rewrite.homeOf(about.tip);

/** Objects go first, and the branch moves last, in one step. So a pull that is cut leaves nothing that leads nowhere. */
async function install(arrival: Arrival, branch: string, old: string | undefined): Promise<PulledBranch["outcome"]> {
  const { quarantine, about } = arrival;
  const commit = tipOf(arrival);
  if (commit !== old) await checkMove(arrival, branch, old);
  for (const each of withSubmodules(arrival)) {
    const { repository } = each.quarantine;
    const tips = each === arrival ? [commit] : [tipOf(each), ...each.details.also.map((id) => each.rewrite.homeOf(id))];
    await each.quarantine.release(tips);
    await remember(repository, each.rewrite.learned);
    if (each !== arrival) await keep(repository, tips);
  }
  if (commit === old) return "unchanged";
  const reason = `coppice pull ${about.workspace_name}`;
  await waitingForLocks(quarantine.repository)
    .run(["update-ref", "--no-deref", "--create-reflog", "-m", reason, `refs/heads/${branch}`, commit, old ?? ""])
    .catch((error) => {
      throw error instanceof GitFailed ? refusal("invalid_branch", { detail: error.message }) : error;
    });
  return old ? "updated" : "created";
}

const waitingForLocks = ({ git }: Repository) => git.configured("core.filesRefLockTimeout=5000");

async function checkMove(arrival: Arrival, branch: string, old: string | undefined): Promise<void> {
  const { quarantine, about } = arrival;
  // The uncommitted work of the last pull is replaced. Any other commit has to stay on the branch.
  const dropped = old ? await revList(quarantine.git, [old, `^${tipOf(arrival)}`], "--format=by %ce") : [];
  if (dropped.some((line) => line.startsWith("by ") && line !== `by ${pullCommitter(about.workspace_id)}`))
    throw refusal("branch_diverged", {
      detail: `${branch} has commits that ${about.workspace_name} lacks: yours, or its own from before a rebase or an amend.`,
      remedy:
        "It was not moved. Pull to a branch with another name. Or, if you no longer need those commits, delete the branch and pull again.",
    });
  for (const worktree of await worktreesOf(quarantine.repository))
    if (await usesBranch(worktree, `refs/heads/${branch}`))
      throw refusal("branch_checked_out", { detail: `${branch} is checked out.` });
}

/** Each ref is named by its commit and never moves, since the user may have merged a commit that links to this one. */
async function keep(submodule: Repository, commits: string[]): Promise<void> {
  const loose = (await revList(submodule.git, commits, "--parents", "--not", "--all")).map((line) => line.split(" "));
  const parents = new Set(loose.flatMap((ids) => ids.slice(1)));
  const updates = loose.filter(([id = ""]) => !parents.has(id)).map(([id]) => `update refs/coppice/pulled/${id} ${id}`);
  if (updates.length > 0) await waitingForLocks(submodule).run(["update-ref", "--stdin"], joined(updates, "\n"));
}

async function resultOf(arrival: Arrival): Promise<Omit<PulledBranch, "branch" | "outcome">> {
  const { repository } = arrival.quarantine;
  const all = withSubmodules(arrival);
  const prefixOf = ({ quarantine }: Arrival) => quarantine.repository.prefix;
  const { pushed, work } = uncommittedOf(arrival);
  const others = arrival.details.other_work.map(({ commit }) => commit);
  const here = new Set([
    ...(await existingCommits(repository.git, others)),
    ...(await recall(repository, others)).keys(),
  ]);
  return {
    commit: tipOf(arrival),
    uncommitted: work !== undefined,
    pushed_edits: pushed ?? null,
    mixed: all.flatMap((each) => each.details.mixed.map((path) => textOf(prefixOf(each) + path))),
    rewritten: all.reduce((sum, { rewrite }) => sum + rewrite.count, 0),
    submodules: all.slice(0, -1).map((each) => ({ path: textOf(prefixOf(each).slice(0, -1)), commit: tipOf(each) })),
    submodules_left_out: all.flatMap(({ leftOut }) => leftOut.map(textOf)),
    other_work: arrival.details.other_work.filter(({ commit, uncommitted }) => uncommitted || !here.has(commit)),
  };
}
