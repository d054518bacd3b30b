import { codeLimits } from "../../contract/code.js";
import type { Diff, FileChange } from "../../contract/code-schemas.js";
import { nonsense } from "./answer.js";

export const statOptions = "--raw --numstat -z";

const statuses: Record<string, FileChange["status"]> = { A: "added", D: "deleted", R: "renamed" };

/** Git gives every file's status and paths first, and then every file's counts. */
export function parseStat(output: Buffer): Omit<Diff, "since"> {
  const fields = output.toString().split("\0");
  let at = 0;
  const next = () => fields[at++] ?? "";
  const changes: FileChange[] = [];
  while (fields[at]?.startsWith(":")) {
    const status = statuses[next().split(" ")[4]?.[0] ?? ""] ?? "modified";
    const from = status === "renamed" ? next() : undefined;
    changes.push({ path: next(), status, from, added: null, removed: null });
  }
  const totals = { files: changes.length, added: 0, removed: 0 };
  for (const change of changes) {
    const [, added, removed] = /^(\d{1,10}|-)\t(\d{1,10}|-)\t/.exec(next()) ?? [];
    if (!added || !removed) throw nonsense();
    if (change.from !== undefined) at += 2;
    if (added === "-" || removed === "-") continue;
    totals.added += change.added = Number(added);
    totals.removed += change.removed = Number(removed);
  }
  return { ...totals, changes: changes.slice(0, codeLimits.listedFiles) };
}
