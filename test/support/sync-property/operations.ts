// Each operation, run as a user would run it, and checked.

import { expect } from "vitest";
import { applyChanges } from "../../../src/sdk/tree/apply.js";
import { pullBranch } from "../../../src/sdk/tree/branch.js";
import { pushTree } from "../../../src/sdk/tree/push.js";
import { undoApply } from "../../../src/sdk/tree/undo.js";
import { CommonBase } from "./common-base.js";
import { quote } from "./edits.js";
import { allMarks, expectGitStateKept, expectRefsArrived, isNear, placedMarks, seenByGit } from "./invariants.js";
import { differencesFrom } from "./oracle.js";
import { expectMerged, perform } from "./perform.js";
import { marksIn, Tree } from "./tree.js";

const pathsOf = (items = []) => items.map(({ path }) => path);
const without = (files, paths) => new Map([...files].filter(([path]) => !isNear(paths, path)));

export async function push(world, tree, mode) {
  const { user } = world;
  const flags = ["plain", "first"].includes(mode) ? [] : [mode];
  world.log(`push ${tree.name} ${flags.map((flag) => `--${flag}`)}`);
  tree.state ??= { files: new Map(), hidden: new Map(), repositories: {} };
  const run = await perform(world, {
    name: `push ${mode}`,
    from: user,
    to: tree,
    call: (more) => pushTree(tree.workspace, { dir: user.dir, [mode]: true, ...more }),
    command: ["push", tree.workspace.name, user.dir, ...flags.map((flag) => `--${flag}`)],
    refusals: mode === "plain" ? ["push_conflict"] : [],
    isQuiet: mode === "first" && world.random() < 0.7,
    mayWrite: mode !== "force",
  });
  const { before, after, source, result, refusal, touched } = run;
  expectRefsArrived(run);
  if (["force", "first"].includes(mode)) {
    const [theirs, ours] = [after, source].map(({ files, repositories }) => ({
      files: without(seenByGit(files), touched),
      repositories: Object.values(repositories).map(({ head, branch }) => ({ head, branch })),
    }));
    expect(theirs, "the workspace is not the user's tree").toEqual(ours);
  } else {
    expectGitStateKept({ ...run, ownBranches: tree.ownBranches });
    expectMerged(world, run, tree.base, source.files);
  }
  if (refusal && !run.isDisturbed) expect(after.files, "a refused push wrote files").toEqual(before.files);
  if (flags.length > 0) await expectSnapshot(world, tree, run, mode === "force" ? 1 : 0.1);

  tree.hear(user);
  if (refusal) {
    // The first of two runs may have come through, wholly or in part.
    if (run.isDisturbed) tree.base.doubt([...source.files.keys(), ...tree.base.files.keys(), ...after.files.keys()]);
    return;
  }
  tree.base = new CommonBase(source);
  tree.base.doubt([...touched, ...pathsOf(result.conflicts.filter(({ kind }) => kind !== "markers"))]);
  world.forkBase = undefined;
}

/** A fork of the snapshot that the result names has the files and the commits from before. */
async function expectSnapshot(world, tree, { before, result, isDisturbed }, share) {
  if (world.random() >= share || isDisturbed || !result.snapshot_id) return;
  const copy = await tree.workspace.fork(undefined, { snapshot: result.snapshot_id });
  const { files, repositories } = await Tree.ofWorkspace("snapshot", copy)
    .look()
    .finally(() => copy.delete());
  expect(files, "the snapshot lacks the files from before").toEqual(before.files);
  const commitsOf = ({ commits }) => marksIn(commits.join());
  expect(commitsOf(repositories["."])).toEqual(expect.arrayContaining(commitsOf(before.repositories["."])));
  world.count("snapshots checked");
}

export async function apply(world, tree) {
  const { user, random } = world;
  const options = { dir: user.dir, force: random() < 0.1 };
  const flags = options.force ? ["--force"] : [];
  const [isForeseen, isUndone] = [random() < 0.25, random() < 0.25];
  world.log(`pull ${tree.name} --apply ${flags}${isForeseen ? " (after a dry run)" : ""}`);
  const foreseen = isForeseen && (await applyChanges(tree.workspace, { ...options, dryRun: true }));
  const memory = { base: tree.base.copy(), heard: new Set(user.heard), had: new Set(user.had) };
  const run = await perform(world, {
    name: "apply",
    from: tree,
    to: user,
    call: (more) => applyChanges(tree.workspace, { ...options, ...more }),
    command: ["pull", tree.workspace.name, user.dir, "--apply", ...flags],
    isQuiet: isForeseen,
  });
  const { before, after, source, result } = run;
  expect(after.repositories, "an apply changed git's state").toEqual(before.repositories);
  if (foreseen) expect({ ...result, late_writes: [], dry_run: true }, "the dry run said otherwise").toEqual(foreseen);
  if (!options.force) expectUntrackedKept(run, tree.base);
  expectMerged(world, run, tree.base, before.files);

  user.hear(tree);
  const brought = tree.base.advance(source, before, after);
  tree.base.doubt(run.unsettled);
  // An apply of a state that both had counts for both.
  for (const other of world.workspaces)
    if (other !== tree) other.base.doubt(brought.filter((path) => world.shared.has(path)));

  const hasWritten = [...before.files, ...after.files].some(
    ([path]) => before.files.get(path) !== after.files.get(path),
  );
  if (hasWritten) tree.hasApplied = true;
  if (!isUndone || !hasWritten || run.touched.length > 0) return;
  world.log(`pull ${tree.name} --undo`);
  const { conflicts } = await undoApply(tree.workspace, { dir: user.dir });
  expect({ conflicts, ...(await user.look()) }, "the undo did not restore the tree").toEqual({
    conflicts: [],
    ...before,
  });
  Object.assign(user, { heard: memory.heard, had: memory.had });
  tree.base = memory.base;
  world.count("exact undos");
}

