import { z } from "zod";
import { ObjectId } from "../../contract/code-schemas.js";
import { parseRecord, readRecord, saveRecord, Version } from "../../sync/records.js";
import type { Store } from "../../sync/store.js";
import { type Changes, emptyTree, idOf, revise } from "../../sync/versions.js";
import type { WorkingTree } from "../../sync/working-tree.js";

/** Of either hash. Empty for a branch with no commit yet. */
const Commit = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})?$/);

const Head = z.object({
  prefix: z.string(),
  /** The pushed HEAD, and its branch. */
  commit: Commit,
  branch: z.string(),
  /** The latest pushed commit that the workspace's HEAD had in its history after a push. */
  anchor: Commit,
});
export type Head = z.infer<typeof Head>;

/** What the workspace's work is measured from: the last push, or the clone. */
export const Base = z.object({
  /** The files, byte for byte. */
  tree: ObjectId,
  push_id: z.string().regex(/^\w{1,64}$/),
  /** The top repository's pushed HEAD. `unborn` if it has none, and empty for a plain folder. */
  commit: z.union([Commit, z.literal("unborn")]),
  source: ObjectId.optional(),
  project: z.string().max(255).optional(),
  /** The tree that describes the repositories, and the blob that lists the files which the user's checkout leaves out. */
  repositories: ObjectId.optional(),
  hidden: ObjectId.optional(),
  heads: z.array(Head),
  /**
   * Files to which the push did not get through, and which are therefore still measured from their older version. One
   * with a `copy` has got through once that copy is gone or changed.
   */
  behind: z.array(z.object({ path: z.string(), version: Version, pushed: Version, copy: z.string().optional() })),
  /** Files in which a push or a merge has marked a conflict, each with the name in its first marker. */
  marked: z.array(z.object({ path: z.string(), label: z.string() })).optional(),
  /** The push did not reach its end. */
  isCut: z.boolean().optional(),
});
export type Base = z.infer<typeof Base>;

export const noBase: Base = { tree: emptyTree, push_id: "none", commit: "", heads: [], behind: [] };

export async function readBase({ site, dir }: Store): Promise<Base | undefined> {
  const base = await readRecord(site, `${dir}/base.json`, Base);
  if (base) return base;
  // Release 0.1 kept it in two files of text.
  const text = async (name: string) =>
    Buffer.from((await site.call("read", { path: `${dir}/${name}` })) ?? [])
      .toString()
      .trim();
  const [tree, push_id, commit = ""] = (await text("base")).split(" ");
  if (!tree) return undefined;
  const head = commit === "unborn" ? "" : commit;
  const heads = commit ? [{ prefix: "", commit: head, anchor: head, branch: "" }] : [];
  const source = (await text("source")) || undefined;
  return parseRecord(JSON.stringify({ tree, push_id, commit, source, heads, behind: [] }), `${dir}/base`, Base);
}

export const saveBase = ({ site, dir }: Store, base: Base) => saveRecord(site, `${dir}/base.json`, base);

/** Turns changes to the base's tree into changes to the files that the workspace really got. */
export async function allowForBehind({ site, root }: WorkingTree, { behind }: Base, changes: Changes): Promise<void> {
  const paths = behind.flatMap(({ copy }) => copy ?? []);
  const copies = paths.length > 0 ? await site.call("look", { root, paths, inside: 0 }) : undefined;
  for (const { path, version, pushed, copy } of behind)
    if (!copy || idOf(copies?.get(copy)?.version ?? "") === idOf(pushed))
      revise(changes, path, { before: version }, pushed);
}
