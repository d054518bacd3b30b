import { expect } from "vitest";
import { cuts, savingSuffix, withWriter } from "./disturbances.js";
import { quote, usualPath } from "./edits.js";
import {
  expectArrival,
  expectNoDrafts,
  expectNothingLost,
  expectOneSetOfMarkers,
  isNear,
  placedMarks,
  seenByGit,
} from "./invariants.js";
import { mergeWithGit } from "./oracle.js";

/** How long the last undisturbed run of each operation took. */
const usualMs = {};

/** Runs an operation, now and then first with a writer or a cut, and looks at both trees afterwards. */
export async function perform(world, { name, from, to, call, command, refusals = [], isQuiet, mayWrite = true }) {
  const { random, server, user, log } = world;
  const [before, sourceBefore] = [to.state, from.state];
  const results = [];
  let refusal;
  const run = async (more) => {
    refusal = undefined;
    try {
      results.push(await call(more));
      const { root, files, sent_bytes, history, ...told } = results.at(-1);
      log(`  -> ${JSON.stringify(told, (_, value) => (value?.length === 0 ? undefined : value))}`);
    } catch (error) {
      log(`  -> ${error.code ?? error.name}: ${error.message} ${error.body?.files ?? ""}`);
      if (!refusals.includes(error.code)) throw error;
      refusal = error;
    }
  };

  const context = { random, server, user, to, log, run, command, usualMs: usualMs[name] ?? 300 };
  const dice = isQuiet ? 1 : random();
  const written = placedMarks(before.files);
  const [touched, excused] = [[], []];
  if (dice < 0.16) {
    const [tree, path] = [
      mayWrite && random() < 0.75 ? to : from,
      random() < 0.6 ? world.busy : usualPath(random, world.kind),
    ];
    const { marks, overwrites } = await withWriter({ ...context, tree, path, stem: ++world.marks });
    touched.push(path, path + savingSuffix);
    if (tree === to) written.push(...marks.map((mark) => [path, mark]));
    // An editor that saves what it read earlier takes out what has come since.
    if (tree === to && overwrites) excused.push(path);
    for (const mark of marks) tree.heard.add(mark);
    world.count("runs with a writer", Math.sign(marks.length));
  } else if (dice < 0.34) {
    const ways = command ? ["abort", "abort", "pause", "pause", "kill", "kill"] : ["pause"];
    const way = random() < 0.04 ? "crash" : random.pick(ways);
    world.count(`runs cut by ${way}`, Number(await cuts[way]({ ...context, tree: to.workspace ? to : from })));
  }
  const startedAt = Date.now();
  await run();
  usualMs[name] = Date.now() - startedAt;
  world.count(refusal ? `${name}, refused` : name);

  const [had, heard] = [new Set(to.had), new Set(from.heard)];
  const [after, source] = await Promise.all([to.look(), from.look()]);
  const still = ({ files, repositories }) => [
    [...files].filter(([path]) => !touched.includes(path)).sort(),
    repositories,
  ];
  expect(still(source), "the source changed").toEqual(still(sourceBefore));
  expectNoDrafts(after);
  // A workspace shows the stored form of a filtered version that was never pushed as a file. Git merges no such forms.
  for (const { files } of [before, source])
    touched.push(...[...files].filter(([, version]) => /^(\d+ )?#/m.test(version)).map(([path]) => path));
  const late = results.flatMap(({ late_writes = [] }) => late_writes.map(({ copy }) => quote(copy)));
  const copies = late.length > 0 ? await to.run(`cat ${late.join(" ")}`) : "";
  const result = refusal ? undefined : results.at(-1);
  const named = results.flatMap(({ conflicts = [], spared = [] }) => [...conflicts.map(({ path }) => path), ...spared]);
  const unsettled = [...touched, ...named, ...before.hidden.keys(), ...source.hidden.keys()];
  const facts = { before, after, source, had, heard, written, copies, touched, excused, unsettled };
  return { ...facts, results, result, refusal, isDisturbed: dice < 0.34 };
}

/** The checks of a three-way merge. `receiver` has the files of the side that applies and merges have written to. */
export function expectMerged(world, run, base, receiver) {
  const { before, after, source, result, refusal, touched } = run;
  const emptied = expectNothingLost(run);
  expectOneSetOfMarkers(run);
  if (result?.changed && !run.isDisturbed)
    expect(
      [...result.changed, ...result.conflicts].map(({ path }) => path),
      "bytes went without a word",
    ).toEqual(expect.arrayContaining(emptied));
  // What came with a new base is not the workspace's work, and git has no such rule to compare with.
  if (result?.base_moved) return base?.doubt([...base.files.keys(), ...source.files.keys(), ...before.files.keys()]);
  if (result) expectArrival(run);
  if (!base || (refusal && run.isDisturbed)) return;

  // Git merges what it stores, and that has no CRs where it converts line ends.
  const converts = world.kind.some((feature) => ["attributes", "autocrlf"].includes(feature));
  const stored = (files) =>
    new Map(
      [...seenByGit(files)].map(([path, version]) => [path, converts ? version.replaceAll("\r\n", "\n") : version]),
    );
  const [old, ours, theirs, now] = [base.files, before.files, source.files, after.files].map(stored);
  const { merged, conflicts } = mergeWithGit(world.oracle, old, ours, theirs);
  const skipped = [
    ...touched,
    ...conflicts,
    ...(result?.spared ?? []),
    ...before.hidden.keys(),
    ...source.hidden.keys(),
  ];
  // An ignored file can be in the way, and git knows nothing of it.
  const ignored = [...before.files.keys()].filter((path) => !ours.has(path));
  const clean = [...merged.keys()].filter(
    (path) => base.isSure(path, receiver) && !isNear([...skipped, ...ignored], path),
  );
  if (refusal) {
    const needless = (refusal.body.files ?? []).filter(
      (path) => clean.includes(path) && [ours, theirs].some((side) => side.get(path) === old.get(path)),
    );
    return expect(needless, "refused for a file that only one side changed").toEqual([]);
  }
  // A conflict's copy may lie where the source has a file of that name.
  const copies = result.conflicts.flatMap(({ copy }) => copy ?? []);
  const compared = clean.filter((path) => !copies.includes(path));
  const at = (files) => Object.fromEntries(compared.map((path) => [path, files.get(path)]));
  expect(at(now), "the result is not git's").toEqual(at(merged));
  const unnamed = [...conflicts].filter((path) => base.isSure(path, receiver) && !isNear(run.unsettled, path));
  if (!run.isDisturbed) expect(unnamed, "git has a conflict, and none was named").toEqual([]);
  world.count("conflicts", result.conflicts.length);
  world.count(
    "changed files compared with git's merge",
    compared.filter((path) => theirs.get(path) !== old.get(path)).length,
  );
  world.count(
    "of those, changed on both sides",
    compared.filter((path) => new Set([old, ours, theirs].map((side) => side.get(path))).size === 3).length,
  );
}
