import pLimit from "p-limit";
import { joined, rawOf, textOf } from "../../../sync/bytes.js";
import { isTrue, itemsOf, settingsOf, withoutFilters } from "../../../sync/description.js";
import type { Git } from "../../../sync/git.js";
import { emptyTreeOf } from "../../../sync/head.js";
import { changesBetween, rawDiff } from "../../../sync/revisions.js";
import { type Changes, idOf, parseChanges } from "../../../sync/versions.js";
import { editFile } from "./drafts.js";
import { refreshFiltered, standInFilters } from "./filters.js";
import type { HeadPlan } from "./head.js";
import { mergeVersions } from "./merge-trees.js";
import { collidesWith } from "./refs.js";
import { someOf, type Target } from "./target.js";

/** What an index has at each path: `MODE ID`, or for a conflict a line of `MODE ID STAGE` for each stage, or nothing. */
type Entries = Map<string, string>;

const emptyBlobs = [
  "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
  "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
];
const isConflict = (entry: string) => / [1-3]$/.test(entry);

/** Reads the input of `git update-index -z --index-info`, or the output of `git ls-files -zs`. */
function entriesOf(list: string): Entries {
  const entries: Entries = new Map();
  for (const item of itemsOf(list)) {
    const [, mode = "", id, stage = "0", path = ""] =
      /^(\d+) (?:[a-z]+ )?(\w{40,64})(?: (\d))?\t(.+)$/s.exec(item) ?? [];
    const stages = [...(entries.get(path) ?? "").split("\n", 2), `${mode} ${id} ${stage}`]
      .filter(isConflict)
      .join("\n");
    if (path) entries.set(path, Number(mode) === 0 ? "" : stage === "0" ? `${mode} ${id}` : stages);
  }
  return entries;
}

/** Removals go first, since they make room. */
function indexInfoOf(entries: Entries, hash: string): string {
  const none = "0".repeat(emptyTreeOf(hash).length);
  const added = [...entries].flatMap(([path, entry]) =>
    entry ? entry.split("\n").map((line) => `${line}\t${path}`) : [],
  );
  return joined([...Array.from(entries.keys(), (path) => `0 ${none}\t${path}`), ...added]);
}

const flagFiles = ["skipped", "assumed"] as const;

/** What the user has staged means nothing on another commit. */
function wantedOf({ pushed }: Target, { to }: HeadPlan) {
  const { staged, intended, skipped, assumed } = pushed.files;
  return {
    skipped,
    assumed,
    ...(to.commit === pushed.head.commit ? { staged, intended } : { staged: "", intended: "" }),
  };
}

/** Whether the push has anything to do in the index. */
export function changesIndex(target: Target, plan: HeadPlan): boolean {
  const { last } = target;
  if (plan.isBusy) return false;
  const wanted = wantedOf(target, plan);
  const names = [...flagFiles, ...(isOnPushed(target, plan) ? (["staged", "intended"] as const) : [])];
  return (
    plan.from.commit !== plan.to.commit ||
    last["next-staged"] !== "" ||
    names.some((name) => last[name] !== wanted[name])
  );
}

const isOnPushed = ({ pushed }: Target, { to }: HeadPlan) => to.commit === pushed.head.commit;

/**
 * Takes the index along with HEAD, and brings what the user has staged. What the workspace has staged stays, unless it
 * is to `reset`. False if someone else wrote the index meanwhile.
 */
