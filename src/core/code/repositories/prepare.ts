import pLimit from "p-limit";
import { z } from "zod";
import { refusal } from "../../../contract/errors.js";
import { textOf } from "../../../sync/bytes.js";
import { itemsOf, readRaw } from "../../../sync/description.js";
import { GitFailed } from "../../../sync/git.js";
import { type Head, headOf, isSameHead } from "../../../sync/head.js";
import { Repository } from "../../../sync/repository.js";
import type { Store } from "../../../sync/store.js";
import { together } from "../../../sync/together.js";
import { type Description, readDescriptions } from "./description.js";
import { untilUndisturbed, waitForLock } from "./drafts.js";
import { bringPairs } from "./filters.js";
import { endOperations, type HeadPlan, moveHead, planHead, recordHead } from "./head.js";
import { storeObjects } from "./objects.js";
import { asideName, bringRefs, shortName } from "./refs.js";
import { bringSettings } from "./settings.js";
import { changesIndex, updateIndex } from "./staging.js";
import { contains, directoryOf, gitIn, type Mode, someOf, Target } from "./target.js";

export { tipsOf } from "./objects.js";

/** A repository's pushed HEAD, and whether the workspace's contains it. */
export interface PushedHead extends Head {
  prefix: string;
  contained: boolean;
}

export interface Installed {
  /** Some repository's HEAD stayed, and is not the pushed one. */
  kept_head: boolean;
  heads: PushedHead[];
  notes: string[];
}

export interface Prepared {
  /** The workspace's commits that a plain push cannot keep, each as its short id and subject. */
  dropped: string[];
  /** Call it once the files are in place. If it is cut, the next push finishes it. */
  install(): Promise<Installed>;
}

interface Push {
  /** With the pushed pack in its scratch. */
  store: Store;
  root: string;
  /** The `repositories` tree. */
  tree: string | undefined;
  mode: Mode;
}

/** What the last `repositories` tree said, so that the same one need not be read again. */
const Summary = z.object({
  tree: z.string(),
  repositories: z.array(
    z.object({
      id: z.string(),
      prefix: z.string().max(4096),
      head: z.object({ commit: z.string().regex(/^[0-9a-f]{0,64}$/), branch: z.string().max(4096) }),
    }),
  ),
});
type Summarized = z.infer<typeof Summary>["repositories"][number];

/** Stores a push's history and makes its refs arrive. It touches no working file, HEAD or index. */
export async function prepareRepositories({ store, root, tree, mode }: Push): Promise<Prepared> {
  if (!tree) return { dropped: [], install: async () => sum([]) };
  const { site } = store;
  const path = `${store.dir}/described`;
  const summary = parseSummary(await readRaw(site, path));
  let described = summary?.tree === tree ? undefined : await readDescriptions(store, tree);
  const repositories = (described ?? summary?.repositories ?? []).map(({ id, prefix, head }) => ({ id, prefix, head }));
  const settled = await each(repositories, async (one) => (mode === "force" ? undefined : asSettled(store, root, one)));
  if (settled.includes(undefined)) described ??= await readDescriptions(store, tree);

  const targets = await each(
    (described ?? []).filter((_, at) => !settled[at]),
    async (pushed) => {
      const target = await open(store, root, pushed, mode);
      await storeObjects(target);
      return target;
    },
  );
  // A push by force overwrites refs only after its snapshot.
  await each(targets, (target) => bringRefs(target, false));
  const dropped = await each(
    targets.filter(({ isNew }) => !isNew),
    async (target) => {
      const plan = await planHead(target, mode);
      if (!plan.dropped?.length && (mode === "force" || plan.makeCommits || changesIndex(target, plan)))
        await waitForLock(target, `${target.gitDir}/index`, "No file was changed.");
      return plan.dropped ?? [];
    },
  );

  return {
    dropped: dropped.flat().slice(0, 20),
    async install() {
      const installed = await each(targets, (target) => install(target, root, mode));
      if (summary?.tree !== tree) await site.call("save", { path, data: JSON.stringify({ tree, repositories }) });
      return sum(settled.flatMap((one) => one ?? installed.shift() ?? []));
    },
  };
}

function parseSummary(raw: string) {
  try {
    return Summary.parse(JSON.parse(textOf(raw)));
  } catch {
    return undefined;
  }
}

/** A few at a time. */
async function each<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(4);
  return together(items.map((item) => limit(work, item)));
}

const sum = (all: Installed[]): Installed => ({
  kept_head: all.some(({ kept_head }) => kept_head),
  heads: all.flatMap(({ heads }) => heads),
  notes: all.flatMap(({ notes }) => notes).slice(0, 50),
});

