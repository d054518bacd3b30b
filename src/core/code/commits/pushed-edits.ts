import { joined } from "../../../sync/bytes.js";
import { type Git, GitFailed } from "../../../sync/git.js";
import { emptyTreeOf } from "../../../sync/head.js";
import { versionsIn } from "../../../sync/repository.js";
import { changesBetween, gitlink, isGitlink, treeWith, withIndex } from "../../../sync/revisions.js";
import { together } from "../../../sync/together.js";
import { idOf, modeOf, type Version, type Versions } from "../../../sync/versions.js";
import type { Checkout } from "./staging.js";

/**
 * Finds what is uncommitted only because a push brought it: the user's own uncommitted edits, and newer code that
 * arrived while HEAD stayed. `headTree` and `files` are the trees of HEAD and of all the work.
 */
export async function pushedEdits(
  checkout: Checkout,
  index: Git,
  headTree: string,
  files: string,
): Promise<{ files: string; mixed: string[] }> {
  const { tree, repository, git, head } = checkout;
  const named = tree.base.heads.find(({ prefix }) => prefix === repository.prefix)?.commit;
  const pushedCommit = named && (await git.line("rev-parse", "-q", "--verify", `${named}^{commit}`));
  const empty = emptyTreeOf(repository.hash);
  const shared = (head && pushedCommit && (await git.line("merge-base", head, pushedCommit))) || empty;
  const [dirty, committed, newer] = await together([
    changesBetween(git, headTree, files),
    changesBetween(git, shared, headTree),
    changesBetween(git, shared, pushedCommit || empty),
  ]);
  const inHead = (path: string) => dirty.get(path)?.before ?? committed.get(path)?.after ?? "";
  const inShared = (path: string) => committed.get(path)?.before ?? inHead(path);
  const inPushedCommit = (path: string) => newer.get(path)?.after ?? inShared(path);
  const paths = [...new Set([...dirty.keys(), ...committed.keys()])];
  const pushed = await pushedVersions(
    checkout,
    pushedCommit || empty,
    new Map(paths.map((path) => [path, inPushedCommit(path)])),
  );

  const edits: Versions = new Map();
  for (const [path, { before: ours, after: now }] of dirty) {
    const [base, theirs = ""] = [inShared(path), pushed.get(path)];
    // A file that the user's sparse checkout left out was not pushed either.
    if (theirs === base || theirs === ours || (!theirs && now)) continue;
    const version = ours === base || theirs === now ? theirs : await mergeLines(checkout, ours, base, theirs);
    if (version !== undefined) edits.set(path, version);
  }
  const wasEdited = (path: string) => pushed.get(path) !== inPushedCommit(path) && (pushed.get(path) || !inHead(path));
  return { files: await treeWith(index, headTree, edits), mixed: [...committed.keys()].filter(wasEdited) };
}

/** What git stores for the pushed files at these paths. `inCommit` has their versions in the pushed `commit`. */
async function pushedVersions(
  { tree, repository, git }: Checkout,
  commit: string,
  inCommit: Versions,
): Promise<Versions> {
  const { prefix } = repository;
  const { store, base } = tree;
  const raw = await versionsIn(
    store.git,
    base.tree,
    [...inCommit.keys()].map((path) => prefix + path),
  );
  for (const { path, version } of base.behind) if (raw.has(path)) raw.set(path, version);
  const versions: Versions = new Map();
  const toConvert: Versions = new Map();
  for (const [path, committed] of inCommit) {
    const version = raw.get(prefix + path) ?? "";
    const inner = base.heads.find((head) => head.prefix === `${prefix}${path}/`)?.commit;
    if (inner) versions.set(path, `${gitlink} ${inner}`);
    else versions.set(path, version || isGitlink(committed) ? committed : "");
    if (version && version !== committed) toConvert.set(path, version);
  }
  if (toConvert.size === 0) return versions;

  // The workspace's git adds a copy of them, with its line ends and filters.
  const dir = store.newPath();
  await tree.site.call("makeDirectories", { paths: [dir] });
  const reader = (await tree.reader()).with({ GIT_WORK_TREE: dir }, dir);
  await (await store.indexOf(toConvert, reader)).run(["checkout-index", "--all"]);
  const index = withIndex(git.with({ GIT_WORK_TREE: dir }, dir), store.newPath()).configured("core.safecrlf=false");
  await index.run(["read-tree", commit]);
  await index.run(["update-index", "-z", "--add", "--replace", "--stdin"], joined(toConvert.keys()));
  const added = await changesBetween(git, commit, await index.line("write-tree", "--missing-ok"));
  for (const [path, { after }] of added) if (versions.has(path)) versions.set(path, after);
  return versions;
}

/** Nothing if the two sides are no texts, or changed the same lines. */
async function mergeLines({ tree, git }: Checkout, ours: Version, base: Version, theirs: Version) {
  if (![ours, base, theirs].every((version) => version.startsWith("100"))) return undefined;
  const { scratch } = tree.store;
  const there = git.with({ GIT_WORK_TREE: scratch }, scratch);
  const names = await together([ours, base, theirs].map((version) => there.line("unpack-file", idOf(version))));
  try {
    await there.run(["merge-file", "--quiet", ...names]);
  } catch (error) {
    if (error instanceof GitFailed) return undefined;
    throw error;
  }
  return `${modeOf(ours)} ${await there.line("hash-object", "-w", "--no-filters", names[0] ?? "")}`;
}
