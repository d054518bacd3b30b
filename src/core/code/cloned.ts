import { textStart } from "../../contract/cut.js";
import { textOf } from "../../sync/bytes.js";
import type { Repository } from "../../sync/repository.js";
import { emptyTree, idOf, parseVersions, type Versions } from "../../sync/versions.js";
import type { WorkingTree } from "../../sync/working-tree.js";
import { type Base, type Head, noBase } from "./base.js";

/** Where `create --repo` notes the commit that it checked out, which need not be the one that the clone started at. */
export const clonedFile = ".git/coppice-cloned";

/** The base of a clone: its files at the commit at which it started. Undefined if `$HOME/work` is no clone. */
export async function baseOfClone(tree: WorkingTree): Promise<Base | undefined> {
  const { site, root, store } = tree;
  const text = async (path: string) =>
    Buffer.from((await site.call("read", { path: `${root}/${path}` })) ?? []).toString();
  const [, logged, url = ""] =
    /^0+ ([0-9a-f]{40,64}) .*\tclone: (?:from )?(.*)/.exec(await text(".git/logs/HEAD")) ?? [];
  const commit = /^[0-9a-f]{40,64}$/m.exec(await text(clonedFile))?.[0] ?? logged;
  if (!commit) return undefined;

  const { repositories } = await tree.scan();
  const files: Versions = new Map();
  const heads: Head[] = [];
  const add = async ({ git, prefix }: Repository, commit: string) => {
    if (!(await git.line("rev-parse", "--quiet", "--verify", `${commit}^{commit}`))) return;
    heads.push({ prefix, commit, anchor: commit, branch: await git.line("symbolic-ref", "--quiet", "HEAD") });
    const entries = await git.list(["ls-tree", "-rz", commit]);
    for (const [path, version] of parseVersions(entries)) files.set(prefix + path, version);
    for (const entry of entries.filter((each) => each.startsWith("160000"))) {
      const [, id = "", path] = /^\d+ commit ([0-9a-f]+)\t(.*)$/s.exec(entry) ?? [];
      const inner = repositories.find((each) => each.prefix === `${prefix}${path}/`);
      if (inner) await add(inner, id);
    }
  };
  if (repositories[0]?.prefix === "") await add(repositories[0], commit);
  if (heads.length === 0) return undefined;

  const now = await tree.changesSince(emptyTree);
  const { hidden } = await tree.scan();
  const differing = [...files].filter(([path, version]) => now.get(path)?.after !== version && !hidden.has(path));
  for (const [path, version] of await tree.checkedOut(new Map(differing))) files.set(path, version);
  const [id, reader] = await Promise.all([store.treeOf(files), tree.reader()]);
  const trees = (await store.git.list(["ls-tree", "-rdz", id])).map((entry) => entry.slice(12, 52));
  const contents = await store.sizes([...files.values()].map(idOf), reader);
  await store.keep([id, ...trees, ...contents.keys()], reader);
  await tree.scanner.prime(id);
  const project = textStart(textOf(/([^/:]+?)(\.git)?\/*$/.exec(url)?.[1] ?? ""), 255) || undefined;
  return { ...noBase, tree: id, commit, heads, project };
}