/** The result for a repository that has had this very description, and whose HEAD still contains the pushed one. */
async function asSettled(
  { site }: Store,
  root: string,
  { id, prefix, head }: Summarized,
): Promise<Installed | undefined> {
  const dir = directoryOf(root, prefix);
  if ((await readRaw(site, `${dir}/.git/coppice/installed`)) !== id) return undefined;
  const git = gitIn(site, dir);
  const now = await headOf(git).catch((error) => (error instanceof GitFailed ? undefined : Promise.reject(error)));
  if (!now || !(await contains(git, now.commit, head.commit))) return undefined;
  return { kept_head: !isSameHead(now, head), heads: [{ prefix, ...head, contained: true }], notes: [] };
}

async function open(store: Store, root: string, pushed: Description, mode: Mode): Promise<Target> {
  const [hasGit] = await store.site.call("withGit", { root, paths: [pushed.prefix.slice(0, -1) || "."] });
  const existing = hasGit ? await Repository.open(store.site, root, pushed.prefix) : undefined;
  if (!existing || existing.hash === pushed.hash) return Target.open(store, root, pushed, existing);
  if (mode === "force") return Target.open(store, root, pushed, undefined);
  const detail = `The repository in ${existing.git.cwd} has ${existing.hash} ids, and the pushed one has ${pushed.hash} ids.`;
  throw refusal("unrelated_tree", { detail });
}

async function install(target: Target, root: string, mode: Mode): Promise<Installed> {
  const { site, pushed, dir, isNew } = target;
  const { prefix, head } = pushed;
  const result = (kept_head: boolean, contained: boolean) => ({
    kept_head,
    heads: [{ prefix, ...head, contained }],
    notes: [...target.notes],
  });
  if (isNew && !(await makeRoom(target, root))) return result(true, false);
  const force = mode === "force";
  const submodules = itemsOf(pushed.files.directories);
  const found = await site.call("look", { root: dir, paths: submodules, inside: 0 });
  await site.call("makeDirectories", {
    paths: submodules.flatMap((path) => (found.has(path) ? [] : `${dir}/${textOf(path)}`)),
  });

  await target.record({ installed: "" });
  const hasNewPairs = await bringPairs(target);
  await bringSettings(target, force);
  if (force) await endOperations(target);
  const plan = await untilUndisturbed(async () => {
    const planned = await planHead(target, mode);
    const plan = (await planned.makeCommits?.()) ?? planned;
    const reset = force || isNew;
    if (reset || changesIndex(target, plan) || (hasNewPairs && !plan.isBusy))
      if (!(await updateIndex(target, plan, reset))) return false;
    return (await moveHead(target, plan)) && plan;
  });
  if (!plan.isBusy) await target.record({ "next-staged": "" });
  await recordHead(target, plan);
  explain(target, plan, await bringRefs(target, force, plan.to.commit));
  const isComplete = plan.contained && !plan.isBusy && !changesIndex(target, { ...plan, from: plan.to });
  if (isComplete) await target.record({ installed: pushed.id });
  if (isNew) await moveIn(target);
  return result(isSameHead(plan.from, plan.to) && !isSameHead(plan.to, head), plan.contained);
}

function explain(target: Target, { contained, obstacle }: HeadPlan, asides: string[]): void {
  const own = target.pushed.head.branch || "HEAD";
  if (obstacle && !contained) {
    const name = asides.includes(own)
      ? asideName(own)
      : own === "HEAD"
        ? target.pushed.head.commit.slice(0, 7)
        : shortName(own);
    target.note(
      `The workspace's HEAD stayed, since ${obstacle}. Your commits are there as ${name}, and your changes are in its files.`,
    );
  }
  const others = asides.filter((ref) => ref !== own).map((ref) => `${shortName(ref)} as ${asideName(ref)}`);
  if (others.length > 0)
    target.note(
      `The workspace has moved or is using some of your refs, so yours arrived beside them: ${someOf(others)}.`,
    );
}

/** For a new repository. False if a file of the workspace's is where its directory would be. */
async function makeRoom(target: Target, root: string): Promise<boolean> {
  const { site, dir } = target;
  const path = `${target.pushed.prefix}.git`;
  const obstacle = (await site.call("look", { root, paths: [path], inside: 0 })).get(path)?.obstacle;
  if (obstacle !== undefined && obstacle !== path) {
    target.note(`This repository did not arrive, since ${obstacle} is no directory in the workspace.`);
    return false;
  }
  await site.call("makeDirectories", { paths: [dir] });
  target.git = target.git.with({ GIT_WORK_TREE: dir }, dir);
  return true;
}

/** A new repository appears in one step. */
async function moveIn(target: Target): Promise<void> {
  const { site, dir, gitDir } = target;
  const finalGitDir = `${dir}/.git`;
  if ((await site.call("list", { path: dir })).includes(".git")) {
    const aside = `${target.store.dir}/replaced-git-${Date.now()}-${target.pushed.id.slice(0, 7)}`;
    await site.call("rename", { from: finalGitDir, to: aside });
    target.note(`The workspace had a .git that the push could not use. It is now ${aside}.`);
  }
  await site.call("rename", { from: gitDir, to: finalGitDir });
}
