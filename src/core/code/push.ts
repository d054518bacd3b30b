import { codeLimits } from "../../contract/code.js";
import type { Pushed, PushRequest } from "../../contract/code-schemas.js";
import { refusal } from "../../contract/errors.js";
import { count } from "../../contract/wording.js";
import { textOf } from "../../sync/bytes.js";
import { Receipts } from "../../sync/receipts.js";
import { conflictsOf, lateWritesOf } from "../../sync/report.js";
import { together } from "../../sync/together.js";
import { carryOut, type Decision, decide, isWritten, setAside, survey, writesOf } from "../../sync/transfer.js";
import { type Changes, emptyTree, idOf, revise } from "../../sync/versions.js";
import { newId } from "../ids.js";
import { allowForBehind, type Base, saveBase } from "./base.js";
import type { GuestTree } from "./guest-tree.js";
import { type Incoming, readIncoming } from "./incoming.js";
import { stillMarked } from "./markers.js";
import { ownWork } from "./own-work.js";
import { baseAfter, type PushNote } from "./push-note.js";
import { type Prepared, prepareRepositories } from "./repositories/prepare.js";

const labels = { ours: "workspace", theirs: "pushed" };

/** Brings the files of a pack that is in the scratch. It touches only those that the user has changed since the last push. */
export async function push(
  tree: GuestTree,
  name: string,
  request: PushRequest,
  snapshot: () => Promise<string>,
): Promise<Pushed> {
  // Only the count of what is kept needs a scan, so that runs beside the rest.
  const [{ steps, ...pushed }] = await together([
    bringFiles(tree, name, request, snapshot),
    tree.exists && tree.scan(),
  ]);
  const written = steps.filter(isWritten);
  const deleted = written.filter(({ result }) => !result).length;
  const kept = tree.exists ? await countKept(tree, steps) : 0;
  return { written: written.length - deleted, deleted, kept, conflicts: conflictsOf(steps), ...pushed };
}

async function countKept(tree: GuestTree, steps: Decision[]): Promise<number> {
  const { changes } = await ownWork(tree);
  for (const { path, source, result } of steps) revise(changes, path, { before: source, after: result });
  const { hidden } = await tree.scan();
  return [...changes].filter(([path, { after }]) => after || !hidden.has(path)).length;
}

async function bringFiles(tree: GuestTree, name: string, request: PushRequest, snapshot: () => Promise<string>) {
  const { store, site, root } = tree;
  const mode = (["force", "rebase", "merge"] as const).find((each) => request[each]) ?? "plain";
  // With the whole directory gone, there is no work to keep.
  const old = tree.exists ? tree.base : { ...tree.base, tree: emptyTree, behind: [], hidden: undefined };
  const incoming = await readIncoming(store, old, request);
  await site.call("makeDirectories", { paths: [root] });
  const repositories = await prepareRepositories({ store, root, tree: request.repositories, mode });
  const changes = mode === "force" ? await everything(tree, old, incoming) : await whatIsNew(tree, old, incoming);
  const seen = await survey(tree, changes, new Map(old.heads.map(({ prefix, anchor }) => [prefix, anchor])));
  for (const [path, found] of seen) if (found.isHidden && incoming.revealed.has(path)) seen.delete(path);
  const steps = await decide(tree, changes, seen, labels);
  for (const step of steps) if (incoming.hidden.has(step.path) && !step.onDisk) leaveOut(step);

  const clashes = mode === "plain" ? steps.filter(needsMerging) : [];
  if (clashes.length > 0 || repositories.dropped.length > 0) throw conflict(name, clashes, repositories.dropped);
  await setAside(tree, steps, labels);
  const snapshot_id = mode === "plain" ? undefined : await snapshot();
  const replaced = writesOf(steps).flatMap(([, from]) => (from && mode !== "force" ? idOf(from) : []));
  await store.keep([...incoming.objects, ...replaced]);

  const marked = [
    ...(await stillMarked(tree, old.marked)),
    ...steps.filter(({ conflict }) => conflict === "markers").map(({ path }) => ({ path, label: labels.ours })),
  ];
  const { late, kept_head, notes } = await tree.writing("push", () =>
    install(tree, old, { ...baseOf(request, old, steps), marked }, steps, repositories),
  );

  // The index, and so what git sees, may have changed.
  if (tree.exists && request.repositories !== old.repositories) await tree.scan(true);
  const finished = old.isCut ? ["The last push had been cut short, and this one has finished it."] : [];
  return { steps, kept_head, late_writes: lateWritesOf(late), notes: [...finished, ...notes], snapshot_id };
}

