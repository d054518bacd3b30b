import { z } from "zod";
import type { Brought } from "../contract/code-schemas.js";
import { textOf } from "./bytes.js";
import type { Labels } from "./merge.js";
import { Entries, type Entry, idsIn, Receipt, ReceiptName, Receipts, receiptName, standing } from "./receipts.js";
import { changeOf, conflictsOf, lateWritesOf } from "./report.js";
import {
  type Anchors,
  carryOut,
  type Decision,
  decide,
  isWritten,
  type Run,
  setAside,
  survey,
  writesOf,
} from "./transfer.js";
import type { Changes } from "./versions.js";
import type { WorkingTree } from "./working-tree.js";
import type { Destination } from "./writer.js";

/** A workspace's work. The content of its changes is in the scratch of the tree that takes it. */
export interface Work {
  /** The workspace's id and name. */
  from: string[];
  changes: Changes;
  /** Changes that throw away what was pushed and never committed, as `git clean` and `git stash` do. */
  discarded: Set<string>;
  /** Files that have the markers of a conflict already. */
  marked: Set<string>;
  pushId: string;
  /** Names what the changes were made to. */
  base: string;
  /** Names the workspace's files as they are. */
  state: string;
  /** The states that those descend from. */
  trail: string[];
}

export interface BringOptions {
  labels: Labels;
  anchors?: Anchors;
  /** Bring what was discarded too. */
  force?: boolean | undefined;
  dryRun?: boolean | undefined;
  /** Called once all is decided, if anything is to be written. */
  beforeWriting?: () => unknown;
}

/** What the journal holds for an apply or a merge. `earlier` has the entries that stay if a write does not happen. */
export const BringNote = z.object({ kind: z.literal("bring"), name: ReceiptName, receipt: Receipt, earlier: Entries });
type BringNote = z.infer<typeof BringNote>;

/** Merges a workspace's work into a tree, three-way, from what that tree has received of it already. */
export async function bring(tree: WorkingTree, destination: Destination, work: Work, options: BringOptions) {
  const { labels, anchors, force, dryRun } = options;
  const { store, site, root } = tree;
  const received = await new Receipts(store).along([...work.trail, work.state], work.pushId);
  const wanted: Changes = new Map(work.changes);
  const earlier = new Map<string, Entry>();
  for (const [path, { base, ...entry }] of received.entries) {
    // A path that only the last receipt has is back to what it was.
    if (!wanted.has(path) && base === work.base) wanted.set(path, { before: entry.before, after: entry.before });
    if (wanted.get(path)?.before === entry.before) earlier.set(path, entry);
  }

  const seen = await survey(tree, wanted, anchors);
  const stands = await standing(tree, earlier, labels, seen);
  for (const path of force ? [] : work.discarded) {
    const { before = "", after } = wanted.get(path) ?? {};
    // To delete a file that has been edited here since is a conflict like any other.
    const isEdited = !stands.has(path) && ![before, ""].includes(seen.get(path)?.version ?? "");
    if (after || (after === "" && !isEdited)) wanted.set(path, { before, after: before });
  }
  const changes = new Map(wanted);
  for (const [path, { before, after }] of wanted) {
    const entry = stands.get(path);
    const found = seen.get(path);
    if (!entry || (before === after && (found?.version ?? "") === entry.original)) continue;
    const again = after !== entry.after && found?.version === entry.written ? entry.merged : undefined;
    if (again) seen.set(path, { ...found, version: again.ours, onDisk: entry.written });
    changes.set(path, { before: again?.base ?? entry.after, after });
  }
  const steps = await decide(tree, changes, seen, labels);
  await setAside(tree, steps, labels);

  const unsettled = steps.filter(({ path, conflict, target, onDisk }) => {
    return stands.get(path)?.conflict === "markers" && !conflict && target === onDisk;
  });
  const paths = unsettled.map(({ path }) => path);
  const marked = new Set(paths.length > 0 ? await site.call("marked", { root, paths, label: labels.ours }) : []);
  const entries = steps.flatMap((step): [string, Entry][] => {
    const entry = entryAfter(step, wanted.get(step.path)?.before ?? "", stands.get(step.path), earlier.get(step.path));
    return entry ? [[step.path, marked.has(step.path) ? { ...entry, conflict: "markers" } : entry]] : [];
  });
  for (const step of unsettled) if (marked.has(step.path)) step.conflict = "markers";

  const writes = writesOf(steps);
  const isNews = writes.length > 0 || received.states.join() !== work.state;
  let late: Brought["late_writes"] = [];
  if (!dryRun && isNews) {
    if (writes.length > 0) await options.beforeWriting?.();
    await store.keep(idsIn({ entries, writes }));
    const replaces = received.covered.filter((state) => state !== work.state);
    const note: BringNote = {
      kind: "bring",
      name: receiptName(work.pushId, work.state),
      receipt: { from: work.from, base: work.base, replaces, entries, writes: [], isCut: false },
      earlier: writes.length > 0 ? [...stands] : [],
    };
    late = lateWritesOf(await carryOut(tree, destination, steps, note, (run) => recordBrought(tree, run)));
  } else if (!dryRun) late = lateWritesOf(await site.call("lateWrites", destination));

  // Markers that come with the work are as much to be resolved as those that this run has made.
  for (const step of steps)
    if (work.marked.has(step.path) && (isWritten(step) || step.result === step.source)) step.conflict ??= "markers";

  const brought: Brought = {
    changed: [],
    unchanged: 0,
    kept: [],
    spared: [],
    conflicts: conflictsOf(steps),
    late_writes: late,
  };
  for (const step of steps.filter(({ conflict }) => !conflict)) {
    const { path, source, target, base } = step;
    const entry = stands.get(path);
    const change = work.changes.get(path);
    const isDiscarded = change !== undefined && change.after !== source;
    if (isDiscarded && step.result !== change.after) brought.spared.push(textOf(path));
    if (isWritten(step))
      brought.changed.push({ ...changeOf(step), ...((!change || isDiscarded) && { taken_back: true }) });
    else if (entry && base === source && target !== source && (entry.conflict || target !== entry.written))
      brought.kept.push(textOf(path));
    else if (!isDiscarded) brought.unchanged++;
  }
  return brought;
}

/** `last` is the path's latest entry, and `standing` the same if the file still comes from it. */
function entryAfter(step: Decision, before: string, standing?: Entry, last?: Entry): Entry | undefined {
  const { source: after, base, target, result, conflict, copy } = step;
  if (conflict === "changed_meanwhile") return standing;
  if (before === after) return undefined;
  if (standing?.after === after) return standing;
  const original = (standing ?? (last?.copy ? last : undefined))?.original ?? target;
  const merged = conflict === "markers" ? { base, ours: target } : undefined;
  return { before, after, original, written: result, conflict, copy, merged };
}

export async function recordBrought(
  { store }: WorkingTree,
  { note, done, missed, isCut }: Run<BringNote>,
): Promise<void> {
  const isMissed = ([path, { copy }]: [string, Entry]) => missed.has(path) || (copy !== undefined && missed.has(copy));
  const lacking = new Set([...missed, ...note.receipt.entries.filter(isMissed).map(([path]) => path)]);
  const entries = [
    ...note.receipt.entries.filter(([path]) => !lacking.has(path)),
    ...note.earlier.filter(([path]) => lacking.has(path)),
  ];
  await new Receipts(store).save(note.name, { ...note.receipt, entries, writes: done, isCut });
}
