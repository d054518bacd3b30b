import { pullCommitter } from "../../contract/code.js";
import type { CommitsDetails, CommitsPack, CommitsRequest } from "../../contract/commit-schemas.js";
import { refusal } from "../../contract/errors.js";
import { joined, rawOf, textOf } from "../../sync/bytes.js";
import { type Git, GitFailed } from "../../sync/git.js";
import { emptyTreeOf, isObjectId } from "../../sync/head.js";
import type { Repository } from "../../sync/repository.js";
import { commitAt, existingCommits, negated } from "../../sync/revisions.js";
import { quoted } from "../../sync/store.js";
import { together } from "../../sync/together.js";
import { existingWorktrees, type Worktree } from "../../sync/worktrees.js";
import { otherWork } from "./commits/other-work.js";
import { provenanceOf } from "./commits/provenance.js";
import { pushedEdits } from "./commits/pushed-edits.js";
import { type Checkout, stageAll } from "./commits/staging.js";
import type { GuestTree } from "./guest-tree.js";

type Request = CommitsRequest & { workspace: { id: string; name: string } };

/** A pack of a repository's commits, with its uncommitted work in commits above them. Only the scratch is written to. */
export async function commitsOf(
  tree: GuestTree,
  request: Request,
): Promise<{ about: CommitsPack; body: AsyncIterable<Buffer> }> {
  const { workspace, ref } = request;
  const repository = await repositoryAt(tree, request.repository ?? ".");
  const objects = tree.store.newPath();
  await tree.site.call("makeDirectories", { paths: [`${objects}/pack`] });
  const inScratch = { GIT_OBJECT_DIRECTORY: objects, GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted(repository.objects) };
  const git = repository.git.with(inScratch);

  const worktrees = await existingWorktrees(repository);
  const { head, worktree } = await resolve(repository, worktrees, ref ?? undefined);
  const isPushed = worktree?.gitDir === repository.gitDir;
  const checkout = worktree && {
    tree,
    repository,
    git: worktree.git.with(inScratch),
    gitDir: worktree.gitDir,
    head,
    isPushed,
  };
  const work = checkout && (await commitUncommitted(checkout, request));
  const tip = work?.tip ?? head ?? "";
  const submodules = work?.submodules ?? [];

  const known = async (ids: string[] | null | undefined) => {
    const ofThisHash = (ids ?? []).filter((id) => id.length === tip.length);
    return [...(await existingCommits(git, ofThisHash))];
  };
  const [haves, also] = await together([known(request.haves), known(request.also)]);
  const revisions = [tip, ...also, ...negated(haves)];
  // They travel in a header.
  const named = submodules.slice(0, 20).map((path) => textOf(path).slice(0, 100));
  const about: CommitsPack = { workspace_id: workspace.id, workspace_name: workspace.name, tip, submodules: named };
  if (request.details) {
    const others = worktrees.filter((each) => each !== worktree);
    const details: CommitsDetails = {
      ...{ head, pushed_edits: work?.pushed, mixed: work?.mixed ?? [], also, submodules },
      ...(await provenanceOf(tree, repository, git, revisions)),
      other_work: repository.prefix ? [] : await otherWork(git, others, [tip, ...haves]),
    };
    about.details = (await git.run(["hash-object", "-w", "--stdin"], rawOf(JSON.stringify(details)))).trim();
    revisions.push(about.details, ...details.large_files.map(([, content]) => content));
  }
  if (![tip, about.details ?? tip].every(isObjectId)) throw new GitFailed(`Git named no commit in ${git.cwd}.`);
  const packing = ["pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout"];
  return { about, body: git.stream(packing, joined(revisions, "\n")) };
}

async function repositoryAt(tree: GuestTree, path: string): Promise<Repository> {
  tree.requireCode();
  const prefix = path === "." ? "" : `${rawOf(path)}/`;
  const found = (await tree.scan()).repositories.find((each) => each.prefix === prefix);
  if (found) return found;
  throw refusal("no_repository", {
    detail: `The workspace's ${tree.root}${prefix && `/${path}`} is no git repository.`,
  });
}

/** The commit that was asked for, and the worktree whose uncommitted work goes with it. */
async function resolve({ git, gitDir }: Repository, worktrees: Worktree[], ref: string | undefined) {
  if (ref === undefined)
    return { head: await commitAt(git, "HEAD"), worktree: worktrees.find((each) => each.gitDir === gitDir) };
  const branch = `refs/heads/${ref.replace(/^refs\/heads\//, "")}`;
  // A tag of the same name would hide the branch. Git fails on a reflog entry that does not exist.
  const find = (name: string) => commitAt(git, name, 128);
  const head = (await find(branch)) ?? (await find(ref));
  if (!head)
    throw refusal("ref_not_found", { detail: `The workspace has no branch or commit ${JSON.stringify(ref)}.` });
  return { head, worktree: worktrees.find((each) => each.branch === branch || each.headName === ref) };
}

/** One commit for the edits that a push brought, and one above it for the rest. */
async function commitUncommitted(checkout: Checkout, { workspace, details }: Request) {
  const { git, head } = checkout;
  const { files, index, submodules } = await stageAll(checkout);
  const headTree = head ? await git.line("rev-parse", `${head}^{tree}`) : emptyTreeOf(checkout.repository.hash);
  const edits = checkout.isPushed
    ? await pushedEdits(checkout, index, headTree, files)
    : { files: headTree, mixed: [] };

  const committer = await asCoppice(git, pullCommitter(workspace.id));
  const commit = (tree: string, parent: string | undefined, subject: string) =>
    committer.line("commit-tree", "--no-gpg-sign", ...(parent ? ["-p", parent] : []), "-m", subject, tree);
  const pushed =
    details || edits.files !== headTree
      ? await commit(edits.files, head, `Your own edits, as pushed to ${workspace.name}`)
      : undefined;
  const below = pushed ?? head;
  const tip =
    details || !below || files !== edits.files
      ? await commit(files, below, `Uncommitted work in ${workspace.name}`)
      : below;
  return { tip, pushed, mixed: edits.mixed, submodules };
}

/** The author is the workspace's user, if git knows one. */
async function asCoppice(git: Git, email: string): Promise<Git> {
  const hasAuthor = (await git.run(["var", "GIT_AUTHOR_IDENT"], "", 128)) !== "";
  const author = hasAuthor ? undefined : { GIT_AUTHOR_NAME: "Coppice", GIT_AUTHOR_EMAIL: email };
  return git.with({ ...author, GIT_COMMITTER_NAME: "Coppice", GIT_COMMITTER_EMAIL: email });
}
