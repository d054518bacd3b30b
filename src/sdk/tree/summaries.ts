import type { Diff, FileChange } from "../../contract/code-schemas.js";
import { count, someOf } from "../../contract/wording.js";
import type { Applied } from "./apply.js";
import type { PulledBranch } from "./branch.js";
import type { ConflictKind } from "./merge.js";
import type { PushResult } from "./push.js";

// The words that the CLI and the MCP tools share.

/** Quoted where it could pass for more than one name. */
const shown = (path: string) => (/[\p{C}"]/u.test(path) ? JSON.stringify(path) : path);

const some = (paths: string[]) => someOf(paths.map(shown), 20);

/** `include` is how the reader asks for an ignored file. */
export function pushSummary(name: string, pushed: PushResult, include: string): string {
  const { root, history, files, written, deleted, kept, kept_head, left_out, snapshot_id } = pushed;
  return [
    `Pushed ${root} to ${name}: ${count(files, "file")}, ${written} written, ${deleted > 0 ? `${deleted} deleted there, ` : ""}${history ? "with" : "and no"} git history.`,
    kept > 0 && `${name} keeps its own changes to ${count(kept, "file")}.`,
    kept_head && `${name} stays on its own commit or branch.`,
    snapshot_id && `Its files from before are in the snapshot ${snapshot_id}.`,
    left_out.length > 0 && `Left out, since git ignores them: ${some(left_out)}. Bring them with ${include}.`,
  ]
    .filter(Boolean)
    .join("\n");
}

export function diffSummary({ since, files, added, removed }: Diff, against?: string): string {
  const from = since === "workspace" ? `against ${against}` : `since the ${since}`;
  return files === 0 ? `No changes ${from}.` : `${count(files, "file")} changed ${from}, +${added} -${removed}`;
}

const letter = (status: string) => status.charAt(0).toUpperCase();

export function changeLine({ path, status, from, added, removed }: FileChange): string {
  const size = added === null ? "binary" : `+${added} -${removed}`;
  return `${letter(status)} ${from === undefined ? "" : `${shown(from)} -> `}${shown(path)} (${size})`;
}

/** `apply` is how the reader asks for a merge into the working tree. */
export function branchSummary(
  { branch, commit, outcome, uncommitted, submodules_left_out }: PulledBranch,
  apply: string,
): string {
  const state = { created: "is new, at", updated: "has moved to", unchanged: "was already at" }[outcome];
  return [
    `The branch ${branch} ${state} ${commit.slice(0, 12)}.${uncommitted ? " Its last commit holds the uncommitted work." : ""}`,
    submodules_left_out.length > 0 &&
      `Not on it: the changes and commits inside ${some(submodules_left_out)}. Bring those files with ${apply}.`,
  ]
    .filter(Boolean)
    .join("\n");
}

const reasons: Record<ConflictKind, string> = {
  markers: "both sides changed the same lines, which are marked",
  binary: "both sides changed it, and it is no text; yours is kept",
  both_added: "you have another file of that name; yours is kept",
  deleted_here: "you do not have it, and the workspace changed it",
  deleted_there: "the workspace deleted it, and you changed it; yours is kept",
  in_the_way: "a file, symlink or directory of yours is in its way",
};

/** The summary, then the conflicts, then the other files. */
export function applyLines({ root, changed, unchanged, kept, conflicts }: Applied): string[] {
  const counts = [`${count(changed.length, "file")} changed`, unchanged > 0 && `${unchanged} up to date already`];
  return [
    `Applied to ${root}: ${[...counts, count(conflicts.length, "conflict")].filter(Boolean).join(", ")}.`,
    ...conflicts.map(
      ({ path, kind, copy }) =>
        `CONFLICT ${shown(path)}: ${reasons[kind]}.${copy ? ` The workspace's is ${shown(copy)}` : ""}`,
    ),
    ...(kept.length > 0
      ? [`Left as you resolved or edited them after an earlier apply, so unlike the workspace's: ${some(kept)}.`]
      : []),
    ...changed
      .filter(({ taken_back }) => taken_back)
      .map(
        ({ path, status }) =>
          `${letter(status)} ${shown(path)} (undoes an earlier apply: the workspace took that change back)`,
      ),
    ...changed.filter(({ taken_back }) => !taken_back).map(({ path, status }) => `${letter(status)} ${shown(path)}`),
  ];
}
