import { readdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { codeLimits } from "../../contract/code.js";
import { type Brought, ChangesPack, type MovedBase } from "../../contract/code-schemas.js";
import { refusal } from "../../contract/errors.js";
import { bring } from "../../sync/bring.js";
import { textOf } from "../../sync/bytes.js";
import { isWithin } from "../../sync/paths.js";
import { Repository } from "../../sync/repository.js";
import { neverWritten, unpackWork, unsafe } from "../../sync/work-pack.js";
import type { Workspace } from "../workspace.js";
import { type LocalTree, labels, withLocalTree } from "./local-tree.js";
import { type Location, locate, type TreeOptions } from "./locate.js";
import { tellPulled } from "./pulled.js";
import { requireRelated, sourceOf } from "./related.js";
import { smudgeStoredForms } from "./stored-forms.js";

export interface ApplyOptions extends TreeOptions {
  /** Apply even to a directory that seems to hold another project, and also what would be spared. */
  force?: boolean | undefined;
  /** Say what would be written, and write nothing. */
  dryRun?: boolean | undefined;
}

export interface Applied extends Brought {
  root: string;
  /** The commits that the work now builds on, as after a rebase. What they brought is not applied. */
  base_moved?: MovedBase[] | undefined;
  /** Git's word for what stands half done in the workspace, such as `rebase`. */
  in_progress?: string | undefined;
  /** The last apply had been cut short. */
  resumed?: true | undefined;
  dry_run?: true | undefined;
  /** Of an undo: the server did not answer, so its lists still count this work as pulled. */
  still_pulled?: true | undefined;
}

/** It is not worth telling the workspace of a smaller content that is here already. */
const largeBytes = 16_384;

/**
 * Merges what changed in the workspace since the push into the working tree, three-way. The index stays. The signal
 * stops it only before the first file is written.
 */
export async function applyChanges(workspace: Workspace, options: ApplyOptions = {}): Promise<Applied> {
  const location = await locate(options);
  const { dir, top } = location;
  const applyAt = (root: string) =>
    withLocalTree(location, root, options.signal, (tree) => apply(workspace, tree, location, options));
  // Only the workspace knows whether a folder in a repository was pushed by itself.
  return (await applyAt(top ?? dir)) ?? ((await applyAt(dir)) as Applied);
}

async function apply(workspace: Workspace, tree: LocalTree, location: Location, options: ApplyOptions) {
  const { force, dryRun, signal } = options;
  const { root, store } = tree;
  const [haves, receipts] = await Promise.all([largeContents(tree), tree.receipts.names()]);
  const unread = new AbortController();
  const stop = AbortSignal.any([unread.signal, ...(signal ? [signal] : [])]);
  const answer = await workspace.code.changes({ haves, trail: receipts.length > 0, signal: stop });
  try {
    const about = ChangesPack.safeParse(answer.about).data;
    if (!about) throw unsafe("The workspace did not say what its pack holds.");
    if (location.confined && about.repository)
      throw refusal("outside_roots", {
        detail: `The workspace has a whole repository, and only its part ${location.dir} is inside the roots.`,
      });
    if (!about.repository && root !== location.dir) return undefined;
    const work = await unpackWork(store, about, answer.pack);
    await refuseOwnDirectory(tree, location, work.changes.keys());
    if (!force && about.source !== sourceOf(root) && (await readdir(root)).length > 0)
      await requireRelated(workspace.code, tree, signal);
    await smudgeStoredForms(tree, work.changes);
    const beforeWriting = () => signal?.throwIfAborted();
    const brought = await tree.writing(() =>
      bring(tree, tree.destination, work, { labels, force, dryRun, beforeWriting }),
    );
    const isWhole = !brought.conflicts.some(({ kind }) => kind === "changed_meanwhile" || kind === "unwritable");
    if (!dryRun && isWhole && work.changes.size > 0) await tellPulled(workspace, { how: "apply", ids: [about.state] });
    const applied: Applied = { root, ...brought, in_progress: about.in_progress };
    if (about.base_moved.length > 0) applied.base_moved = about.base_moved;
    if (dryRun) applied.dry_run = true;
    else if (tree.wasCut) applied.resumed = true;
    return applied;
  } finally {
    unread.abort();
  }
}

async function largeContents({ store }: LocalTree): Promise<string[]> {
  const all = await store.kept.lines(["cat-file", "--batch-all-objects", "--unordered", "--batch-check"]);
  const blobs = all
    .map((line) => line.split(" "))
    .filter(([, type, size]) => type === "blob" && Number(size) > largeBytes);
  blobs.sort((one, other) => Number(other[2]) - Number(one[2]));
  return blobs.slice(0, codeLimits.haves).map(([id = ""]) => id);
}

/** A repository's own directory can be in its working tree under any name. */
async function refuseOwnDirectory(tree: LocalTree, { top }: Location, paths: Iterable<string>): Promise<void> {
  const repository = tree.top ?? (top && (await Repository.open(tree.site, top, "")));
  const own = repository && (await realpath(repository.commonDir));
  if (!own || isWithin(own, tree.root) || own === join(tree.root, ".git")) return;
  for (const path of paths)
    if (isWithin(own.toLowerCase(), join(tree.root, textOf(path)).toLowerCase())) throw neverWritten(path);
}
