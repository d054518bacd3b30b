import { ObjectId } from "../../contract/code-schemas.js";
import { type Bytes, joined } from "../../sync/bytes.js";
import { emptyTree, indexInfo, sideOf } from "../../sync/versions.js";
import type { Base } from "./base.js";
import type { GuestTree } from "./guest-tree.js";
import { ownWork } from "./own-work.js";

/** Another workspace's files, or a snapshot's, as a base to measure from. */
export interface OtherSide {
  base: Base;
  /** What the receiver lacks of its tree. */
  pack?: Bytes;
}

export async function receiveSide({ store }: GuestTree, { base, pack }: OtherSide): Promise<Base> {
  if (pack) await store.receive(pack);
  return base;
}

/** The files as they are, for a workspace that has the tree `have`. */
export async function otherSide(tree: GuestTree, have = tree.base.tree): Promise<Required<OtherSide>> {
  const { store, base } = tree;
  const { anchors, moved } = await ownWork(tree);
  const { hidden } = await tree.scan();
  const reader = await tree.reader();
  const changed = new Map(
    [...sideOf(await tree.changesSince(base.tree), "after")].filter(([path]) => !hidden.has(path)),
  );
  for (const [path, version] of await tree.capture(changed, reader)) changed.set(path, version);
  let files = base.tree;
  if (changed.size > 0) {
    const git = await store.indexOf(new Map());
    await git.run(["read-tree", base.tree]);
    await git.run(["update-index", "-z", "--index-info"], indexInfo(changed));
    files = ObjectId.parse(await git.line("write-tree", "--missing-ok"));
  }
  const heads = base.heads.map((head) => {
    const anchor = anchors.get(head.prefix) ?? head.anchor;
    return { ...head, anchor, commit: moved.length > 0 ? anchor : head.commit };
  });
  const known = (await store.sizes([have])).has(have) ? have : emptyTree;
  const packing = ["pack-objects", "--quiet", "--revs", "--missing=allow-any", "--stdout"];
  const pack = reader.stream(packing, joined([files, `^${known}`], "\n"));
  return { base: { ...base, tree: files, heads, behind: [], isCut: undefined }, pack };
}
