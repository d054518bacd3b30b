import { createHash } from "node:crypto";
import type { CommitsDetails } from "../../../contract/commit-schemas.js";
import type { Git } from "../../../sync/git.js";
import { emptyTreeOf } from "../../../sync/head.js";
import { changesBetween, isGitlink, treeWith } from "../../../sync/revisions.js";
import { sideOf, type Version, type Versions } from "../../../sync/versions.js";
import { opinionsOn } from "./attributes.js";
import { Conversion } from "./conversion.js";
import { type ChangedCommit, copyCommit, type NewFile, newCommits, newFilesOf, withChanges } from "./history.js";
import type { Quarantine } from "./quarantine.js";
import { recall } from "./rewritten.js";

/** What became of the commits of submodules. */
export interface Links {
  /** A submodule's entry, as it is at home. */
  versionOf(file: NewFile): Version;
  /** More entries for a commit of uncommitted work: they lead to that of the submodules. */
  uncommittedIn(commit: string): Promise<Versions>;
}

/**
 * Turns a workspace's commits into those that the user's own git would have made. A commit keeps its id unless one of
 * its files or parents has to change.
 */
export class Rewrite {
  /** The ids at home of the commits that have others there. Empty for one that is dropped and has no parent. */
  private readonly homes = new Map<string, string>();
  private readonly converted = new Map<string, Versions>();
  private readonly files = new Map<ChangedCommit, NewFile[]>();
  /** For each new commit, the first of its first parents that the user has. */
  private readonly starts = new Map<string, string | undefined>();
  private readonly index: Git;
  /** What the repository should remember, by the keys of rewritten.ts. */
  readonly learned = new Map<string, string>();
  /** How many of the workspace's own commits this pull has given other ids. */
  count = 0;

  private constructor(
    private readonly quarantine: Quarantine,
    private readonly details: CommitsDetails,
    /** The commits that hold uncommitted work, each with a name that is the same at every pull. */
    private readonly uncommitted: Map<string, string>,
  ) {
    this.index = quarantine.newIndex();
  }

  static async of(quarantine: Quarantine, workspaceId: string, tip: string, details: CommitsDetails): Promise<Rewrite> {
    const { pushed_edits, also } = details;
    const uncommitted = new Map<string, string>();
    if (pushed_edits) uncommitted.set(pushed_edits, `${workspaceId} pushed`).set(tip, workspaceId);
    const rewrite = new Rewrite(quarantine, details, uncommitted);
    await rewrite.read([tip, ...also]);
    return rewrite;
  }

  private async read(tips: string[]): Promise<void> {
    const { git, repository } = this.quarantine;
    const commits = await newCommits(git, tips);
    const ids = commits.map(({ id }) => id);
    for (const [id, home] of await recall(repository, ids)) this.homes.set(id, home);
    // A remote's commits are everybody's, and change only if a parent does.
    const fetched = new Set(this.details.fetched);
    const open = new Set<string>();
    for (const { id, parents } of commits) {
      const [first] = parents;
      this.starts.set(id, first && this.starts.has(first) ? this.starts.get(first) : first);
      const mayChange = !fetched.has(id) || parents.some((parent) => open.has(parent) || this.homes.has(parent));
      if (mayChange && !this.homes.has(id)) open.add(id);
    }
    const changing = commits.filter(({ id }) => open.has(id));
    for (const commit of await withChanges(git, changing))
      this.files.set(commit, fetched.has(commit.id) ? [] : newFilesOf(commit));
  }

  get newFiles(): NewFile[] {
    return [...this.files.values()].flat();
  }

  homeOf(id: string): string {
    return this.homes.get(id) ?? id;
  }

  async run(links: Links, signal: AbortSignal | undefined): Promise<void> {
    const regular = this.newFiles.filter(({ version }) => version.startsWith("100"));
    const opinions = await opinionsOn(this.quarantine, [...this.files.keys()], regular, (id) => this.starts.get(id));
    const conversion = await Conversion.of(this.quarantine, opinions, this.details, signal);
    for (const [commit, files] of this.files) {
      signal?.throwIfAborted();
      const versions = await this.inherited(commit);
      const inParent = await this.convertedIn(commit.parents[0] ?? "");
      for (const file of files) {
        const version = isGitlink(file.version) ? links.versionOf(file) : await conversion.versionOf(file, inParent);
        if (version !== file.version) versions.set(file.path, version);
      }
      if (this.uncommitted.has(commit.id))
        await this.copyUncommitted(commit, new Map([...versions, ...(await links.uncommittedIn(commit.id))]));
      else await this.copy(commit, versions);
    }
  }

  /** The converted versions of the files that a commit has from a parent. The first parent goes first. */
  private async inherited({ parents, changes }: ChangedCommit): Promise<Versions> {
    const versions: Versions = new Map();
    for (const [at, parent] of [...parents.entries()].reverse())
      for (const [path, version] of await this.convertedIn(parent))
        if (!changes[at]?.has(path)) versions.set(path, version);
    return versions;
  }

  private async convertedIn(id: string): Promise<Versions> {
    const home = this.homes.get(id);
    if (!home) return new Map();
    const versions = this.converted.get(id) ?? sideOf(await changesBetween(this.quarantine.git, id, home), "after");
    this.converted.set(id, versions);
    return versions;
  }

  private async copy({ id, parents }: ChangedCommit, versions: Versions): Promise<void> {
    if (versions.size === 0 && !parents.some((parent) => this.homes.has(parent))) return;
    const homeParents = parents.map((parent) => this.homeOf(parent));
    const home = await copyCommit(this.quarantine.git, id, await treeWith(this.index, id, versions), homeParents);
    this.homes.set(id, home);
    this.learned.set(id, home);
    this.count++;
  }

  /** The workspace makes these commits anew at each pull. One is dropped if it is empty, and the same work keeps its id. */
  private async copyUncommitted({ id, parents }: ChangedCommit, versions: Versions): Promise<void> {
    const { git, repository } = this.quarantine;
    const treeOf = (commit: string) =>
      commit ? git.line("rev-parse", `${commit}^{tree}`) : emptyTreeOf(repository.hash);
    const parent = this.homeOf(parents[0] ?? "");
    const tree = await treeWith(this.index, id, versions);
    // A branch needs one commit.
    const mayGo = parent !== "" || id === this.details.pushed_edits;
    if (mayGo && tree === (await treeOf(parent))) return void this.homes.set(id, parent);

    // What a filter made is left out of the key, since it may differ each time.
    const converted = Array.from(versions, ([path, version]) => (isGitlink(version) ? `${version} ${path}` : path));
    const work = JSON.stringify([this.uncommitted.get(id), parent, await treeOf(id), converted.sort()]);
    const key = `work-${createHash("sha256").update(work).digest("hex")}`;
    const known = (await recall(repository, [key])).get(key);
    const home = known ?? (await copyCommit(git, id, tree, parent ? [parent] : []));
    this.homes.set(id, home);
    if (!known) this.learned.set(key, home);
  }
}
