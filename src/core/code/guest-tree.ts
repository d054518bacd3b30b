import { z } from "zod";
import { Refusal, refusal } from "../../contract/errors.js";
import { BringNote, recordBrought } from "../../sync/bring.js";
import { textOf } from "../../sync/bytes.js";
import { Git } from "../../sync/git.js";
import { Repository } from "../../sync/repository.js";
import type { Site } from "../../sync/site.js";
import { Store } from "../../sync/store.js";
import { closeJournal } from "../../sync/transfer.js";
import { WorkingTree } from "../../sync/working-tree.js";
import type { Destination } from "../../sync/writer.js";
import { type Base, noBase, readBase, saveBase } from "./base.js";
import { baseOfClone } from "./cloned.js";
import { explained } from "./guest-site.js";
import { PushNote, recordPush } from "./push-note.js";

/** On the workspace's own disk, so that forks, rewinds and exports carry it. */
const storeDir = "/var/lib/coppice/code";
export const scratchesDir = `${storeDir}/tmp`;

const Note = z.discriminatedUnion("kind", [BringNote, PushNote]);

/** A workspace's `$HOME/work`, for one call. */
export class GuestTree extends WorkingTree {
  base: Base = noBase;
  readonly destination: Destination;

  private constructor(
    store: Store,
    root: string,
    readonly exists: boolean,
  ) {
    super(store, root);
    this.destination = { root, journal: `${storeDir}/journal`, shelf: `${storeDir}/displaced`, inPlace: true };
  }

  /** `scratch` is a name for this call. */
  static async open(site: Site, scratch: string): Promise<GuestTree> {
    const expand = ["config", "--type=path", "coppice.work"];
    const [store, named] = await Promise.all([
      Store.open(site, storeDir, `${scratchesDir}/${scratch}`),
      new Git(site, "/")
        .configured("coppice.work=~/work")
        .line(...expand)
        .then(textOf),
    ]);
    const found = await site.call("stat", { path: named });
    return new GuestTree(store, found?.realPath ?? named, found?.kind === "directory");
  }

  /** Closes the journal of a run that was cut, and reads the base. Call it first in the workspace's turn. */
  async settle(): Promise<void> {
    await closeJournal(this, this.destination, Note, ({ note, ...run }) =>
      note.kind === "push" ? recordPush(this.store, { ...run, note }) : recordBrought(this, { ...run, note }),
    );
    const recorded = await readBase(this.store);
    const cloned = recorded || !this.exists ? undefined : await baseOfClone(this);
    if (cloned) await saveBase(this.store, cloned);
    this.base = recorded ?? cloned ?? noBase;
  }

  /** The latest of the history that was pushed, by which a client knows its project again. */
  async recentCommits(): Promise<string[]> {
    const top =
      /^[0-9a-f]+$/.test(this.base.commit) && this.exists && (await Repository.open(this.site, this.root, ""));
    const commits = top ? await top.git.lines(["rev-list", "--ignore-missing", "-n100", this.base.commit, "--"]) : [];
    return commits.filter((commit) => /^[0-9a-f]{40,64}$/.test(commit)).slice(0, 100);
  }

  /** Runs the part of a push or a merge that writes. If that is cut, the error says what the workspace is left with. */
  async writing<Result>(run: "push" | "merge", work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (cause) {
      const error = explained(cause);
      if (!(error instanceof Refusal)) throw error;
      const left = `Every file is whole, and some may have been written. ${run === "push" ? "Push" : "Merge"} again to finish.`;
      throw new Refusal(error.status, { ...error.body, remedy: `${error.body.remedy} ${left}` }, { cause });
    }
  }

  requireCode(): void {
    if (!this.exists) throw refusal("no_code", { detail: `The workspace has no ${this.root}.` });
  }
}
