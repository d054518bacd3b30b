import type { Merged } from "../../contract/code-schemas.js";
import { refusal } from "../../contract/errors.js";
import { type BringOptions, bring, type Work } from "../../sync/bring.js";
import { rawOf } from "../../sync/bytes.js";
import { Repository } from "../../sync/repository.js";
import { type Base, saveBase } from "./base.js";
import type { GuestTree } from "./guest-tree.js";
import { type Marked, stillMarked } from "./markers.js";

/** `theirs` are the conflicts that were marked in the source, whose markers may come along. */
export async function mergeInto(
  tree: GuestTree,
  work: Work,
  theirs: Marked,
  options: BringOptions,
  snapshot: () => Promise<string>,
): Promise<Merged> {
  let snapshot_id: string | undefined;
  const brought = await tree.writing("merge", () =>
    bring(tree, tree.destination, work, {
      ...options,
      anchors: new Map(tree.base.heads.map(({ prefix, anchor }) => [prefix, anchor])),
      async beforeWriting() {
        snapshot_id = await snapshot();
      },
    }),
  );
  const made = brought.conflicts
    .filter(({ kind }) => kind === "markers")
    .map(({ path }) => ({ path: rawOf(path), label: options.labels.ours }));
  if (made.length > 0) {
    tree.base = { ...tree.base, marked: await stillMarked(tree, [...(tree.base.marked ?? []), ...theirs, ...made]) };
    await saveBase(tree.store, tree.base);
  }
  return { ...brought, snapshot_id };
}

/** Two workspaces hold one project if they were pushed from one directory, or have a pushed commit in common. */
export async function requireSameProject({ site, root, base }: GuestTree, other: Base, names: string): Promise<void> {
  if (base.tree === other.tree || (base.source && base.source === other.source)) return;
  const top = await Repository.open(site, root, "");
  const commit = /^[0-9a-f]+$/.test(other.commit) && other.commit;
  if (top && commit && (await top.git.line("rev-parse", "--quiet", "--verify", `${commit}^{commit}`))) return;
  throw refusal("unrelated_tree", {
    detail: `${names} seem to hold different projects.`,
    remedy: "Nothing was changed. Check the two names. If both are right, use force.",
  });
}
