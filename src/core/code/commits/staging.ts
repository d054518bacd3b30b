import { refusal } from "../../../contract/errors.js";
import { someOf } from "../../../contract/wording.js";
import { joined, rawOf, textOf } from "../../../sync/bytes.js";
import { type Git, GitFailed } from "../../../sync/git.js";
import { type Repository, versionsIn } from "../../../sync/repository.js";
import { isGitlink, withIndex } from "../../../sync/revisions.js";
import { together } from "../../../sync/together.js";
import { worktreesOf } from "../../../sync/worktrees.js";
import type { GuestTree } from "../guest-tree.js";
import { stillMarked } from "../markers.js";

/** A worktree of one of the workspace's repositories. */
export interface Checkout {
  tree: GuestTree;
  repository: Repository;
  /** In the worktree. It writes objects to the scratch. */
  git: Git;
  gitDir: string;
  head: string | undefined;
  /** It is the one that pushes write to. */
  isPushed: boolean;
}

const pathOf = (entry: string) => entry.slice(entry.indexOf("\t") + 1);

/**
 * Does `git add -A` on a copy of the index. Gives the tree of the files, that index, and the repositories inside that
 * have work of their own.
 */
export async function stageAll(checkout: Checkout): Promise<{ files: string; index: Git; submodules: string[] }> {
  const { tree, gitDir } = checkout;
  const file = tree.store.newPath();
  await tree.site.call("makeDraft", { path: `${gitDir}/index`, draft: file });
  const index = withIndex(checkout.git, file).configured("core.safecrlf=false");
  // Each line is a letter, a space, and the entry.
  const [lines, untracked] = await together([
    index.list(["ls-files", "-zsv"]),
    index.list(["ls-files", "-zo", "--exclude-standard"]),
  ]);
  const unmerged = lines.filter((line) => !/^[^\t]* 0\t/.test(line)).map(pathOf);
  if (unmerged.length > 0) throw await conflict(checkout, [...new Set(unmerged)]);
  if (checkout.isPushed) await refuseMarkers(tree);
  await uncoverEdits(checkout, index, lines);

  // A repository that is no submodule would become a link to a commit that nobody else has.
  const nested = untracked.filter((path) => path.endsWith("/")).map((path) => path.slice(0, -1));
  const added = joined(untracked.filter((path) => !path.endsWith("/")));
  await despiteWriters(() => index.run(["add", "--update"]));
  if (added)
    await despiteWriters(() => index.run(["update-index", "-z", "--add", "--remove", "--replace", "--stdin"], added));
  const worktrees = (await worktreesOf(checkout.repository)).map(({ dir }) => rawOf(dir));
  const foreign = nested.filter((path) => !worktrees.includes(`${rawOf(index.cwd)}/${path}`));
  const linked = lines.filter((line) => isGitlink(line.slice(2))).map(pathOf);
  const files = await index.line("write-tree", "--missing-ok");
  return { files, index, submodules: [...foreign, ...(await withWork(checkout, files, linked))] };
}

/** Git gives up on a file that goes or shrinks between its look and its read, as an editor's temporary file does. */
async function despiteWriters(read: () => Promise<unknown>, tries = 10): Promise<unknown> {
  return read().catch((error) =>
    error instanceof GitFailed && tries > 1 ? despiteWriters(read, tries - 1) : Promise.reject(error),
  );
}

/**
 * Git does not look at a file that is marked skip-worktree or assume-unchanged. That is right for one that a sparse
 * checkout leaves out, and for an edit that the user keeps private, and wrong for one that has changed since the push.
 */
async function uncoverEdits({ tree, repository, isPushed }: Checkout, index: Git, lines: string[]): Promise<void> {
  const marked = lines.filter((line) => line[0] !== "H" && !isGitlink(line.slice(2)));
  if (marked.length === 0) return;
  const found = await tree.site.call("look", { root: index.cwd, paths: marked.map(pathOf), inside: 0 });
  const paths = marked.filter((line) => line[0] === "h" || found.get(pathOf(line))?.version).map(pathOf);
  const inTree = paths.map((path) => repository.prefix + path);
  const pushed = isPushed ? await versionsIn(tree.store.git, tree.base.tree, inTree) : undefined;
  const edited = paths.filter((path) => (found.get(path)?.version ?? "") !== pushed?.get(repository.prefix + path));
  // One call changes only one kind of mark.
  for (const unmark of ["--no-skip-worktree", "--no-assume-unchanged"])
    await index.run(["update-index", "-z", unmark, "--stdin"], joined(edited));
}

/** Those of the submodules that are dirty, or at another commit than the pushed one links to. */
async function withWork({ tree, repository, git, head, isPushed }: Checkout, files: string, paths: string[]) {
  const start = tree.base.heads.find(({ prefix }) => prefix === repository.prefix)?.commit || head || files;
  const linkIn = (commit: string, path: string) => git.line("rev-parse", "-q", "--verify", `${commit}:${textOf(path)}`);
  const found: string[] = [];
  for (const path of await tree.site.call("withGit", { root: git.cwd, paths })) {
    const dir = `${git.cwd}/${textOf(path)}`;
    const inner = repository.git.with({ GIT_DIR: `${dir}/.git`, GIT_WORK_TREE: dir }, dir);
    const hasMoved = isPushed && (await linkIn(start, path)) !== (await linkIn(files, path));
    if (hasMoved || (await isDirty(inner))) found.push(path);
  }
  return found;
}

/** A checkout that git cannot read has nothing to bring. */
export async function isDirty(git: Git): Promise<boolean> {
  const status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
  return (await git.run(status, "", 128)) !== "";
}

const operations = {
  "rebase-merge": "rebase",
  "rebase-apply/applying": "am",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
};

const named = (paths: string[]) =>
  someOf(
    paths.map((path) => JSON.stringify(textOf(path))),
    10,
  );

async function refuseMarkers(tree: GuestTree): Promise<void> {
  const paths = (await stillMarked(tree, tree.base.marked)).map(({ path }) => path);
  if (paths.length === 0) return;
  throw refusal("unresolved_conflict", {
    detail: `A push or a merge marked a conflict in the workspace's ${named(paths)}, and the markers are still there.`,
    remedy: "Nothing was pulled. Resolve it in the workspace, or pull the ref HEAD for the commits alone.",
  });
}

async function conflict({ tree, git, gitDir }: Checkout, paths: string[]) {
  const files = named(paths);
  for (const [file, operation] of Object.entries(operations))
    if (await tree.site.call("stat", { path: `${gitDir}/${file}` }))
      return refusal("unresolved_conflict", {
        detail: `A \`git ${operation}\` in the workspace's ${git.cwd} has stopped at a conflict in ${files}.`,
        remedy: `Nothing was pulled. Resolve it there and run \`git ${operation} --continue\`, or run \`git ${operation} --abort\`.`,
      });
  return refusal("unresolved_conflict", { detail: `The workspace's ${git.cwd} has a conflict in ${files}.` });
}
