import pLimit from "p-limit";
import { codeLimits } from "../../../contract/code.js";
import { saveRaw } from "../../../sync/description.js";
import { GitFailed } from "../../../sync/git.js";
import { changesBetween } from "../../../sync/revisions.js";
import { idOf, modeOf, type Version, type Versions } from "../../../sync/versions.js";
import { collidesWith } from "./refs.js";
import type { Target } from "./target.js";

/** Merges three versions of one path in a repository. Undefined for a conflict. */
export async function mergeVersions(
  target: Target,
  base: Version,
  ours: Version,
  theirs: Version,
): Promise<Version | undefined> {
  const pick = (part: (version: Version) => string) =>
    part(ours) === part(base) ? part(theirs) : [part(base), part(ours)].includes(part(theirs)) ? part(ours) : undefined;
  const whole = pick((version) => version);
  if (whole !== undefined) return whole;
  if (![base, ours, theirs].every((version) => version.startsWith("100"))) return undefined;
  const id = pick(idOf) ?? (await mergeLines(target, [ours, base, theirs].map(idOf)));
  return id && `${pick(modeOf)} ${id}`;
}

async function mergeLines({ git, site, store }: Target, ids: string[]): Promise<string | undefined> {
  const sizes = await git.lines(["cat-file", "--batch-check=%(objectsize)"], `${ids.join("\n")}\n`);
  if (!sizes.every((size) => Number(size) <= codeLimits.mergedTextBytes)) return undefined;
  const files = await Promise.all(
    ids.map(async (id) => {
      const path = store.newPath();
      await saveRaw(site, path, await git.run(["cat-file", "blob", id]));
      return path;
    }),
  );
  try {
    await git.run(["merge-file", "--quiet", ...files]);
  } catch (error) {
    // It fails for a conflict, and for a binary file.
    if (error instanceof GitFailed) return undefined;
    throw error;
  }
  return git.line("hash-object", "-w", "--no-filters", files[0] ?? "");
}

export interface TreeMerge {
  /** What to change in ours. */
  edits: Versions;
  conflicts: string[];
  /** Theirs is the same as the base. */
  wasEmpty: boolean;
}

/** A three-way merge that needs no index and no working files, and looks only at what has changed. It follows no rename. */
export async function mergeTrees(target: Target, base: string, ours: string, theirs: string): Promise<TreeMerge> {
  const [ourChanges, theirChanges] = await Promise.all([
    changesBetween(target.git, base, ours),
    changesBetween(target.git, base, theirs),
  ]);
  const collides = collidesWith([...ourChanges].flatMap(([path, { after }]) => (after ? path : [])));
  const merge: TreeMerge = { edits: new Map(), conflicts: [], wasEmpty: theirChanges.size === 0 };
  await pLimit(4).map(theirChanges, async ([path, { before, after }]) => {
    const own = ourChanges.get(path)?.after ?? before;
    const merged = after && collides(path) ? undefined : await mergeVersions(target, before, own, after);
    if (merged === undefined) merge.conflicts.push(path);
    else if (merged !== own) merge.edits.set(path, merged);
  });
  merge.conflicts.sort();
  return merge;
}
