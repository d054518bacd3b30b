import pLimit from "p-limit";
import { joined, rawOf, textOf } from "../../sync/bytes.js";
import { type DescriptionFiles, linesOf, pairsOf, readRaw, saveRaw, stagedBlobsOf } from "../../sync/description.js";
import { headOf, isObjectId } from "../../sync/head.js";
import type { Repository } from "../../sync/repository.js";
import type { Store } from "../../sync/store.js";
import type { Versions } from "../../sync/versions.js";
import { rewrittenLines } from "./branch/rewritten.js";
import { carriedSettings } from "./carried-settings.js";
import { describeIndex } from "./describe-index.js";

export interface RepositoriesToDescribe {
  store: Store;
  /** Outer ones first. */
  repositories: Repository[];
  /** Each working file's exact bytes. It costs a listing of all files. */
  rawVersions(): Promise<Versions>;
  /** What the workspace has of a repository. The first call may create the workspace. */
  haves(repository: string): Promise<string>;
}

const atOnce = 4;

/** Each repository's HEAD and branch. */
export async function headsOf(repositories: Repository[]): Promise<string[]> {
  const heads = await pLimit(atOnce).map(repositories, ({ git }) => headOf(git));
  return heads.map(({ commit, branch }) => `${commit} ${branch}`);
}

/** Makes a push's `repositories` tree in the scratch. `objects` are lines for pack-objects: it, and what it needs. */
export async function describeRepositories(
  asked: RepositoriesToDescribe,
): Promise<{ tree: string; objects: string[] }> {
  const { store, repositories, haves } = asked;
  let listing: Promise<Versions> | undefined;
  const rawVersions = () => (listing ??= asked.rawVersions());
  const described = await pLimit(atOnce).map(repositories, async (repository) => ({
    repository,
    files: await describe(store, repository, rawVersions),
  }));

  const folders: string[] = [];
  const objects: string[][] = [];
  for (const [at, { repository, files }] of described.entries()) {
    const [blobs, history] = await Promise.all([
      blobsOf(store, files),
      haves(textOf(files.path)).then((answer) => lacking(repository, files, answer)),
    ]);
    if (repository.hash === "sha1") objects.push(history);
    else if (history.length > 0) blobs.set("pack", await packAsBlob(store, repository, history));
    const folder = await treeOf(
      store,
      Array.from(blobs, ([name, id]) => `100644 blob ${id}\t${name}`),
    );
    objects.push([folder, ...blobs.values()]);
    folders.push(`040000 tree ${folder}\t${String(at).padStart(5, "0")}`);
  }
  const tree = await treeOf(store, folders);
  return { tree, objects: [tree, ...objects.flat()] };
}

/** All of a repository's state but its working files. */
async function describe(
  store: Store,
  repository: Repository,
  rawVersions: () => Promise<Versions>,
): Promise<DescriptionFiles> {
  const { git, prefix, hash, commonDir } = repository;
  const format = "--format=%(objectname) %(refname) %(symref)";
  const [{ commit, branch }, allRefs, shallow, { filters, ...settings }] = await Promise.all([
    headOf(git),
    git.lines(["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"]),
    readRaw(git.site, `${commonDir}/shallow`),
    carriedSettings(repository),
  ]);
  const refs = allRefs.map((line) => line.split(" "));
  return {
    path: prefix.slice(0, -1) || ".",
    hash: hash === "sha1" ? "" : hash,
    head: commit,
    branch,
    shallow,
    rewritten: rewrittenLines(repository),
    refs: refs.map(([id, name, target]) => (target ? "" : `${id} ${name}\n`)).join(""),
    symrefs: refs.map(([, name, target]) => (target ? `${name} ${target}\n` : "")).join(""),
    ...settings,
    ...(await describeIndex({ store, repository, commit, filters, rawVersions })),
  };
}

async function blobsOf(store: Store, files: DescriptionFiles): Promise<Map<string, string>> {
  const dir = store.newPath();
  const filled = Object.entries(files).filter(([, content]) => content);
  for (const [name, content] of filled) await saveRaw(store.site, `${dir}/${name}`, content);
  const names = filled.map(([name]) => rawOf(name));
  const ids = await store.git
    .with({}, dir)
    .lines(["hash-object", "-w", "--no-filters", "--stdin-paths"], joined(names, "\n"));
  return new Map(names.map((name, at) => [name, ids[at] ?? ""]));
}

const treeOf = async (store: Store, entries: string[]) =>
  (await store.git.run(["mktree"], joined(entries, "\n"))).trim();

/** The store's ids are SHA-1, so a history with other ids travels as one blob. */
async function packAsBlob(store: Store, { git }: Repository, objects: string[]): Promise<string> {
  return (await store.git.run(["hash-object", "-w", "--stdin"], store.pack(objects, git))).trim();
}

/** The objects of a repository that the workspace lacks, as lines for pack-objects. */
async function lacking({ git }: Repository, files: DescriptionFiles, haves: string): Promise<string[]> {
  const lines = new Set(linesOf(haves));
  const shallow = new Set(linesOf(files.shallow).map((id) => `shallow ${id}`));
  // Where the workspace's history is cut shorter than ours, its tips do not stand for all that is below them.
  const isShorter = [...lines].some((line) => line.startsWith("shallow ") && !shallow.has(line));
  const known = new Set(isShorter ? [] : [...lines].filter(isObjectId));
  const tips = [files.head, ...pairsOf(files.refs).map(([id]) => id)].filter((id) => id && !known.has(id));
  const staged = stagedBlobsOf(files.staged).filter((id) => !lines.has(`blob ${id}`));
  if (tips.length === 0) return staged;
  const walk = ["rev-list", "--objects", "--ignore-missing", "--missing=allow-promisor", "--stdin"];
  return [...(await git.lines(walk, joined([...tips, ...Array.from(known, (id) => `^${id}`)], "\n"))), ...staged];
}
