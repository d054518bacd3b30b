import { open } from "node:fs/promises";
import { join } from "node:path";
import type { PushOrigin } from "../../contract/code-schemas.js";
import { joined } from "../../sync/bytes.js";
import { type Git, GitFailed } from "../../sync/git.js";
import { standing } from "../../sync/receipts.js";
import { idOf, indexInfo, noId, parseTreeChanges, type Versions } from "../../sync/versions.js";
import type { Code } from "../code.js";
import { type LocalTree, labels } from "./local-tree.js";
import { lastPush } from "./related.js";

/** The working files as a tree, whose contents are not read until a workspace lacks them. */
export class Outgoing {
  private constructor(
    private readonly tree: LocalTree,
    /** Of the files that git sees on disk. */
    private readonly seen: string,
    /** What is sent besides, or in their place. */
    private readonly others: Versions,
    readonly hidden: string[],
    readonly count: number,
  ) {}

  static async of(tree: LocalTree, included: Versions): Promise<Outgoing> {
    const { store, scanner } = tree;
    const { hidden } = await tree.scan();
    const seen = await store.kept.line("write-tree", "--missing-ok");
    await scanner.remember();
    const storable = [...hidden].filter(([, version]) => idOf(version).length === noId.length);
    const indexed = included.size > 0 ? new Set(await store.kept.list(["ls-files", "-z"])) : undefined;
    const count =
      (await entriesIn(join(store.dir, "index"))) + [...included.keys()].filter((path) => !indexed?.has(path)).length;
    return new Outgoing(
      tree,
      seen,
      new Map([...storable, ...included]),
      storable.map(([path]) => path),
      count,
    );
  }

  async id(): Promise<string> {
    if (this.others.size === 0) return this.seen;
    const git = this.tree.store.kept.with({ GIT_INDEX_FILE: this.tree.store.newPath() });
    await git.run(["read-tree", this.seen]);
    await git.run(["update-index", "-z", "--index-info"], indexInfo(this.others));
    return git.line("write-tree", "--missing-ok");
  }

  /** The tree, and those of its objects that the last push did not have. Their content is then at hand for `reader`. */
  async since(
    code: Code,
    base: string,
    reader: Git,
    signal?: AbortSignal,
  ): Promise<{ files: string; objects: string[] }> {
    const { store, site, root } = this.tree;
    const compare = async (base: string) => {
      const files = await this.id();
      return {
        files,
        ...parseTreeChanges(await store.git.list(["diff-tree", "-r", "-t", "-z", "--raw", base, files])),
      };
    };
    let known = base;
    let found = await compare(known).catch(async (error) => {
      if (!(error instanceof GitFailed)) throw error;
      // It was pushed from elsewhere, or long ago.
      known = await store.treeOf((await lastPush(code, signal)).files);
      return compare(known);
    });

    const entries = [...found.changes];
    // A file that was included once, and is left out now, is neither sent again nor deleted.
    const ignored = await site.call("present", {
      root,
      paths: entries.filter(([, { after }]) => !after).map(([path]) => path),
    });
    const hidden = new Set(this.hidden);
    const wanted = new Map(entries.filter(([path]) => !hidden.has(path)).map(([path, { after }]) => [path, after]));
    const changed = await this.tree.capture(wanted, reader);
    for (const path of ignored) changed.set(path, found.changes.get(path)?.before ?? "");
    for (const [path, version] of changed) this.others.set(path, version);
    if (changed.size > 0) found = await compare(known);

    const contents = [...found.changes].filter(([, { after }]) => after);
    const idsOf = (isHidden: boolean) =>
      contents.filter(([path]) => hidden.has(path) === isHidden).map(([, { after }]) => idOf(after));
    // A partial clone lacks the content of what it leaves out.
    const atHand = await store.sizes(idsOf(true), reader);
    return { files: found.files, objects: [found.files, ...found.trees, ...idsOf(false), ...atHand.keys()] };
  }
}

/** An index starts with its signature, its version and the number of its entries, in four bytes each. */
async function entriesIn(index: string): Promise<number> {
  const file = await open(index);
  return file
    .read(Buffer.alloc(4), 0, 4, 8)
    .then(({ buffer }) => buffer.readUInt32BE())
    .finally(() => file.close());
}

/** The workspace's versions that an apply has brought here, as a list for the push, and their contents. */
export async function appliedVersions(tree: LocalTree, { trail, push_id }: PushOrigin) {
  const { entries } = await tree.receipts.along(trail, push_id);
  const applied = [...(await standing(tree, entries, labels))];
  if (applied.length === 0) return undefined;
  const list = await tree.store.put(joined(applied.map(([path, { after }]) => `${after || `000000 ${noId}`} ${path}`)));
  return { list, objects: [list, ...applied.flatMap(([, { after }]) => idOf(after) || [])] };
}
