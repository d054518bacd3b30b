import { codeLimits } from "../contract/code.js";
import type { ChangesPack } from "../contract/code-schemas.js";
import { refusal } from "../contract/errors.js";
import type { Work } from "./bring.js";
import { type Bytes, joined, textOf } from "./bytes.js";
import { type Git, GitFailed } from "./git.js";
import { isSafe } from "./paths.js";
import type { Store } from "./store.js";
import { type Changes, revise, sideOf, versionPattern } from "./versions.js";

export const unsafe = (detail: string) => refusal("unsafe_pull", { detail });

/** The changes as two trees that hold only those files. */
export async function treesOf(store: Store, changes: Changes): Promise<{ before: string; after: string }> {
  const treeOf = (side: "before" | "after") =>
    store.treeOf(new Map([...sideOf(changes, side)].filter(([, version]) => version)));
  const [before, after] = await Promise.all([treeOf("before"), treeOf("after")]);
  return { before, after };
}

/** A pack of those trees and of the lists of what was discarded and what is marked, less the contents that the receiver `has`. */
export async function packWork(
  store: Store,
  git: Git,
  work: Pick<Work, "changes" | "discarded" | "marked">,
  has: Set<string>,
) {
  const listOf = (paths: Set<string>) => (paths.size > 0 ? store.put(joined(paths)) : undefined);
  const [trees, discarded, marked] = await Promise.all([
    treesOf(store, work.changes),
    listOf(work.discarded),
    listOf(work.marked),
  ]);
  const roots = [trees.before, trees.after];
  const below = await Promise.all(roots.map((tree) => git.list(["ls-tree", "-rtz", tree])));
  const lists = [discarded, marked].flatMap((id) => id ?? []);
  const ids = new Set([...roots, ...lists, ...below.flat().map((entry) => entry.slice(12, 52))]);
  return {
    ...trees,
    discarded,
    marked,
    pack: store.pack(
      [...ids].filter((id) => !has.has(id)),
      git,
    ),
  };
}

/** Takes a workspace's pack into the scratch, if it passes git's strict checks and ours. */
export async function unpackWork(store: Store, about: ChangesPack, pack: Bytes): Promise<Work> {
  try {
    await store.receive(pack, true);
    const changes: Changes = new Map();
    const sides = ["before", "after"] as const;
    const listed = await Promise.all(sides.map((side) => store.git.list(["ls-tree", "-rlz", about[side]])));
    const limit = sizeLimit();
    for (const [at, side] of sides.entries())
      for (const entry of listed[at] ?? []) {
        const [, mode, id, size, path = ""] = /^(\d+) blob (\w+) +(\d+)\t(.*)$/s.exec(entry) ?? [];
        const version = `${mode} ${id}`;
        if (!versionPattern.test(version))
          throw unsafe(`The workspace sent something that is no file: ${shown(entry)}.`);
        if (!isSafe(path)) throw neverWritten(path);
        limit(path, Number(size));
        revise(changes, path, { [side]: version });
      }
    const pathsIn = async (blob?: string) => new Set(blob ? await store.git.list(["cat-file", "blob", blob]) : []);
    const [discarded, marked] = await Promise.all([pathsIn(about.discarded), pathsIn(about.marked)]);
    const { workspace_id, workspace_name, push_id: pushId, base, state, trail } = about;
    return { from: [workspace_id, workspace_name], changes, discarded, marked, pushId, base, state, trail };
  } catch (error) {
    throw error instanceof GitFailed
      ? unsafe(`What the workspace sent does not pass git's checks. ${error.message}`)
      : error;
  }
}

const shown = (raw: string) => JSON.stringify(textOf(raw));

export const neverWritten = (path: string) =>
  unsafe(`The workspace has a file at ${shown(path)}, where a pull never writes.`);

/** A small pack can stand for any amount of data, so sizes are checked before anything is written. */
function sizeLimit(): (path: string, size: number) => void {
  let total = 0;
  return (path, size) => {
    total += size;
    if (size <= codeLimits.appliedFileBytes && total <= codeLimits.appliedBytes) return;
    throw refusal("diff_too_large", {
      detail: `At ${shown(path)}, the changes pass 1 GiB for a file or 8 GiB in all.`,
      remedy: "Nothing was changed. Delete or ignore such files in the workspace, or bring them with `coppice cp`.",
    });
  };
}
