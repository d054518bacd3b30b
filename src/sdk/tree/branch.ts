import { createReadStream } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { codeLimits, pullCommitter } from "../../contract/code.js";
import { refusal } from "../../contract/errors.js";
import type { Workspace } from "../workspace.js";
import { Git, GitFailed, rawOf } from "./git.js";
import { locate, type TreeOptions } from "./locate.js";
import { receive, unsafe } from "./receive.js";
import { quoted, withScratch } from "./scratch.js";

export interface BranchOptions extends TreeOptions {
  /** Default: coppice/NAME. */
  branch?: string | undefined;
}

export interface PulledBranch {
  branch: string;
  commit: string;
  outcome: "created" | "updated" | "unchanged";
  /** The last commit holds work that was not committed in the workspace. */
  uncommitted: boolean;
  /** Submodules whose changes are not on the branch. `applyChanges` brings them. */
  submodules_left_out: string[];
}

/** Makes a local branch of the workspace's commits and uncommitted work. The working tree and the index stay. */
export async function pullBranch(workspace: Workspace, options: BranchOptions = {}): Promise<PulledBranch> {
  const { dir, top, confined } = await locate(options);
  const why = confined
    ? "is in a repository that reaches outside the roots, or holds a home"
    : "is in no git repository";
  if (!top) throw refusal("no_repository", { detail: `${dir} ${why}.` });
  const git = new Git(top);
  const branch = options.branch ?? `coppice/${(await workspace.status()).workspace.name}`;
  const ref = `refs/heads/${branch}`;
  if (/^-|^HEAD$|\0/.test(branch) || (await git.line("check-ref-format", "--normalize", ref)) !== rawOf(ref))
    throw refusal("invalid_branch", { detail: `${JSON.stringify(branch)} is no name for a branch.` });

  const haves = await git.lines(["rev-list", "--all", `--max-count=${codeLimits.haves}`]);
  return withScratch(async ({ objects }) => {
    const GIT_ALTERNATE_OBJECT_DIRECTORIES = quoted(await git.path("objects"));
    const quarantine = git.with({ GIT_OBJECT_DIRECTORY: objects, GIT_ALTERNATE_OBJECT_DIRECTORIES });
    const { about, pack } = await workspace.code.commits({ haves, signal: options.signal });
    await receive(quarantine, pack, [about.tip]);
    if ((await quarantine.line("cat-file", "-t", about.tip)) !== "commit")
      throw unsafe("The workspace sent no commit.");

    const inspect = async (id: string) => {
      const shown = await quarantine.line("rev-list", "-1", "--no-commit-header", "--format=%T %P%n%ce", id, "--");
      const [content = "", committer] = shown.split("\n");
      const uncommitted = committer === pullCommitter(about.workspace_id);
      return { id, content, uncommitted, lastCommit: uncommitted ? content.split(" ")[1] : id };
    };
    const next = await inspect(about.tip);
    const result = { branch, commit: next.id, uncommitted: next.uncommitted, submodules_left_out: about.submodules };
    const oldId = await git.line("rev-parse", "--quiet", "--verify", ref);
    if (oldId) {
      const old = await inspect(oldId);
      if (old.id === next.id || (old.uncommitted && next.uncommitted && old.content === next.content))
        return { ...result, commit: old.id, outcome: "unchanged" };
      // The uncommitted work of the last pull is replaced. Any other commit has to stay on the branch.
      if (old.lastCommit && (await quarantine.line("rev-list", "-1", old.lastCommit, `^${next.id}`, "--")))
        throw refusal("branch_diverged", { detail: `${branch} has commits that ${about.workspace_name} lacks.` });
    }
    const checkedOut = refusal("branch_checked_out", { detail: `${branch} is checked out.` });
    if ((await git.list(["worktree", "list", "--porcelain", "-z"])).includes(rawOf(`branch ${ref}`))) throw checkedOut;

    for (const name of await readdir(join(objects, "pack")))
      if (name.endsWith(".pack"))
        await git.run(["index-pack", "--stdin"], createReadStream(join(objects, "pack", name)));
    // Unlike update-ref, this also refuses a branch that is being rebased or bisected.
    const force = oldId ? ["--force"] : [];
    await git.run(["branch", ...force, "--no-track", "--create-reflog", "--", branch, next.id]).catch((error) => {
      if (!(error instanceof GitFailed)) throw error;
      throw /checked out|used by worktree/.test(error.message)
        ? checkedOut
        : refusal("invalid_branch", { detail: error.message });
    });
    return { ...result, outcome: oldId ? "updated" : "created" };
  });
}
