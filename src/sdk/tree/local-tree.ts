import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { refusal } from "../../contract/errors.js";
import { localHome } from "../../contract/local-home.js";
import { BringNote, recordBrought } from "../../sync/bring.js";
import { codeOf } from "../../sync/files.js";
import { Git } from "../../sync/git.js";
import { localSite } from "../../sync/local-site.js";
import { Receipts } from "../../sync/receipts.js";
import { Repository } from "../../sync/repository.js";
import { Store } from "../../sync/store.js";
import { closeJournal } from "../../sync/transfer.js";
import { type TreeTraits, WorkingTree } from "../../sync/working-tree.js";
import type { Destination } from "../../sync/writer.js";
import { expire } from "./expiry.js";
import type { Location } from "./locate.js";
import { lock } from "./lock.js";
import { newScratch, removeScratch } from "./scratch.js";

export const labels = { ours: "local", theirs: "workspace" };

/** An undo that was cut needs no record: the next one finds those files done. */
export const UndoNote = z.object({ kind: z.literal("undo") });
const Note = z.discriminatedUnion("kind", [BringNote, UndoNote]);

/** A working tree on this machine, for one call. Its store is under `sync` in `COPPICE_HOME`. */
export class LocalTree extends WorkingTree {
  readonly receipts: Receipts;
  readonly destination: Destination;
  /** The last apply or undo did not reach its end. */
  wasCut = false;

  constructor(
    store: Store,
    root: string,
    traits: TreeTraits,
    readonly top: Repository | undefined,
  ) {
    super(store, root, traits);
    this.receipts = new Receipts(store);
    // A file can be moved only within its disk.
    const [shelf = store.dir] = [store.dir, top?.gitDir].filter(
      (dir) => dir && statSync(dir).dev === statSync(root).dev,
    );
    const name = shelf === store.dir ? "displaced" : "coppice-displaced";
    const journal = join(store.dir, "journal");
    this.destination = { root, journal, shelf: join(shelf, name), inPlace: false, hasSymlinks: traits.hasSymlinks };
  }

  closeJournal(): Promise<boolean> {
    return closeJournal(this, this.destination, Note, async ({ note, ...run }) => {
      if (note.kind === "bring") await recordBrought(this, { ...run, note });
    });
  }

  /** Runs work that writes files. If that fails half way, the error says so. */
  async writing<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (cause) {
      if (!existsSync(join(this.destination.journal, "plan"))) throw cause;
      // On a full disk this fails too, and the next run does it.
      await this.closeJournal().catch(() => {});
      const why = ["ENOSPC", "EDQUOT"].includes(codeOf(cause)) ? "the disk is full" : (cause as Error).message;
      throw refusal("apply_cut_short", { detail: `Writing to ${this.root} stopped half way: ${why}.` }, { cause });
    }
  }
}

/** Gives `work` the tree at `root`, which is the location's `top` or its `dir`, once no other call has it. */
export async function withLocalTree<Result>(
  { top, confined }: Location,
  root: string,
  signal: AbortSignal | undefined,
  work: (tree: LocalTree) => Promise<Result>,
): Promise<Result> {
  const stores = join(localHome(process.env).dir, "sync");
  const dir = join(stores, createHash("sha256").update(root).digest("hex").slice(0, 24));
  const release = await lock(join(dir, "lock"), signal);
  let scratch: string | undefined;
  try {
    scratch = await newScratch();
    const here = new Git(localSite, root);
    const [store, repository, settings] = await Promise.all([
      Store.open(localSite, dir, scratch),
      root === top ? Repository.open(localSite, root, "") : undefined,
      here.run(["config", "--type=bool", "--get-regexp", "^core\\.(filemode|symlinks)$"], "", 1),
    ]);
    const holds = (key: string) =>
      !settings
        .split("\n")
        .findLast((line) => line.startsWith(key))
        ?.endsWith("false");
    // A folder in a repository heeds that one's ignore rules, and any other the user's own.
    const isInRepository = confined || top !== undefined;
    const asFolder = isInRepository
      ? here
      : here.with({ GIT_DIR: dir, GIT_WORK_TREE: root, GIT_INDEX_FILE: store.newPath() });
    const traits = {
      asFolder,
      isFolder: !repository,
      hasModes: holds("core.filemode"),
      hasSymlinks: holds("core.symlinks"),
    };
    const tree = new LocalTree(store, root, traits, repository);
    tree.wasCut = await tree.closeJournal();
    await expire(tree, stores);
    return await work(tree);
  } finally {
    release();
    if (scratch) await removeScratch(scratch);
  }
}
