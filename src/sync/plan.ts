import type { ConflictKind } from "../contract/code-schemas.js";
import { type Changes, type Found, idOf, isSymlink, modeOf, type Version } from "./versions.js";

/** What becomes of one path. The *source* has changed it from the *base*, and the *target* may have too. */
export interface Step {
  path: string;
  base: Version;
  source: Version;
  target: Version;
  /** `merge` needs a look at the three contents. With `keep` and `conflict`, the target stays as it is. */
  action: "keep" | "write" | "delete" | "merge" | "conflict";
  result: Version;
  conflict?: ConflictKind | undefined;
  /** The part of the path that is in the way. */
  obstacle?: string | undefined;
}

const nothing: Found = { version: "" };

/** Decides each path that differs between the base and the source. Deletions come first, since they make room. */
export function plan(changes: Changes, target: Map<string, Found>): Step[] {
  const steps: Step[] = [];
  const deleted = new Set<string>();
  const paths = [...changes].sort(([one], [other]) => (one < other ? -1 : 1));

  for (const [path, { before, after }] of paths) {
    if (after) continue;
    const { version } = target.get(path) ?? nothing;
    const step = decide(path, before, after, version);
    steps.push(step);
    if (step.action === "delete") deleted.add(path);
  }
  for (const [path, { before, after }] of paths) {
    if (!after) continue;
    const { version, obstacle, inside } = target.get(path) ?? nothing;
    const step = decide(path, before, after, version);
    const isBlocked = obstacle !== undefined && !(inside ?? [obstacle]).every((file) => deleted.has(file));
    if (isBlocked && step.action === "write")
      steps.push({ ...step, action: "conflict", result: "", conflict: "in_the_way", obstacle });
    else steps.push(isBlocked ? { ...step, obstacle } : step);
  }
  return steps;
}

function decide(path: string, base: Version, source: Version, target: Version): Step {
  const step = (action: Step["action"], result: Version, conflict?: ConflictKind): Step => ({
    path,
    base,
    source,
    target,
    action,
    result,
    conflict,
  });
  if (source === base || source === target) return step("keep", target);
  if (target === base) return step(source ? "write" : "delete", source);
  if (!base) return step("conflict", target, "both_added");
  if (!target) return step("conflict", target, "deleted_here");
  if (!source) return step("conflict", target, "deleted_there");
  if ([base, source, target].some(isSymlink)) return step("conflict", target, "binary");

  const mode = modeOf(target) === modeOf(base) ? modeOf(source) : modeOf(target);
  const isTargets = idOf(source) === idOf(base) || idOf(source) === idOf(target);
  if (!isTargets && idOf(target) !== idOf(base)) return step("merge", `${mode} ${idOf(target)}`);
  const result = `${mode} ${idOf(isTargets ? target : source)}`;
  return step(result === target ? "keep" : "write", result);
}