/** The files first, and then git's state. */
async function install(tree: GuestTree, old: Base, base: Base, steps: Decision[], repositories: Prepared) {
  const { store, site } = tree;
  const touched = steps.filter((step) => isWritten(step) || step.copy);
  const note: PushNote = {
    kind: "push",
    base,
    files: touched.map(({ path, base, source, copy }) => [path, base, source, copy ?? null]),
  };
  const late = await carryOut(tree, tree.destination, steps, note, (run) => {
    tree.base = baseAfter(run);
    return saveBase(store, tree.base);
  });
  const [installed] = await together([
    repositories.install(),
    !tree.exists && tree.scanner.prime(base.tree),
    site.call("remove", { paths: [new Receipts(store).dir] }),
  ]);
  const top = installed.heads.find(({ prefix }) => prefix === "");
  const heads = installed.heads.map(({ prefix, commit, branch, contained }) => {
    const anchor = contained ? commit : (old.heads.find((head) => head.prefix === prefix)?.anchor ?? commit);
    return { prefix, commit, branch, anchor };
  });
  tree.base = { ...tree.base, isCut: undefined, commit: top ? top.commit || "unborn" : "", heads };
  await saveBase(store, tree.base);
  return { ...installed, late };
}

async function whatIsNew(tree: GuestTree, old: Base, { changes, applied, revealed }: Incoming): Promise<Changes> {
  await allowForBehind(tree, old, changes);
  // A version that the user has applied is theirs to change.
  for (const [path, before] of applied) {
    const change = changes.get(path);
    if (change) changes.set(path, { ...change, before });
  }
  const there = new Set(
    revealed.size > 0 ? await tree.site.call("present", { root: tree.root, paths: [...revealed.keys()] }) : [],
  );
  for (const [path, after] of revealed) if (!there.has(path)) changes.set(path, { before: "", after });
  return changes;
}

/** The changes that make the workspace match the push. Files that git ignores go only where they are in the way. */
async function everything(tree: GuestTree, old: Base, { tree: files }: Incoming): Promise<Changes> {
  const { site, root } = tree;
  await tree.changesSince(old.tree);
  const wanted = new Map([...(await tree.changesSince(files))].map(([path, { before }]) => [path, before]));
  const look = (inside: number) => site.call("look", { root, paths: [...wanted.keys()], inside });
  for (const [path, { obstacle, inside }] of await look(Infinity))
    if (obstacle !== undefined && wanted.get(path)) for (const file of inside ?? [obstacle]) wanted.set(file, "");
  const found = await look(0);
  return new Map([...wanted].map(([path, after]) => [path, { before: found.get(path)?.version ?? "", after }]));
}

/** What neither side has on disk stays off it. */
const leaveOut = (step: Decision) =>
  Object.assign(step, { action: "keep", result: "", target: "", conflict: undefined });

/** A file may have both sides' changes already, on one side or the other. */
const needsMerging = ({ action, conflict, isOneSided, result, source, target }: Decision) =>
  conflict !== undefined ||
  (action === "merge" && !isOneSided && ![source, target].some((side) => idOf(side) === idOf(result)));

/** Until git's state is in place too, it counts as cut. */
function baseOf({ files, source, project, repositories, hidden }: PushRequest, old: Base, steps: Decision[]): Base {
  const refused = steps.filter(({ copy, conflict }) => copy || conflict === "changed_meanwhile");
  const behind = refused.map(({ path, base, source, copy }) => ({ path, version: base, pushed: source, copy }));
  const { commit, heads } = old;
  return {
    tree: files,
    push_id: newId("push"),
    source,
    project,
    repositories,
    hidden,
    commit,
    heads,
    behind,
    isCut: true,
  };
}

function conflict(name: string, clashes: Decision[], commits: string[]) {
  const lost = [
    clashes.length > 0 && `overwrite its changes to ${count(clashes.length, "file")}`,
    commits[0] && "drop its commits",
  ];
  const files = clashes
    .map(({ path }) => textOf(path))
    .sort()
    .slice(0, codeLimits.namedFiles);
  return refusal("push_conflict", {
    detail: `Work was done in ${name}. The push would ${lost.filter(Boolean).join(", and ")}.`,
    ...(files.length > 0 && { files }),
    ...(commits.length > 0 && { commits }),
  });
}
