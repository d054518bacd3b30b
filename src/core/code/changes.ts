import type { ChangesPack } from "../../contract/code-schemas.js";
import { textStart } from "../../contract/cut.js";
import { Receipts, standing } from "../../sync/receipts.js";
import { versionsIn } from "../../sync/repository.js";
import { revise } from "../../sync/versions.js";
import { packWork } from "../../sync/work-pack.js";
import type { WorkspaceRow } from "../store/schema.js";
import type { Base } from "./base.js";
import type { GuestTree } from "./guest-tree.js";
import { stillMarked } from "./markers.js";
import { captureWork, digest, discardedIn, type OwnWork, ownWork, stateOf } from "./own-work.js";

/** What git leaves in its directory while each of these stands half done. */
const unfinished = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
};

/** They travel in a header. */
const namedMoves = 20;

/** What two workspaces have in common: a later start than the push, and the states in the other's trail. */
interface Common {
  since: Base;
  shared: string[];
}

/** The workspace's work as a pack, less the contents that the receiver has. */
export async function changesOf(tree: GuestTree, workspace: WorkspaceRow, has: Set<string>, common?: Common) {
  tree.requireCode();
  const { base, store, site } = tree;
  const whole = await ownWork(tree);
  const work = common ? await workBeyond(tree, common) : whole;
  await captureWork(tree, work, has);
  const discarded = await discardedIn(tree, work);
  // To take back what an ancestor did is work like any other.
  for (const path of discarded) if (!whole.changes.has(path)) discarded.delete(path);
  const [top] = (await tree.scan()).repositories;
  const names = top?.prefix === "" ? await site.call("list", { path: top.gitDir }) : [];
  const marked = new Set((await stillMarked(tree, base.marked)).map(({ path }) => path));
  const sent = { changes: work.changes, discarded, marked };
  const { pack, ...trees } = await packWork(store, await tree.reader(), sent, has);
  const about: Omit<ChangesPack, "trail"> = {
    workspace_id: workspace.id,
    workspace_name: workspace.name,
    push_id: base.push_id,
    repository: base.commit !== "",
    source: base.source ?? "",
    ...trees,
    base: work.base,
    state: stateOf(whole),
    base_moved: work.moved
      .slice(0, namedMoves)
      .map((move) => ({ ...move, repository: textStart(move.repository, 100) })),
    in_progress: Object.entries(unfinished).find(([name]) => names.includes(name))?.[1],
  };
  return { about, pack };
}

/** What was merged from the other workspace is that one's already. */
async function workBeyond(tree: GuestTree, { since, shared }: Common): Promise<OwnWork> {
  const work = await ownWork(tree, since);
  const { entries, states } = await new Receipts(tree.store).along(shared);
  const merged = await standing(tree, entries, { ours: "ours", theirs: "theirs" });
  const unchanged = await versionsIn(
    tree.store.git,
    since.tree,
    [...merged.keys()].filter((path) => !work.changes.has(path)),
  );
  for (const [path, { after }] of merged) revise(work.changes, path, { before: after }, unchanged.get(path));
  return { ...work, base: digest([work.base, states]) };
}
