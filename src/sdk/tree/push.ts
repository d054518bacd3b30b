import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { objectIdPattern } from "../../contract/code.js";
import type { Pushed } from "../../contract/code-schemas.js";
import { Refusal } from "../../contract/errors.js";
import type { Workspace } from "../workspace.js";
import { delivered } from "./delivered.js";
import { type Description, describe } from "./describe.js";
import { type Git, joined, textOf } from "./git.js";
import { locate, type TreeOptions } from "./locate.js";
import { isFile, isSafe, statOf } from "./paths.js";
import { baseOf, requireRelated, sourceOf } from "./related.js";
import { quoted, type Scratch, withScratch } from "./scratch.js";
import { type Survey, survey } from "./survey.js";

export interface PushOptions extends TreeOptions {
  /** Files and directories to send although git ignores them, relative to `dir`. */
  include?: string[] | undefined;
  /** Discard the work done in the workspace, after a snapshot, even if it holds another project. */
  force?: boolean | undefined;
  onProgress?: ((message: string) => void) | undefined;
}

export interface PushResult extends Pushed {
  /** The local directory that `$HOME/work` now stands for: the top of the repository, if `dir` is below it. */
  root: string;
  /** False for a plain folder. */
  history: boolean;
  files: number;
  sent_bytes: number;
  /** The `.env` files that git ignores, relative to `root`. */
  left_out: string[];
}

/**
 * Brings a working tree to `$HOME/work`, and changes nothing here.
 * @param target A function is called only once the directory has been read, so it can create the workspace.
 */
export async function pushTree(
  target: Workspace | ((tree: { root: string; identify(): Promise<string> }) => Promise<Workspace>),
  options: PushOptions = {},
): Promise<PushResult> {
  const { include = [], force = false, signal, onProgress } = options;
  const location = await locate(options);
  return withScratch(async (scratch) => {
    onProgress?.("Reading the files");
    const found = await survey(location, include, scratch);
    const stores = await Promise.all(found.repositories.map(({ git }) => git.path("objects")));
    await writeFile(join(scratch.objects, "info/alternates"), joined(stores.map(quoted), "\n"));
    const git = scratch.git.with({ GIT_WORK_TREE: found.root }, found.root);
    await git.run(["update-index", "-z", "--add", "--remove", "--stdin"], joined([...found.files]));
    const ids = new Map((await git.list(["ls-files", "-zs"])).map((line) => [line.slice(50), line.slice(7, 47)]));
    const described = [];
    for (const each of found.repositories)
      described.push({ ...each, ...(await describe(each, (path) => ids.get(path))) });
    const repositories = await treeOf(described, scratch);

    signal?.throwIfAborted();
    const heads = described.map(({ files }) => `${files.head} ${files.branch}`);
    const identify = async () => [await git.line("write-tree", "--missing-ok"), ...heads].join(" ");
    const { code } = typeof target === "function" ? await target({ root: found.root, identify }) : target;
    const haves = async (repository: string) =>
      (await buffer(await code.haves({ repository, signal }))).toString("latin1");
    const last = await baseOf(code, signal);
    if (!force) await requireRelated(code, last, found.root, location.top !== undefined);
    const base = last.entries;
    await git.run(["update-index", "-z", "--index-info"], joined(base.filter((entry) => staysBehind(entry, found))));
    const files = await git.line("write-tree", "--missing-ok");

    const had = new Set(base.map(idIn));
    const listed = await Promise.all([files, repositories].map((tree) => git.list(["ls-tree", "-rtz", tree])));
    const objects = [
      [files, repositories],
      (listed[0] ?? []).map(idIn).filter((id) => !had.has(id)),
      (listed[1] ?? []).map(idIn),
    ];
    for (const each of described) objects.push(await history(each.git, each, await haves(textOf(each.prefix) || ".")));

    let sent_bytes = 0;
    const pack = async function* () {
      const packing = ["pack-objects", "--quiet", "--stdout", "--delta-base-offset", "--compression=1"];
      for await (const chunk of git.stream(packing, joined(objects.flat(), "\n"))) {
        sent_bytes += chunk.length;
        onProgress?.(`Sent ${Math.round(sent_bytes / 2 ** 20)} MiB`);
        yield chunk;
      }
    };
    const request = { files, repositories, source: sourceOf(found.root), force, signal };
    const pushed = await code.push(pack(), request).catch(async (error) => {
      if (!(error instanceof Refusal && error.code === "push_conflict" && error.body.files)) throw error;
      const versions = await delivered(code, found.root, scratch);
      if (versions.length === 0) throw error;
      const applied = (await git.run(["hash-object", "-w", "--stdin"], joined(versions))).trim();
      objects.push([applied]);
      return code.push(pack(), { ...request, applied });
    });
    const left_out = found.ignoredEnvFiles.map(textOf);
    return { ...pushed, root: found.root, history: location.top !== undefined, files: ids.size, sent_bytes, left_out };
  });
}

/** In a line of `git ls-tree`. */
const idIn = (entry: string) => entry.slice(entry.indexOf("\t") - 40, entry.indexOf("\t"));

/** A file that was included once, and is left out now, is neither sent again nor deleted. */
function staysBehind(entry: string, { root, files }: Survey): boolean {
  const [, path] = /^1[02]0\d{3} blob [0-9a-f]{40}\t(.+)$/s.exec(entry) ?? [];
  return path !== undefined && !files.has(path) && isSafe(path) && isFile(statOf(root, path));
}

async function treeOf(described: Description[], { dir, git }: Scratch): Promise<string> {
  const top = join(dir, "repositories");
  await mkdir(top);
  for (const [at, { files }] of described.entries()) {
    const folder = join(top, String(at).padStart(5, "0"));
    await mkdir(folder);
    for (const [name, content] of Object.entries(files))
      if (content) await writeFile(join(folder, name), content, "latin1");
  }
  const there = git.with({ GIT_WORK_TREE: top, GIT_INDEX_FILE: join(dir, "repositories.index") }, top);
  await there.run(["add", "--all", "--force"]);
  return there.line("write-tree");
}

/** The objects of a repository that the workspace lacks, as lines for pack-objects. */
async function history(git: Git, { tips, stagedBlobs, shallow }: Description, haves: string): Promise<string[]> {
  const lines = haves.split("\n");
  // Where the workspace's history is cut shorter than ours, its tips do not stand for all that is below them.
  const isShorter = lines.some((line) => line.startsWith("shallow ") && !shallow.includes(line.slice(8)));
  const known = isShorter ? [] : lines.filter((line) => objectIdPattern.test(line)).map((id) => `^${id}`);
  const walk = ["rev-list", "--objects", "--ignore-missing", "--missing=allow-promisor", "--stdin"];
  return [...(await git.lines(walk, joined([...tips, ...known], "\n"))), ...stagedBlobs];
}
