import { mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { codeLimits } from "../../contract/code.js";
import { refusal } from "../../contract/errors.js";
import type { Workspace } from "../workspace.js";
import { Git, textOf } from "./git.js";
import { type Journal, LastApply } from "./last-apply.js";
import { locate, type TreeOptions } from "./locate.js";
import { type ConflictKind, hasMarkers, merge } from "./merge.js";
import { isFile, isSafe, isWithin, reach } from "./paths.js";
import { receive, unsafe } from "./receive.js";
import { type Scratch, withScratch } from "./scratch.js";
import { digest, readVersion, removeFile, removeIfEmpty, same, type Version, writeVersion } from "./versions.js";

export interface Applied {
  root: string;
  /** Files that took the workspace's changes cleanly. */
  changed: { path: string; status: "added" | "modified" | "deleted" }[];
  /** Files that had them already. */
  unchanged: number;
  /** `copy` has the workspace's version, where the local file was left as it is. */
  conflicts: { path: string; kind: ConflictKind; copy?: string | undefined }[];
}

/** Merges what changed in the workspace since the push into the working tree, three-way. The index stays. */
export async function applyChanges(workspace: Workspace, options: TreeOptions = {}): Promise<Applied> {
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
  const applied: Applied = { root, changed: [], unchanged: 0, conflicts: [] };
  // A path that only the last apply had is back to what was pushed.
  const sideOf = (side: string, path: string) =>
    paths.has(path) ? readVersion(join(sides, side), path) : last.version("before", path);
  const all = [...new Set([...paths, ...last.journal.keys()])].sort();
  const gone = new Set(all.filter((path) => !sideOf("after", path)));

  // Deletions go first, since they make room.
  for (const path of new Set([...gone, ...all])) {
    const [base, ours, theirs] = [sideOf("before", path), readVersion(root, path), sideOf("after", path)];
    let { version, conflict } = await merge(scratch, base, ours, theirs);
    const original = last.journal.get(path) ?? digest(ours);
    if (original !== digest(ours)) {
      const brought = last.version("after", path);
      if (conflict || !same(brought, theirs)) ({ version, conflict } = await merge(scratch, brought, ours, theirs));
      if (!conflict && hasMarkers(version) && !hasMarkers(theirs)) conflict = "markers";
    }
    if (version && !ours && obstacle(root, path)) [version, conflict] = [ours, "in_the_way"];

    const isChanged = !same(version, ours);
    if (isChanged && version) writeVersion(root, path, version);
    else if (isChanged) removeFile(root, path);

    const isRefused = conflict !== undefined && conflict !== "markers";
    if (paths.has(path) && !isRefused) journal.set(path, original);
    const shown = textOf(path);
    if (conflict)
      applied.conflicts.push({
        path: shown,
        kind: conflict,
        copy: isRefused && theirs ? setAside(root, path, theirs) : undefined,
      });
    else if (isChanged)
      applied.changed.push({ path: shown, status: !ours ? "added" : version ? "modified" : "deleted" });
    else applied.unchanged++;
  }
  return applied;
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
    if (!there || (isFile(there) && same(readVersion(root, copy), theirs))) return textOf(copy);
  }
}
