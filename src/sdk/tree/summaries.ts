import type { Brought, ConflictKind, Diff, FileChange, Merged, MovedBase } from "../../contract/code-schemas.js";
import { count, someOf } from "../../contract/wording.js";
import type { Applied } from "./apply.js";
import type { PushResult } from "./push.js";

// The words that the CLI and the MCP tools share.

/** Quoted where it could pass for more than one name. */
export const shown = (path: string) => (/[\p{C}"]/u.test(path) ? JSON.stringify(path) : path);

export const some = (paths: string[]) => someOf(paths.map(shown), 20);

/** `include` is how the reader asks for an ignored file. */
export function pushSummary(name: string, pushed: PushResult, include: string): string {
  const { root, history, files, written, deleted, kept, kept_head, left_out, snapshot_id } = pushed;
  return [
    `Pushed ${root} to ${name}: ${count(files, "file")}, ${written} written, ${deleted > 0 ? `${deleted} deleted there, ` : ""}${history ? "with" : "and no"} git history.`,
    kept > 0 && `${name} keeps its own changes to ${count(kept, "file")}.`,
    kept_head && `${name} stays on its own commit or branch.`,
    ...pushed.notes,
    ...conflictLines(pushed, { ours: "the workspace", theirs: "the push" }),
    snapshot_id && `Its files from before are in the snapshot ${snapshot_id}.`,
    left_out.length > 0 && `Left out, since git ignores them: ${some(left_out)}. Bring them with ${include}.`,
  ]
    .filter(Boolean)
    .join("\n");
}

const movedLines = (moved: MovedBase[] = []) =>
  moved.map(({ repository, commit }) => {
    const whose = repository === "." ? "Its base" : `The base of ${shown(repository)}`;
    return `${whose} has moved to ${commit.slice(0, 12)}. What came with that commit is left out: get it with git.`;
  });

export function diffSummary({ since, files, added, removed, base_moved }: Diff, against?: string): string {
  const from = since === "workspace" ? `against ${against}` : `since the ${since}`;
  const total = files === 0 ? `No changes ${from}.` : `${count(files, "file")} changed ${from}, +${added} -${removed}`;
  return [total, ...movedLines(base_moved)].join("\n");
}

const letter = (status: string) => status.charAt(0).toUpperCase();

export function changeLine({ path, status, from, added, removed }: FileChange): string {
  const size = added === null ? "binary" : `+${added} -${removed}`;
  return `${letter(status)} ${from === undefined ? "" : `${shown(from)} -> `}${shown(path)} (${size})`;
}

/** `ours` is the side that was written to. */
type Sides = { ours: string; theirs: string };

function reasonFor(kind: ConflictKind, { ours, theirs }: Sides): string {
  const stays = `the version of ${ours} stays`;
  return {
    markers: "both sides changed the same lines, which are marked",
    unresolved: `both sides changed the same lines, and it has markers already; ${stays}`,
    binary: `both sides changed it, and it is no text; ${stays}`,
    both_added: `${ours} has another file of that name, which stays`,
    deleted_here: `${ours} does not have it, and ${theirs} changed it`,
    deleted_there: `${theirs} deleted it, and ${ours} changed it; ${stays}`,
    in_the_way: `a file, symlink or directory of ${ours} is in its way`,
    changed_meanwhile: "it was written to just then, and stays as it is; run this again to bring it",
    unwritable: "it cannot be written; check its name and its permissions, and run this again",
    edited: "those lines were edited after the apply, so it stays as it is",
  }[kind];
}

function conflictLines({ conflicts, late_writes }: Pick<Brought, "conflicts" | "late_writes">, sides: Sides): string[] {
  return [
    ...conflicts.map(
      ({ path, kind, copy }) =>
        `CONFLICT ${shown(path)}: ${reasonFor(kind, sides)}.${copy ? ` The version of ${sides.theirs} is ${shown(copy)}` : ""}`,
    ),
    ...late_writes.map(
      ({ path, copy }) =>
        `A program wrote to the old ${shown(path)} as it was replaced. Those bytes are in ${shown(copy)}`,
    ),
  ];
}

/** The summary, then what needs attention, then the other files. `run` is the word for an apply or a merge. */
function broughtLines(
  start: string,
  brought: Brought & Pick<Merged, "base_moved">,
  sides: Sides,
  run: string,
  more: string[],
) {
  const { changed, unchanged, kept, spared, conflicts } = brought;
  const counts = [`${count(changed.length, "file")} changed`, unchanged > 0 && `${unchanged} up to date already`];
  const takenBack = ` (undoes an earlier ${run}: ${sides.theirs} took that change back)`;
  return [
    `${start}: ${[...counts, count(conflicts.length, "conflict")].filter(Boolean).join(", ")}.`,
    ...more,
    ...movedLines(brought.base_moved),
    ...conflictLines(brought, sides),
    spared.length > 0 &&
      `Kept, since git could not restore them, though ${sides.theirs} deleted or reset them: ${some(spared)}. With force, they are deleted or reset here too.`,
    kept.length > 0 &&
      `Left as they were resolved or edited after an earlier ${run}, so unlike those of ${sides.theirs}: ${some(kept)}.`,
    ...[true, undefined].flatMap((isTakenBack) =>
      changed
        .filter(({ taken_back }) => taken_back === isTakenBack)
        .map(({ path, status }) => `${letter(status)} ${shown(path)}${isTakenBack ? takenBack : ""}`),
    ),
  ].filter((line) => line !== false);
}

const local = { ours: "your tree", theirs: "the workspace" };

export function applyLines(applied: Applied): string[] {
  const { root, dry_run, resumed, in_progress } = applied;
  return broughtLines(
    `${dry_run ? "Nothing was written. Would apply" : "Applied"} to ${root}`,
    applied,
    local,
    "apply",
    [
      ...(resumed ? ["The last apply or undo had been cut short. This one has gone on from there."] : []),
      ...(in_progress
        ? [`A ${shown(in_progress)} stands half done in the workspace, so its files may have markers or lack work.`]
        : []),
    ],
  );
}

export function undoLines(undone: Applied): string[] {
  const start = undone.dry_run ? "Nothing was written. Would undo" : "Undid";
  const more = undone.still_pulled ? ["The server did not answer, so it still counts this work as pulled."] : [];
  return broughtLines(`${start} the last apply to ${undone.root}`, undone, local, "apply", more);
}

export function mergeLines(from: string, into: string, merged: Merged): string[] {
  const more = merged.snapshot_id ? [`Its files from before are in the snapshot ${merged.snapshot_id}.`] : [];
  return broughtLines(`Merged ${from} into ${into}`, merged, { ours: into, theirs: from }, "merge", more);
}
