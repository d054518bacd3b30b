import { z } from "zod";
import { joined } from "./bytes.js";
import type { LateWrite } from "./displaced.js";
import { type Labels, mergeTexts } from "./merge.js";
import { plan, type Step } from "./plan.js";
import { parseRecord, Version } from "./records.js";
import { byRepository } from "./repository.js";
import { type Changes, type Found, idOf, isSymlink, modeOf, type Versions } from "./versions.js";
import type { WorkingTree } from "./working-tree.js";
import { type Destination, outcomes, type Write } from "./writer.js";

// Push, apply, merge and undo are this one operation: `survey` the target, `decide` each path, and `carryOut` that.

/** What the plan takes a path to hold. Where that is not what lies there, `onDisk` says what does. */
export type Seen = Found & { onDisk?: Found["version"]; isHidden?: true };

export interface Decision extends Step {
  onDisk: Step["target"];
  /** Where the source's version goes, beside a target that stays. */
  copy?: string | undefined;
  /** That is there already. */
  isCopied?: boolean;
  /** One side of a merge changed only the line ends. */
  isOneSided?: boolean;
}

/** The commit that each repository's work starts from, by its prefix. */
export type Anchors = Map<string, string>;

/** What the target has at each path of the changes, as its own git sees that. */
export async function survey(tree: WorkingTree, changes: Changes, anchors: Anchors = new Map()) {
  const { root, site, traits } = tree;
  const inside = [...changes.values()].filter(({ after }) => !after).length;
  const seen: Map<string, Seen> = await site.call("look", { root, paths: [...changes.keys()], inside });
  // A mode that the disk cannot show is taken from the side with the same content, or else from the base.
  if (traits.hasModes === false || traits.hasSymlinks === false)
    for (const [path, found] of seen) {
      const { before = "", after = "" } = changes.get(path) ?? {};
      const like = idOf(found.version) === idOf(after) ? after : before || after;
      const isUnseen = isSymlink(like) ? traits.hasSymlinks === false : traits.hasModes === false;
      if (found.version && like && isUnseen && !isSymlink(found.version))
        found.version = `${modeOf(like)} ${idOf(found.version)}`;
    }

  const absent = [...changes].filter(([path, { before }]) => before && !seen.has(path)).map(([path]) => path);
  if (absent.length === 0) return seen;
  const bases = new Map(absent.map((path) => [path, changes.get(path)?.before ?? ""]));
  for (const [path, version] of await hiddenVersions(tree, bases, anchors))
    seen.set(path, { version, onDisk: "", isHidden: true });
  return seen;
}

/** Those of these paths that a sparse checkout leaves out. Each has its base's version, unless the index has news. */
export async function hiddenVersions(tree: WorkingTree, bases: Versions, anchors: Anchors): Promise<Versions> {
  const { hidden, repositories } = await tree.scan();
  const versions = new Map([...bases].filter(([path]) => hidden.has(path)));
  const differing = [...versions.keys()].filter((path) => hidden.get(path) !== bases.get(path));
  const changed: Versions = new Map();
  for (const [repository, paths] of byRepository(repositories, differing)) {
    const anchor = anchors.get(repository.prefix);
    const anchored = anchor ? await repository.versionsAt(anchor, paths) : undefined;
    for (const path of paths) if (hidden.get(path) !== anchored?.get(path)) changed.set(path, hidden.get(path) ?? "");
  }
  return new Map([...versions, ...(await tree.checkedOut(changed))]);
}

/** Plans, and merges texts. It writes nothing in the tree. Every version that would be replaced is in the scratch afterwards. */
export async function decide(
  tree: WorkingTree,
  changes: Changes,
  seen: Map<string, Seen>,
  labels: Labels,
): Promise<Decision[]> {
  const steps: Decision[] = plan(changes, seen).map((step) =>
    Object.assign(step, { onDisk: seen.get(step.path)?.onDisk ?? step.target }),
  );
  const needsContent = ({ action, conflict, result, onDisk }: Decision) =>
    action === "merge" || conflict === "deleted_there" || result !== onDisk;
  const touched = steps.filter(needsContent);
  const changed = await tree.capture(new Map(touched.map(({ path, onDisk }) => [path, onDisk])));
  for (const step of touched) if (changed.has(step.path)) refuse(step, "changed_meanwhile");

  // A file with other line ends than the base's may be untouched all the same, and then the other side can delete it.
  const merges = steps.filter(({ action, conflict }) => action === "merge" || conflict?.startsWith("deleted_"));
  const sides = merges.map(({ target, base, source }) =>
    source && target ? { ours: target, base, theirs: source } : { ours: target || source, base, theirs: base },
  );
  const merged = await mergeTexts(tree.store, sides, labels);
  const isUntouched = ({ action, base, target, source }: Decision, at: number) =>
    action !== "merge" && merged[at]?.was === "untouched" && modeOf(target || source) === modeOf(base);
  const untouched = merges.filter(isUntouched);
  // Planned again, since a deletion may clear the way for other paths.
  const rebased = untouched.map(
    ({ path, target, source }) => [path, { before: target || source, after: source }] as const,
  );
  if (rebased.length > 0) return decide(tree, new Map([...changes, ...rebased]), seen, labels);

  for (const [at, step] of merges.entries()) {
    const text = merged[at];
    if (step.action !== "merge") continue;
    if (!text) refuse(step, "binary");
    else if (text.conflicts && text.was === "marked") refuse(step, "unresolved");
    else {
      step.result = `${modeOf(step.result)} ${idOf(text.version)}`;
      step.isOneSided = text.was === "untouched" || text.was === "nothing new";
      if (text.conflicts) step.conflict = "markers";
    }
  }
  return steps;
}