/** What `git clean` deletes in a workspace, the user's git could not restore. */
function expectUntrackedKept({ before, after, source, result }, base) {
  const contents = new Set([...source.files.values()].map((version) => version.slice(7)));
  const deleted = [...base.files].filter(
    ([path, version]) =>
      !base.tracked.has(path) &&
      !base.brought.has(path) &&
      base.isSure(path, before.files) &&
      marksIn(version).length > 0 &&
      !contents.has(version.slice(7)) &&
      before.files.has(path) &&
      !after.files.has(path),
  );
  if (!result.base_moved) expect(deleted, "an untracked file of the user's was deleted").toEqual([]);
}

/** An undo after more edits. It may take out only what came from a workspace. */
export async function undo(world, tree) {
  const { user } = world;
  if (!tree.hasApplied) return apply(world, tree);
  world.log(`pull ${tree.name} --undo`);
  const run = await perform(world, {
    name: "undo",
    from: tree,
    to: user,
    call: (more) => undoApply(tree.workspace, { dir: user.dir, ...more }),
    refusals: ["nothing_to_undo"],
    isQuiet: true,
  });
  const { before, after, result } = run;
  expect(after.repositories, "an undo changed git's state").toEqual(before.repositories);
  const kept = allMarks(after.files);
  const gone = placedMarks(before.files).filter(([, mark]) => !kept.has(mark));
  const lost = gone.filter(([path, mark]) => !tree.heard.has(mark) || !pathsOf(result.changed).includes(path));
  expect(lost, "an undo lost the user's work").toEqual([]);
  for (const { base } of world.workspaces) base.doubt(tree.base.brought.keys());
}

export async function fork(world, parent) {
  const tree = world.add(await parent.workspace.fork());
  world.log(`fork ${parent.name} ${tree.name}`);
  const { state, had, heard, ownBranches, base } = parent;
  Object.assign(tree, structuredClone({ state, had, heard, ownBranches }), { base: base.copy() });
  world.forkBase = new CommonBase(state);
  world.shared = new Set([...base.copy().advance(state, state, state), ...base.brought.keys()]);
}

export async function merge(world, tree) {
  const from = world.workspaces.find((other) => other !== tree);
  world.log(`merge ${from.name} ${tree.name}`);
  const run = await perform(world, {
    name: "merge",
    from,
    to: tree,
    call: () => tree.workspace.code.merge({ from: from.workspace.name }),
  });
  expect(run.after.repositories, "a merge changed git's state").toEqual(run.before.repositories);
  // A workspace's work is what it has added to the last push, so what was pushed to it alone does not come along.
  for (const mark of world.user.heard) run.had.add(mark);
  expectMerged(world, run, world.forkBase, run.before.files);
  await expectSnapshot(world, tree, run, 0.2);

  tree.hear(from);
  world.forkBase = undefined;
  const brought = from.base.copy().advance(run.source, run.before, run.after);
  for (const path of brought) world.shared.add(path);
  tree.base.doubt([...brought, ...from.base.brought.keys()]);
}

export async function pull(world, tree) {
  const { user } = world;
  const branch = `from-${tree.name}`;
  world.log(`pull ${tree.name} --branch ${branch}`);
  const { before, after, source, refusal, result, touched } = await perform(world, {
    name: "pull",
    from: tree,
    to: user,
    call: (more) => pullBranch(tree.workspace, { dir: user.dir, branch, ...more }),
    command: ["pull", tree.workspace.name, user.dir, "--branch", branch],
    refusals: ["branch_diverged", "branch_checked_out", "unresolved_conflict"],
    mayWrite: false,
  });
  world.pulled.push(branch);
  const own = ({ files, repositories }) => [files, Object.values(repositories).map(({ commits, ...rest }) => rest)];
  expect(own(after), "a pull changed the user's files, index or HEAD").toEqual(own(before));
  const commitsOf = ({ repositories }) =>
    marksIn(
      Object.values(repositories)
        .flatMap(({ commits }) => commits)
        .join(),
    );
  expect(commitsOf(after), "a commit was dropped").toEqual(expect.arrayContaining(commitsOf(before)));
  const hasMarkers = [...source.files.values()].some((version) => version.includes("<<<<<<< "));
  if (refusal?.code === "unresolved_conflict" && !hasMarkers)
    expect(
      source.repositories["."].index.some((entry) => / [123]\t/.test(entry)) || source.repositories["."].operation,
    ).toBeTruthy();
  user.hear(tree);
  if (refusal) return;

  const subjects = "git log --format=%s";
  expect(marksIn(await user.run(`${subjects} ${branch}`)), "the branch lacks commits").toEqual(
    expect.arrayContaining(marksIn(await tree.run(subjects))),
  );
  const differing = await differencesFrom(user, branch, without(source.files, ["sub"]));
  const excused = [...touched, ...source.hidden.keys()];
  expect(
    differing.filter((path) => !isNear(excused, path)),
    "the branch is not what git would commit",
  ).toEqual([]);
  for (const { path, commit } of result.submodules ?? []) {
    const marks = marksIn(await user.run(`git -C ${quote(path)} grep -aho 'm[0-9]*x' ${commit}`));
    const wanted = placedMarks(source.files).filter(
      ([file]) => file.startsWith(`${path}/`) && source.files.get(file).startsWith("100"),
    );
    expect(marks, "a submodule's work is missing").toEqual(expect.arrayContaining(wanted.map(([, mark]) => mark)));
  }
}
