import { createHash } from "node:crypto";
import type { MovedBase } from "../../contract/code-schemas.js";
import { textOf } from "../../sync/bytes.js";
import { mergeTexts } from "../../sync/merge.js";
import { byRepository, type Repository, versionsIn } from "../../sync/repository.js";
import { together } from "../../sync/together.js";
import { type Anchors, hiddenVersions } from "../../sync/transfer.js";
import { type Changes, idOf, parseChanges, revise, sideOf, type Version, type Versions } from "../../sync/versions.js";
import { allowForBehind, type Base } from "./base.js";
import type { GuestTree } from "./guest-tree.js";
import { type Move, startOf } from "./history.js";

/** What the workspace itself has changed. The content of the files is not in the scratch yet. */
export interface OwnWork {
  changes: Changes;
  anchors: Anchors;
  moved: MovedBase[];
  /** Names what the changes were made to. */
  base: string;
}

export const digest = (value: unknown) => createHash("sha1").update(JSON.stringify(value)).digest("hex").slice(0, 16);

/** Names the workspace's files as they are. */
export const stateOf = ({ base, changes }: OwnWork) =>
  digest([base, [...changes].map(([path, { after }]) => `${path}\0${after}`).sort()]);

/**
 * The changes since a base, as git sees them: a file that a sparse checkout leaves out is no change, and after a rebase
 * neither is what came with the new upstream.
 */
export async function ownWork(tree: GuestTree, base: Base = tree.base): Promise<OwnWork> {
  const { repositories, hidden } = await tree.scan();
  const heads = repositories.flatMap((repository) => {
    const head = base.heads.find(({ prefix }) => prefix === repository.prefix);
    return head ? startOf(repository, head).then((start) => ({ repository, ...start })) : [];
  });
  const [changes, starts] = await together([tree.changesSince(base.tree), together(heads)]);
  await allowForBehind(tree, base, changes);
  const anchors: Anchors = new Map(starts.map(({ repository, anchor }) => [repository.prefix, anchor]));
  const moved: MovedBase[] = [];
  for (const { repository, move } of starts)
    if (move && (await follow(tree, base, changes, repository, move)))
      moved.push({ repository: textOf(repository.prefix).slice(0, -1) || ".", commit: move.to });

  // The index that marks them comes last in a push.
  if (base.isCut && base.hidden)
    for (const path of await tree.store.git.list(["cat-file", "blob", base.hidden]))
      if (changes.get(path)?.after === "") changes.delete(path);
  const bases = new Map([...hidden.keys()].map((path) => [path, changes.get(path)?.before ?? ""]));
  for (const [path, after] of await hiddenVersions(tree, bases, anchors)) revise(changes, path, { after });
  return { changes, anchors, moved, base: digest([base.push_id, base.tree, moved]) };
}

/** Carries the base's files along with a move of the history. Resolves to whether any differs for it. */
async function follow(tree: GuestTree, base: Base, changes: Changes, { git, prefix }: Repository, move: Move) {
  const isFile = (version: string) => /^1[02]0/.test(version);
  const moved: Changes = new Map();
  for (const [path, { before, after }] of parseChanges(
    await git.list(["diff-tree", "-r", "-z", "--raw", move.from, move.to]),
  ))
    revise(moved, prefix + path, { before: isFile(before) ? before : "", after: isFile(after) ? after : "" });
  const paths = [...moved.keys()];
  const inTree = await versionsIn(
    tree.store.git,
    base.tree,
    paths.filter((path) => !changes.has(path)),
  );
  const sideNow = (path: string, side: "before" | "after") => changes.get(path)?.[side] ?? inTree.get(path) ?? "";

  // What git stores is mostly what is on disk, and only the others need their filters.
  const onDisk = async (side: "before" | "after"): Promise<Versions> => {
    const stored = sideOf(moved, side);
    const others = [...stored].filter(([path, version]) => version !== sideNow(path, side));
    return new Map([...stored, ...(await tree.checkedOut(new Map(others)))]);
  };
  const [from, to] = [await onDisk("before"), await onDisk("after")];
  const sides = paths.map((path) => ({
    path,
    ours: sideNow(path, "before"),
    base: from.get(path) ?? "",
    theirs: to.get(path) ?? "",
  }));
  const both = sides.filter(({ ours, base, theirs }) => ours !== base && ours !== theirs);
  const merged = await mergeTexts(tree.store, both, { ours: "pushed", theirs: "upstream" }, await tree.reader());
  for (const [at, each] of both.entries()) if (merged[at]?.conflicts === false) each.theirs = merged[at].version;
  for (const { path, ours, theirs } of sides) revise(changes, path, { before: theirs }, ours);
  return sides.some(({ ours, theirs }) => ours !== theirs);
}

/** Puts the changed files' content into the scratch, but for what the receiver `has`. One that has changed again counts as it is now. */
export async function captureWork(tree: GuestTree, { changes }: OwnWork, has = new Set<string>()): Promise<void> {
  const { hidden } = await tree.scan();
  const wanted = [...sideOf(changes, "after")].filter(
    ([path, version]) => version && !has.has(idOf(version)) && !hidden.has(path),
  );
  for (const [path, after] of await tree.captureAll(new Map(wanted))) revise(changes, path, { after });
}

/**
 * The changes that throw away what no commit has: a pushed file or edit that was uncommitted is deleted, or is back to
 * the commit's version. That is what `git clean`, `git checkout .` and `git stash` do, and the user's git could not undo it.
 */
export async function discardedIn(tree: GuestTree, { changes, anchors }: OwnWork): Promise<Set<string>> {
  const differing: Versions = new Map();
  for (const [repository, paths] of byRepository((await tree.scan()).repositories, changes.keys())) {
    const anchor = anchors.get(repository.prefix);
    if (anchor === undefined) continue;
    const committed = anchor ? await repository.versionsAt(anchor, paths) : undefined;
    for (const path of paths) {
      const version = committed?.get(path) ?? "";
      if (idOf(version) !== idOf(changes.get(path)?.before ?? "")) differing.set(path, version);
    }
  }
  const renamed = new Set([...changes.values()].filter(({ before }) => !before).map(({ after }) => idOf(after)));
  const isDiscarded = ([path, committed]: [string, Version]) => {
    const { before = "", after = "" } = changes.get(path) ?? {};
    return idOf(before) !== idOf(committed) && (after ? idOf(after) === idOf(committed) : !renamed.has(idOf(before)));
  };
  return new Set([...(await tree.checkedOut(differing))].filter(isDiscarded).map(([path]) => path));
}