/** Leaves the target as it is. */
export function refuse(step: Decision, conflict: NonNullable<Step["conflict"]>): void {
  Object.assign(step, { action: "conflict", conflict, result: step.onDisk, target: step.onDisk, copy: undefined });
}

/** Finds each source that cannot go to its own path a place beside that, or beside what is in its way. */
export async function setAside(tree: WorkingTree, steps: Decision[], { theirs }: Labels): Promise<void> {
  const taken = new Set(steps.filter(({ result }) => result).map(({ path }) => path));
  let left = steps.filter(
    ({ action, source, conflict }) => action === "conflict" && source && conflict !== "changed_meanwhile",
  );
  for (let number = 1; left.length > 0; number++) {
    for (const step of left) {
      const stem = step.obstacle ?? step.path;
      step.copy = `${stem}.${theirs}${number > 1 ? `-${number}` : ""}${step.path.slice(stem.length)}`;
    }
    const there = await tree.site.call("look", {
      root: tree.root,
      paths: left.map(({ copy = "" }) => copy),
      inside: 0,
    });
    left = left.filter((step) => {
      const { copy = "", source } = step;
      step.isCopied = idOf(there.get(copy)?.version ?? "") === idOf(source);
      return taken.has(copy) || (there.has(copy) && !step.isCopied);
    });
  }
}

/** A path that a sparse checkout leaves out stays out, unless it changes. */
export const isWritten = ({ result, target, onDisk }: Decision) =>
  result !== onDisk && (result !== target || onDisk !== "");

export function writesOf(steps: Decision[]): Write[] {
  const writes = steps.filter(isWritten).map(({ path, onDisk, result }): Write => [path, onDisk, result]);
  for (const { copy, isCopied, source } of steps) if (copy && !isCopied) writes.push([copy, "", source]);
  return [...writes.filter(([, , to]) => !to), ...writes.filter(([, , to]) => to)];
}

/** How far a run came. */
export interface Run<Note> {
  note: Note;
  done: Write[];
  missed: Set<string>;
  /** It did not reach its end. */
  isCut: boolean;
}

/**
 * Writes, and turns each step that met a surprise into a conflict. `record` must put down what came of it, also when
 * the run is cut: now if it can, or else when the next run calls `closeJournal`.
 */
export async function carryOut<Note>(
  tree: WorkingTree,
  destination: Destination,
  steps: Decision[],
  note: Note,
  record: (run: Run<Note>) => Promise<void>,
): Promise<LateWrite[]> {
  const { site, store } = tree;
  const writes = writesOf(steps);
  const ids = joined(
    writes.filter(([, , to]) => to).map(([, , to]) => idOf(to)),
    "\n",
  );
  const contents = ids ? store.git.stream(["cat-file", "--batch", "--buffer"], ids) : undefined;
  const written = await site.call("write", { ...destination, writes, note: JSON.stringify(note) }, contents);
  const run = runOf(note, writes, written, false);
  const refused = new Set(writes.filter((_, at) => written[at] === outcomes.refused).map(([path]) => path));
  for (const step of steps) {
    const missed = [step.path, step.copy].find((path) => path !== undefined && run.missed.has(path));
    if (missed !== undefined) refuse(step, refused.has(missed) ? "unwritable" : "changed_meanwhile");
  }
  await record(run);
  await tree.scanner.keepModes(new Map(run.done.map(([path, , to]) => [path, to])));
  await site.call("remove", { paths: [`${destination.journal}/plan`, destination.journal] });
  return site.call("lateWrites", destination);
}

function runOf<Note>(note: Note, writes: Write[], letters: string, isCut: boolean): Run<Note> {
  const done = writes.filter((_, at) => letters[at] === outcomes.done);
  const missed = new Set(writes.filter((_, at) => letters[at] !== outcomes.done).map(([path]) => path));
  return { note, done, missed, isCut };
}

export const Writes = z.array(z.tuple([z.string(), Version, Version]));

/** Records how far a run that was cut had come, so that the next plan brings the rest. Resolves to whether one was. */
export async function closeJournal<Note>(
  { site }: WorkingTree,
  destination: Destination,
  schema: z.ZodType<Note>,
  record: (run: Run<Note>) => Promise<void>,
): Promise<boolean> {
  const found = await site.call("recover", destination);
  if (!found) return false;
  const path = `${destination.journal}/plan`;
  const writes = parseRecord(JSON.stringify(found.writes), path, Writes);
  await record(runOf(parseRecord(found.note, path, schema), writes, found.outcomes, true));
  await site.call("remove", { paths: [path, destination.journal] });
  return true;
}
