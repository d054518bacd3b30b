import pLimit from "p-limit";
import { joined, textOf } from "../../../sync/bytes.js";
import { pairsOf, readRaw } from "../../../sync/description.js";
import { parentOf } from "../../../sync/paths.js";
import type { Target } from "./target.js";

const mostWorktrees = 1000;
const longestPath = 4096;

export const reflogMessage = ["-m", "coppice push"];

/** Where a pushed branch, tag or detached HEAD is kept while its own name is in use. */
const asideOf = (ref: string) =>
  ref.startsWith("refs/heads/") || ref === "HEAD"
    ? `refs/pushed/${ref.replace("refs/heads/", "")}`
    : ref.replace(/^refs\/([^/]+)/, "refs/pushed-$1");

const isAside = (ref: string) => /^refs\/pushed[/-]/.test(ref);

export const shortName = (ref: string) => ref.replace(/^refs\/(heads\/|tags\/|remotes\/)?/, "");

/** The name under which the workspace finds a pushed ref that could not have its own. */
export const asideName = (ref: string) => shortName(asideOf(ref || "HEAD"));

export interface Refs {
  ids: Map<string, string>;
  targets: Map<string, string>;
  /** The branches that a worktree has checked out, or is rebasing or bisecting. */
  inUse: Set<string>;
}

export async function readRefs({ site, git, commonDir }: Target): Promise<Refs> {
  const format = "--format=%(objectname) %(refname) %(symref)";
  const worktrees = await site.call("list", { path: `${commonDir}/worktrees` });
  const dirs = [commonDir, ...worktrees.slice(0, mostWorktrees).map((name) => `${commonDir}/worktrees/${name}`)];
  const files = dirs.flatMap((dir) =>
    ["HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"].map((name) => `${dir}/${name}`),
  );
  const [lines, names] = await Promise.all([
    git.lines(["for-each-ref", `${format} %(if)%(worktreepath)%(then)used%(end)`]),
    pLimit(8).map(files, (file) => readRaw(site, file, longestPath)),
  ]);
  const branchIn = (text: string) => `refs/heads/${text.replace(/^(ref: )?refs\/heads\/|\n$/g, "")}`;
  const refs: Refs = { ids: new Map(), targets: new Map(), inUse: new Set(names.map(branchIn)) };
  for (const [id = "", ref = "", target, used] of lines.map((line) => line.split(" "))) {
    if (target) refs.targets.set(ref, target);
    else refs.ids.set(ref, id);
    if (used) refs.inUse.add(ref);
  }
  return refs;
}

function* parentsOf(path: string): Generator<string> {
  for (let above = parentOf(path.slice(0, longestPath)); above; above = parentOf(above)) yield above;
}

/** Tells whether a name is above or below one of these, as a file cannot be. */
export function collidesWith(names: Iterable<string>): (name: string) => boolean {
  const files = new Set(names);
  const directories = new Set([...files].flatMap((name) => [...parentsOf(name)]));
  return (name) => directories.has(name) || [...parentsOf(name)].some((above) => files.has(above));
}

/**
 * Refs follow the push. One that is in use, or that the workspace has moved, stays, and the pushed one is put beside it.
 * Gives those refs.
 */
export async function bringRefs(target: Target, force: boolean, detachedAt?: string): Promise<string[]> {
  const { git, pushed } = target;
  const { ids, targets, inUse } = await readRefs(target);
  const wanted = new Map(pairsOf(pushed.files.refs).map(([id, ref]) => [ref, id]));
  const { commit, branch } = pushed.head;
  if (commit && branch) wanted.set(branch, commit);
  const given = new Map(pairsOf(target.last.refs).map(([id, ref]) => [ref, id]));

  const gone = [...given]
    .filter(([ref, id]) => !wanted.has(ref) && ids.get(ref) === id && !inUse.has(ref))
    .map(([ref]) => ref);
  const deletions = gone.map((ref) => `delete ${ref} ${ids.get(ref)}`);
  for (const ref of gone) ids.delete(ref);
  for (const [ref, to] of targets)
    if (gone.includes(to) && ref.startsWith("refs/remotes/")) deletions.push(`delete ${ref}`);
  for (const ref of given.keys()) if (!wanted.has(ref) && !ids.has(ref)) given.delete(ref);

  const isBlocked = collidesWith([...ids.keys(), ...targets.keys()]);
  const fateOf = async (ref: string, id: string): Promise<"move" | "aside" | "leave"> => {
    const now = ids.get(ref);
    if (now === id) return "leave";
    if (inUse.has(ref) || targets.has(ref) || (!now && isBlocked(ref))) return "aside";
    if (force || now === given.get(ref)) return "move";
    if (!now) return id === given.get(ref) ? "leave" : "move";
    if (ref.startsWith("refs/remotes/"))
      return id === given.get(ref) || (await target.contains(now, id)) ? "leave" : "move";
    return ref.startsWith("refs/heads/") && id !== given.get(ref) && (await target.contains(id, now))
      ? "move"
      : "aside";
  };
  const fates = await pLimit(4).map(wanted, async ([ref, id]) => ({ ref, id, fate: await fateOf(ref, id) }));
  if (commit && !branch && detachedAt !== commit) fates.push({ ref: "HEAD", id: commit, fate: "aside" });

  const updates: string[] = [];
  const update = (ref: string, id: string) =>
    updates.push(`update ${ref} ${id} ${ids.get(ref) ?? "0".repeat(id.length)}`);
  const asides = new Set<string>();
  const news: string[] = [];
  for (const { ref, id, fate } of fates) {
    if (fate === "move") update(ref, id);
    // A branch that began in the workspace stays its own, even once the user has a copy.
    if (fate === "move" || (ids.get(ref) === id && (given.has(ref) || ref === branch))) given.set(ref, id);
    if (fate !== "aside") continue;
    asides.add(asideOf(ref));
    if (ids.get(asideOf(ref)) !== id) update(asideOf(ref), id);
    if (id !== given.get(ref)) news.push(ref);
  }
  for (const ref of ids.keys())
    if (isAside(ref) && !asides.has(ref) && !wanted.has(ref)) deletions.push(`delete ${ref}`);

  // One transaction cannot both delete `a` and create `a/b`.
  for (const commands of [deletions, updates])
    if (commands.length > 0)
      await git.run(["update-ref", "--no-deref", ...reflogMessage, "--stdin"], joined(commands, "\n"));
  await target.record({
    refs: joined(
      Array.from(given, ([ref, id]) => `${id} ${ref}`),
      "\n",
    ),
  });
  for (const [ref, to] of pairsOf(pushed.files.symrefs))
    if (targets.get(ref) !== to && !ids.has(ref) && !isBlocked(ref))
      await git.run(["symbolic-ref", textOf(ref), textOf(to)]);
  return news;
}
