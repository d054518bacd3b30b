import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { objectIdPattern } from "../../contract/code.js";
import type { Pushed } from "../../contract/code-schemas.js";
import { joined, textOf } from "../../sync/bytes.js";
import { together } from "../../sync/together.js";
import { emptyTree, parseVersions } from "../../sync/versions.js";
import { unsafe } from "../../sync/work-pack.js";
import type { Workspace } from "../workspace.js";
import { ignoredEnvFiles, included } from "./included.js";
import { withLocalTree } from "./local-tree.js";
import { locate, type TreeOptions } from "./locate.js";
import { appliedVersions, Outgoing } from "./outgoing.js";
import { requireRelated, sourceOf } from "./related.js";
import { describeRepositories, headsOf } from "./repositories.js";

export interface PushOptions extends TreeOptions {
  /** Files and directories to send although git ignores them, relative to `dir`. */
  include?: string[] | undefined;
  /** Discard the work done in the workspace, after a snapshot, even if it holds another project. */
  force?: boolean | undefined;
  /** Merge with the work done in the workspace, after a snapshot. Conflicts are marked there. */
  merge?: boolean | undefined;
  /** The same, and replay the workspace's commits on the pushed HEAD. */
  rebase?: boolean | undefined;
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
  const { include = [], force = false, merge, rebase, signal, onProgress } = options;
  const location = await locate(options);
  const root = location.top ?? location.dir;
  return withLocalTree(location, root, signal, async (tree) => {
    const { store } = tree;
    onProgress?.("Reading the files");
    const named = await included(tree, location.dir, include);
    const trail = (await tree.receipts.names()).length > 0;
    const askBase = async ({ code }: Workspace) => {
      const { about, pack } = await code.base({ list: false, trail, signal });
      await buffer(pack);
      if (!about || !objectIdPattern.test(about.tree))
        throw unsafe("The server did not name the last push. It may be too old.");
      return { code, origin: about };
    };
    const reading = Outgoing.of(tree, named);
    const identify = async () =>
      [await (await reading).id(), ...(await headsOf((await tree.scan()).repositories))].join(" ");
    const create = async () => {
      await reading;
      signal?.throwIfAborted();
      return typeof target === "function" ? target({ root, identify }) : target;
    };
    const asking = typeof target === "function" ? create().then(askBase) : askBase(target);
    const [outgoing, { code, origin }] = await together([reading, asking]);
    if (!force && origin.tree !== emptyTree && origin.source !== sourceOf(root))
      await requireRelated(code, tree, signal);

    const reader = await tree.reader();
    const [{ files, objects }, described, applied, hidden] = await together([
      outgoing.since(code, origin.tree, reader, signal),
      describeRepositories({
        store,
        repositories: (await tree.scan()).repositories,
        rawVersions: async () => parseVersions(await store.kept.list(["ls-files", "-sz"])),
        haves: async (repository) => (await buffer(await code.haves({ repository, signal }))).toString("latin1"),
      }),
      appliedVersions(tree, origin),
      outgoing.hidden.length > 0 ? store.put(joined(outgoing.hidden)) : undefined,
    ]);

    let sent_bytes = 0;
    const pack = async function* () {
      const all = [...objects, ...described.objects, ...(applied?.objects ?? []), ...(hidden ? [hidden] : [])];
      for await (const chunk of store.pack(all, reader)) {
        sent_bytes += chunk.length;
        onProgress?.(`Sent ${Math.round(sent_bytes / 2 ** 20)} MiB`);
        yield chunk;
      }
    };
    const origins = { source: sourceOf(root), project: basename(root) };
    const request = { files, repositories: described.tree, applied: applied?.list, hidden, ...origins };
    const sending = code.push(pack(), { ...request, force, merge, rebase, signal });
    const [pushed, envFiles] = await together([sending, ignoredEnvFiles(tree)]);
    const left_out = envFiles.filter((path) => !named.has(path)).map(textOf);
    return { ...pushed, root, history: location.top !== undefined, files: outgoing.count, sent_bytes, left_out };
  });
}
