import { mkdir, readdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { codeLimits } from "../../contract/code.js";
import { refusal } from "../../contract/errors.js";
import type { Workspace } from "../workspace.js";
import { Git, textOf } from "./git.js";
import { type Entry, type Journal, LastApply } from "./last-apply.js";
import { locate, type TreeOptions } from "./locate.js";
import { type ConflictKind, hasMarkers, type Merged, merge } from "./merge.js";
import { isFile, isSafe, isWithin, reach } from "./paths.js";
import { receive, unsafe } from "./receive.js";
import { baseOf, requireRelated, sourceOf } from "./related.js";
import { type Scratch, withScratch } from "./scratch.js";
import { digest, readVersion, removeFile, removeIfEmpty, same, type Version, writeVersion } from "./versions.js";

export interface ApplyOptions extends TreeOptions {
  /** Apply even to a directory that seems to hold another project. */
  force?: boolean | undefined;
}

export interface Applied {
  root: string;
  /** Files that took the workspace's changes cleanly. `taken_back`: it has dropped a change that was applied earlier. */
  changed: { path: string; status: "added" | "modified" | "deleted"; taken_back?: true }[];
  /** Files that had them already. */
  unchanged: number;
  /** Files that were resolved or edited since an earlier apply, and to which the workspace has nothing to add. */
  kept: string[];
  /** `copy` has the workspace's version, where the local file was left as it is. */
  conflicts: { path: string; kind: ConflictKind; copy?: string | undefined }[];
}

/** Merges what changed in the workspace since the push into the working tree, three-way. The index stays. */
export async function applyChanges(workspace: Workspace, options: ApplyOptions = {}): Promise<Applied> {
  const { dir, top, confined } = await locate(options);
  return withScratch(async (scratch) => {
    const { about, pack } = await workspace.code.changes({ signal: options.signal });
    await receive(scratch.git, pack, [about.before, about.after]);
    if (confined && about.repository)
      throw refusal("outside_roots", {
        detail: `The workspace has a whole repository, and only its part ${dir} is inside the roots.`,
      });
    const root = (about.repository && top) || dir;
    const last = await LastApply.open(root, about);
    return last.replace(async (sides, journal) => {
      const refuseUnsafe = await guard(root, top);
      const checkOut = async (side: "before" | "after") => {
        const paths = await pathsOf(scratch.git, about[side]);
        paths.forEach(refuseUnsafe);
        const into = join(sides, side);
        await mkdir(into);
        await scratch.git
          .with({ GIT_WORK_TREE: into, GIT_INDEX_FILE: join(scratch.dir, side) })
          .run(["read-tree", "--reset", "-u", about[side]]);
        return paths;
      };
      const paths = new Set([...(await checkOut("before")), ...(await checkOut("after"))]);
      if (!options.force && about.source !== sourceOf(root) && (await readdir(root)).length > 0)
        await requireRelated(workspace.code, await baseOf(workspace.code, options.signal), root, root === top);
      options.signal?.throwIfAborted();
      return mergeAll({ root, sides, paths, scratch, last, journal });
    });
  });
}

/** A small pack can stand for any amount of data, so sizes are checked before anything is written. */
async function pathsOf(git: Git, tree: string): Promise<string[]> {
  let total = 0;
  return (await git.list(["ls-tree", "-rlz", tree])).map((entry) => {
    const [, size, path = ""] = /^\d+ blob \w+ +(\d+)\t(.*)$/s.exec(entry) ?? [];
    if (!size) throw unsafe(`The workspace sent something that is no file: ${JSON.stringify(textOf(entry))}.`);
    total += Number(size);
    if (Number(size) <= codeLimits.appliedFileBytes && total <= codeLimits.appliedBytes) return path;
    throw refusal("diff_too_large", {
      detail: `At ${JSON.stringify(textOf(path))}, the changes pass 1 GiB for a file or 8 GiB in all.`,
      remedy: "Nothing was changed. Delete or ignore such files in the workspace, or bring them with `coppice cp`.",
    });
  });
}

async function guard(root: string, top: string | undefined): Promise<(path: string) => void> {
  // A repository's own directory can be in its working tree under any name.
  const own =
    top && (await realpath(textOf(await new Git(top).line("rev-parse", "--path-format=absolute", "--git-common-dir"))));
  return (path) => {
    const lower = join(root, textOf(path)).toLowerCase();
    if (!isSafe(path) || (own && !isWithin(own, root) && isWithin(own.toLowerCase(), lower)))
      throw unsafe(`The workspace has a file at ${JSON.stringify(textOf(path))}, where a pull never writes.`);
  };
}

interface Work {
  root: string;
  sides: string;
  paths: Set<string>;
  scratch: Scratch;
  last: LastApply;
  journal: Journal;
}

async function mergeAll({ root, sides, paths, scratch, last, journal }: Work): Promise<Applied> {
  const applied: Applied = { root, changed: [], unchanged: 0, kept: [], conflicts: [] };
  const standing = await last.standing(scratch);
  // A path that only the last apply had is back to what was pushed.
  const sideOf = (side: string, path: string) =>
    paths.has(path) ? readVersion(join(sides, side), path) : last.version("before", path);
  const all = [...new Set([...paths, ...standing.keys()])].sort();
  const gone = new Set(all.filter((path) => !sideOf("after", path)));

  // Deletions go first, since they make room.
  for (const path of new Set([...gone, ...all])) {
    const [base, ours, theirs] = [sideOf("before", path), readVersion(root, path), sideOf("after", path)];
    const entry = standing.get(path);
    const brought = entry && last.version("after", path);
    const isOld = entry !== undefined && same(brought, theirs);
    const isOpen = entry?.copy !== undefined && same(readVersion(root, entry.copy), brought);

    const isNothingToUndo = same(base, theirs) && digest(ours) === entry?.original;
    const isBuiltOn = entry && !isNothingToUndo && builtOn(entry, ours, base, isOpen && !same(ours, brought));
    let { version, conflict }: Merged = await merge(scratch, isBuiltOn ? brought : base, ours, theirs);
    if (entry && !conflict && hasMarkers(version) && !hasMarkers(theirs)) conflict = "markers";
    if (version && !ours && obstacle(root, path)) [version, conflict] = [ours, "in_the_way"];
    if (isOld && isRefused(entry.conflict) && !isOpen && conflict) [version, conflict] = [ours, undefined];

    const isChanged = !same(version, ours);
    if (isChanged && version) writeVersion(root, path, version);
    else if (isChanged) removeFile(root, path);

    const copy = isRefused(conflict) && theirs ? setAside(root, path, theirs) : undefined;
    const settled = isOld && !isChanged ? entry.conflict : undefined;
    if (paths.has(path))
      journal.set(path, { original: entry?.original ?? digest(ours), conflict: conflict ?? settled, copy });
    const shown = textOf(path);
    if (conflict) applied.conflicts.push({ path: shown, kind: conflict, copy: copy && textOf(copy) });
    else if (isChanged) {
      const status = !ours ? "added" : version ? "modified" : "deleted";
      applied.changed.push({ path: shown, status, ...(!paths.has(path) && { taken_back: true }) });
    } else if (isOld && !same(ours, theirs) && (settled || !(await holds(scratch, base, ours, theirs))))
      applied.kept.push(shown);
    else applied.unchanged++;
  }
  return applied;
}

const isRefused = (conflict: ConflictKind | undefined) => conflict !== undefined && conflict !== "markers";

/** Whether the local file comes from what the last apply brought, or from the user's decision on that. */
function builtOn({ original, conflict }: Entry, ours: Version | undefined, base: Version | undefined, isOpen: boolean) {
  if (conflict === "markers") return true;
  // To clear the way for a version that was set aside is to ask for it.
  if (conflict && (isOpen || same(ours, base))) return false;
  return digest(ours) !== original;
}

async function holds(scratch: Scratch, ...[base, ours, theirs]: (Version | undefined)[]): Promise<boolean> {
  const { version, conflict } = await merge(scratch, base, ours, theirs);
  return !conflict && same(version, ours);
}

/** The part of a path that keeps a new file from being there. An empty directory gives way. */
function obstacle(root: string, path: string): string | undefined {
  const { at, stats } = reach(root, path);
  return !stats || (stats.isDirectory() && removeIfEmpty(root, at)) ? undefined : at;
}

/** Puts the workspace's version beside the local one, or beside what is in its way, and overwrites nothing. */
function setAside(root: string, path: string, theirs: Version): string {
  const { at, stats } = reach(root, path);
  const stem = stats ? at : path;
  for (let number = 1; ; number++) {
    const copy = `${stem}.workspace${number > 1 ? `-${number}` : ""}${path.slice(stem.length)}`;
    const there = reach(root, copy).stats;
    if (!there) writeVersion(root, copy, theirs);
    if (!there || (isFile(there) && same(readVersion(root, copy), theirs))) return copy;
  }
}