export async function updateIndex(target: Target, plan: HeadPlan, reset: boolean): Promise<boolean> {
  const { pushed, last, site, dir } = target;
  const wanted = wantedOf(target, plan);
  const isStaying = !isOnPushed(target, plan) && plan.from.commit === plan.to.commit;
  if (isStaying) Object.assign(wanted, { staged: last.staged, intended: last.intended });
  const filters = await standInFilters(target);
  const unfiltered = withoutFilters(target.git, filters);

  const isDone = await editFile(target, `${target.gitDir}/index`, async (draft) => {
    const git = unfiltered.with({ GIT_INDEX_FILE: draft, GIT_LITERAL_PATHSPECS: "1" });
    // Without -i, even a reset refuses a skip-worktree or assume-unchanged entry whose file has changed.
    if (reset) await git.run(["read-tree", "-i", "--reset", plan.to.commit || emptyTreeOf(pushed.hash)]);
    const { brought, merged } = reset
      ? { brought: entriesOf(wanted.staged), merged: [] }
      : await editsOf(target, git, plan, wanted.staged);
    const edits: Entries = new Map([...brought, ...merged]);
    const flags = await flagsOf(target, git, edits, reset);
    if (edits.size > 0) {
      await target.record({ "next-staged": last["next-staged"] + indexInfoOf(brought, pushed.hash) });
      await git.run(["update-index", "-z", "--index-info"], indexInfoOf(edits, pushed.hash));
    }
    for (const [option, paths] of flags)
      if (paths.length > 0) await git.run(["update-index", "-z", option, "--stdin"], joined(paths));
    const intended = isStaying ? [] : await site.call("present", { root: dir, paths: itemsOf(wanted.intended) });
    if (intended.length > 0)
      await git.run(["add", "-Nf", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"], joined(intended));
    await git.run(
      ["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", "--force-write-index"],
      "",
      1,
    );
    if (filters.length > 0) await refreshFiltered(target, git, draft);
    return true;
  });
  if (isDone) await target.record(wanted);
  return isDone;
}

/** How the index differs from a commit. */
async function stagedOver(git: Git, commit: string): Promise<Changes> {
  const fields = await git.list(["diff-index", "--cached", ...rawDiff, commit, "--"]);
  const staged = parseChanges(fields);
  if (fields.some((field, at) => at % 2 === 0 && field.endsWith("U")))
    for (const [path, after] of entriesOf(await git.run(["ls-files", "-zu"])))
      staged.set(path, { before: staged.get(path)?.before ?? "", after });
  return staged;
}

/** The entries that are `brought` are the user's. The `merged` ones also hold what the workspace has staged. */
async function editsOf(target: Target, git: Git, { from, to }: HeadPlan, nowStaged: string) {
  const { last } = target;
  const empty = emptyTreeOf(target.pushed.hash);
  const [staged, moved] = await Promise.all([
    stagedOver(git, from.commit || empty),
    changesBetween(target.git, from.commit || empty, to.commit || empty),
  ]);
  const [before, after, unfinished] = [entriesOf(last.staged), entriesOf(nowStaged), entriesOf(last["next-staged"])];
  const intended = new Set(itemsOf(last.intended));
  const isOwn = (path: string) => {
    const change = staged.get(path);
    if (!change || [before.get(path), unfinished.get(path)].includes(change.after)) return false;
    // An entry that only announces a file has nothing to lose.
    const isIntent = !change.before && emptyBlobs.includes(idOf(change.after));
    return !(isIntent && (intended.has(path) || moved.has(path)));
  };
  const collides = collidesWith([...staged].flatMap(([path, change]) => (change.after && isOwn(path) ? path : [])));

  const [brought, merged]: [Entries, Entries] = [new Map(), new Map()];
  const kept: string[] = [];
  const paths = new Set([...moved.keys(), ...before.keys(), ...after.keys(), ...unfinished.keys(), ...intended]);
  await pLimit(4).map(paths, async (path) => {
    // Both are undefined where the index and both commits agree.
    const old = (moved.get(path) ?? staged.get(path))?.before;
    const [now, committed] = [staged.get(path)?.after ?? old, moved.get(path)?.after ?? old];
    const wasUnstaged = before.has(path) && before.get(path) === after.get(path) && now !== before.get(path);
    let next = wasUnstaged ? committed : (after.get(path) ?? committed);
    if (isOwn(path)) {
      if (!moved.has(path)) return;
      next = isConflict(now ?? "") ? undefined : await mergeVersions(target, old ?? "", now ?? "", committed ?? "");
      if (next === undefined) kept.push(path);
    } else if (next && collides(path)) return;
    if (next !== undefined && next !== now) (isOwn(path) ? merged : brought).set(path, next);
  });
  if (kept.length > 0)
    target.note(`The workspace had staged its own ${someOf(kept.sort())}, which stays staged without your change.`);
  return { brought, merged };
}

/** Options of update-index, each with its paths. An edit clears an entry's flags, so they follow the edits. */
async function flagsOf(target: Target, git: Git, edits: Entries, reset: boolean): Promise<[string, string[]][]> {
  const { last, pushed, site, dir } = target;
  const lists = flagFiles.map((name) => ({
    before: new Set(itemsOf(last[name])),
    after: new Set(itemsOf(pushed.files[name])),
  }));
  const changed = lists.flatMap(({ before, after }) =>
    [...before, ...after].filter((path) => before.has(path) !== after.has(path)),
  );
  const paths = new Set([...edits.keys(), ...changed]);
  if (reset ? target.isNew && changed.length === 0 : paths.size === 0) return [];

  const isFew = !reset && paths.size <= 200 && [...paths].every((path) => rawOf(textOf(path)) === path);
  const [listed, sparse] = await Promise.all([
    git.list(["ls-files", "-zv", "--", ...(isFew ? Array.from(paths, textOf) : [])]),
    git.line("config", "--type=bool", "core.sparseCheckout"),
  ]);
  const tags = new Map(listed.map((line) => [line.slice(2), line[0] ?? ""]));
  const all = reset ? new Set([...tags.keys(), ...paths]) : paths;
  const merged = [...all].filter((path) => {
    const edit = edits.get(path);
    return edit === undefined ? /[hs]/i.test(tags.get(path) ?? "") : edit && !isConflict(edit);
  });
  const isUsersSparse = isTrue(new Map(settingsOf(pushed.files.config)).get("core.sparsecheckout"));
  const onDisk = new Set(isTrue(sparse) ? await site.call("present", { root: dir, paths: merged }) : []);

  return lists.flatMap(({ before, after }, at) => {
    const isSkip = flagFiles[at] === "skipped";
    const [option, tag] = isSkip ? ["skip-worktree", /[sS]/] : ["assume-unchanged", /[hs]/];
    const [set, cleared] = [[], []] as [string[], string[]];
    for (const path of merged) {
      const had = tag.test(tags.get(path) ?? "");
      // The workspace's own sparse checkout leaves a new file out, too.
      const isLeftOut = isSkip && isTrue(sparse) && !isUsersSparse && !tags.has(path);
      const flagged = reset || before.has(path) !== after.has(path) ? after.has(path) : had || isLeftOut;
      // In a sparse checkout, the flag would hide the work on a file that is there.
      const wanted = flagged && !(isSkip && onDisk.has(path));
      if (wanted !== (had && !edits.has(path))) (wanted ? set : cleared).push(path);
    }
    return [
      [`--${option}`, set],
      [`--no-${option}`, cleared],
    ] as [string, string[]][];
  });
}
