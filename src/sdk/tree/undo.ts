import { refusal } from "../../contract/errors.js";
import { partsOf, type Receipt } from "../../sync/receipts.js";
import { changeOf, conflictsOf, lateWritesOf } from "../../sync/report.js";
import { carryOut, decide, isWritten, refuse, survey } from "../../sync/transfer.js";
import { type Changes, idOf, revise } from "../../sync/versions.js";
import type { Workspace } from "../workspace.js";
import type { Applied } from "./apply.js";
import { type LocalTree, labels, withLocalTree } from "./local-tree.js";
import { locate, type TreeOptions } from "./locate.js";
import { tellPulled } from "./pulled.js";

export interface UndoOptions extends TreeOptions {
  /** Say what would be written, and write nothing. */
  dryRun?: boolean | undefined;
}

/**
 * Takes the workspace's last apply out of the working tree again, and keeps what has changed there since. A file in
 * which those changes touch the same lines stays as it is, and is a conflict. The workspace need not exist any more.
 */
export async function undoApply(workspace: Workspace, options: UndoOptions = {}): Promise<Applied> {
  const location = await locate(options);
  const { dir, top } = location;
  for (const root of new Set([top ?? dir, dir])) {
    const undone = await withLocalTree(location, root, options.signal, (tree) => undo(workspace, tree, options));
    if (undone) return undone;
  }
  throw refusal("nothing_to_undo", { detail: `No apply of ${workspace.name} to ${top ?? dir} is left to undo.` });
}

async function undo(
  workspace: Workspace,
  tree: LocalTree,
  { dryRun, signal }: UndoOptions,
): Promise<Applied | undefined> {
  const runs = await lastApply(workspace, tree);
  const changes: Changes = new Map();
  for (const [path, from, to] of [...runs.values()].flatMap(({ writes }) => writes))
    revise(changes, path, { after: from }, to);
  if (![...runs.values()].some(({ writes }) => writes.length > 0)) return undefined;

  const steps = await decide(tree, changes, await survey(tree, changes), labels);
  for (const step of steps)
    if (step.conflict && !["deleted_here", "changed_meanwhile"].includes(step.conflict)) refuse(step, "edited");
  signal?.throwIfAborted();
  // First, so that an undo which is cut does not leave its work counted as pulled.
  const ids = [...runs.keys()].map((name) => partsOf(name).state);
  const isTold = dryRun || (await tellPulled(workspace, { how: "apply", ids, undone: true }));
  const forget = async ({ missed }: { missed: Set<string> }) => {
    if (missed.size === 0) await tree.receipts.remove([...runs.keys()]);
  };
  // What is taken out stays in the store, as all that a run replaces does.
  if (!dryRun) await tree.store.keep(steps.filter(isWritten).flatMap(({ onDisk }) => (onDisk ? idOf(onDisk) : [])));
  const late = dryRun
    ? []
    : await tree.writing(() => carryOut(tree, tree.destination, steps, { kind: "undo" }, forget));
  // To delete a file, or the copy of a conflict, is to have undone it already.
  const left = steps.filter(({ conflict }) => conflict !== "deleted_here");
  const changed = left.filter((step) => !step.conflict && isWritten(step)).map(changeOf);
  const conflicts = conflictsOf(left);
  const unchanged = steps.length - changed.length - conflicts.length;
  const result = { changed, unchanged, kept: [], spared: [], conflicts, late_writes: lateWritesOf(late) };
  return { root: tree.root, ...result, ...(dryRun && { dry_run: true }), ...(!isTold && { still_pulled: true }) };
}

/** The receipts of the last apply that wrote anything, newest first. One that was cut belongs to the one that finished it. */
async function lastApply({ id, name }: Workspace, { receipts }: LocalTree): Promise<Map<string, Receipt>> {
  const runs = new Map<string, Receipt>();
  let hasWritten = false;
  for (const each of await receipts.names()) {
    const receipt = await receipts.read(each);
    if (!receipt?.from.some((known) => known === id || known === name)) continue;
    if (hasWritten && !receipt.isCut) break;
    runs.set(each, receipt);
    hasWritten ||= receipt.writes.length > 0;
  }
  return runs;
}
