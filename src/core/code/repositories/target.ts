import { textOf } from "../../../sync/bytes.js";
import { readRaw, saveRaw } from "../../../sync/description.js";
import { Git } from "../../../sync/git.js";
import { Repository } from "../../../sync/repository.js";
import type { Site } from "../../../sync/site.js";
import type { Store } from "../../../sync/store.js";
import type { Description } from "./description.js";

export type Mode = "plain" | "merge" | "rebase" | "force";

/** The files in `.git/coppice`. Most are those of the last description that took effect, under the same names. */
const recordFiles = [
  ...["head", "branch", "staged", "intended", "skipped", "assumed"],
  ...["config", "exclude", "attributes", "global-attributes", "sparse", "filters"],
  // Both forms of every filtered file that was ever pushed.
  "filtered",
  // Where the pushes have put each ref. One that is elsewhere has been moved in the workspace.
  "refs",
  // Lines of `COMMIT BRANCH`: the pushed HEADs that this repository's HEAD has taken in, the latest last.
  "taken",
  // What a push was about to do to HEAD and to the index, until it has finished.
  ...["next-head", "next-staged"],
  // The id of a description with which nothing is left to do.
  "installed",
] as const;

/** For all of them together. */
const recordBytes = 2 ** 28;

export type Records = Record<(typeof recordFiles)[number], string>;

export const directoryOf = (root: string, prefix: string) => (prefix ? `${root}/${textOf(prefix.slice(0, -1))}` : root);

/** Git on the repository in a directory, and never on one above it. */
export const gitIn = (site: Site, dir: string) => new Git(site, dir, { GIT_DIR: `${dir}/.git`, GIT_WORK_TREE: dir });

/** A repository of the workspace that a push goes to. */
export class Target {
  readonly site: Site;
  readonly gitDir: string;
  readonly commonDir: string;
  git: Git;
  /** Sentences for the user. */
  readonly notes = new Set<string>();

  private constructor(
    readonly store: Store,
    readonly pushed: Description,
    /** Of its working files. */
    readonly dir: string,
    /** A new one is in the scratch until it is complete. */
    readonly isNew: boolean,
    repository: Repository,
    readonly last: Records,
  ) {
    this.site = store.site;
    this.git = repository.git;
    this.gitDir = repository.gitDir;
    this.commonDir = repository.commonDir;
  }

  /** Makes a new repository if there is no `existing` one. */
  static async open(
    store: Store,
    root: string,
    pushed: Description,
    existing: Repository | undefined,
  ): Promise<Target> {
    const repository = existing ?? (await create(store, pushed.hash));
    const last = {} as Records;
    let room = recordBytes;
    for (const name of recordFiles) {
      last[name] = existing ? await readRaw(store.site, `${existing.gitDir}/coppice/${name}`, room) : "";
      room -= last[name].length;
    }
    return new Target(store, pushed, directoryOf(root, pushed.prefix), !existing, repository, last);
  }

  async record(records: Partial<Records>): Promise<void> {
    for (const [name, content] of Object.entries(records) as [keyof Records, string][]) {
      if (this.last[name] !== content) await saveRaw(this.site, `${this.gitDir}/coppice/${name}`, content);
      this.last[name] = content;
    }
  }

  /** `sentence` is raw, and may hold the workspace's words. */
  note(sentence: string): void {
    const { prefix } = this.pushed;
    this.notes.add(printable(prefix ? `${prefix.slice(0, -1)}: ${sentence}` : sentence, 1000));
  }

  /** Whether a commit's history has another. Every history has "no commit". */
  async contains(commit: string, ancestor: string): Promise<boolean> {
    return contains(this.git, commit, ancestor);
  }
}

export async function contains(git: Git, commit: string, ancestor: string): Promise<boolean> {
  if (!ancestor || commit === ancestor) return true;
  // A commit that is missing is no ancestor.
  return commit !== "" && (await git.run(["merge-base", commit, ancestor], "", 128)).trim() === ancestor;
}

export const printable = (raw: string, length: number) => textOf(raw.slice(0, length)).replace(/\p{Cc}/gu, "?");

/** The first few, for a sentence. */
export const someOf = (names: string[]) =>
  names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${names.length - 5} more` : "");

async function create(store: Store, hash: string): Promise<Repository> {
  const dir = store.newPath();
  await new Git(store.site, store.scratch).run(["init", "--quiet", "--template=", `--object-format=${hash}`, dir]);
  const repository = await Repository.open(store.site, dir, "");
  if (!repository) throw new Error(`Git made no repository in ${dir}.`);
  return repository;
}
