import { joined } from "./bytes.js";
import { type Git, GitFailed } from "./git.js";
import type { Top } from "./listing.js";
import { byRepository, type Repository } from "./repository.js";
import { type Scan, Scanner } from "./scan.js";
import type { Site } from "./site.js";
import { looseObjects, type Store } from "./store.js";
import { type Changes, idOf, indexInfo, parseChanges, parseVersions, type Versions } from "./versions.js";

export interface TreeTraits extends Partial<Pick<Top, "asFolder" | "isFolder">> {
  /** False on a disk that keeps no executable bits, or no symlinks, as the project's git was told. */
  hasModes?: boolean;
  hasSymlinks?: boolean;
}

/** A directory in which people and programs work, and the store that remembers it. */
export class WorkingTree {
  readonly site: Site;
  readonly scanner: Scanner;
  private scanned: Promise<Scan> | undefined;

  constructor(
    readonly store: Store,
    readonly root: string,
    readonly traits: TreeTraits = {},
  ) {
    const { hasModes = true, hasSymlinks = true, isFolder } = traits;
    this.site = store.site;
    const here = store.git.with({ GIT_WORK_TREE: root }, root);
    const asFolder = traits.asFolder ?? here.with({ GIT_INDEX_FILE: store.newPath() });
    const index = here.configured(`core.fileMode=${hasModes}`, `core.symlinks=${hasSymlinks}`);
    this.scanner = new Scanner(store, { site: store.site, root, asFolder, isFolder }, index, hasModes && hasSymlinks);
  }

  /** Looks at the files once for each run, unless `again`. */
  scan(again = false): Promise<Scan> {
    if (again || !this.scanned) this.scanned = (this.scanned ?? Promise.resolve()).then(() => this.scanner.scan());
    return this.scanned;
  }

  /** Reads the store, and what the project's own repositories have. */
  async reader(): Promise<Git> {
    const { repositories } = await this.scan();
    return this.store.borrowing(repositories.filter(({ hash }) => hash === "sha1").map(({ objects }) => objects));
  }

  /** How the files differ from a tree of the store. Those of that tree count even if git has come to ignore them. */
  async changesSince(tree: string): Promise<Changes> {
    const { hidden } = await this.scan();
    const compare = async () =>
      parseChanges(await this.scanner.index.list(["diff-index", "--cached", "-z", "--raw", tree, "--"]));
    const changes = await compare();
    const deleted = [...changes].filter(([path, { after }]) => !after && !hidden.has(path)).map(([path]) => path);
    return (await this.scanner.follow(deleted)) ? compare() : changes;
  }

  /**
   * Puts the content of these files into the scratch, unless `git` has it. Resolves to those that have changed since
   * they were seen, as they are now.
   */
  async capture(seen: Versions, git = this.store.git): Promise<Versions> {
    const files = [...seen].filter(([, version]) => version);
    const had = await this.store.sizes(
      files.map(([, version]) => idOf(version)),
      git,
    );
    return this.captureAll(new Map(files.filter(([, version]) => !had.has(idOf(version)))));
  }

  /** The same, for files whose content is likely to be new. */
  async captureAll(seen: Versions): Promise<Versions> {
    const paths = [...seen.keys()];
    const now = await this.read(this.root, paths).catch(async (error) => {
      if (!(error instanceof GitFailed)) throw error;
      // Git gives up on a file that changes while it reads, and a copy stands still.
      const to = this.store.newPath();
      return this.read(to, await this.site.call("copyFiles", { root: this.root, paths, to }));
    });
    const changed = paths.filter((path) => idOf(now.get(path) ?? "") !== idOf(seen.get(path) ?? ""));
    return new Map(changed.map((path) => [path, now.get(path) ?? ""]));
  }

  private async read(dir: string, paths: string[]): Promise<Versions> {
    if (paths.length === 0) return new Map();
    const git = this.store.git.with({ GIT_WORK_TREE: dir, GIT_INDEX_FILE: this.store.newPath() }, dir);
    // Git streams what is over this threshold into a pack: since 2.37 into one for all, and before that one for each.
    const intoPack =
      paths.length > looseObjects && /^git version (2\.(3[7-9]|[4-9]\d)|[3-9])/.test(await git.line("version"));
    const adding = intoPack ? git.configured("core.bigFileThreshold=0") : git;
    await adding.run(["update-index", "-z", "--add", "--replace", "--stdin"], joined(paths));
    return parseVersions(await git.list(["ls-files", "-sz"]));
  }

  /** What each version that a repository stores would be on disk, after its filters and line ends. It is in the scratch. */
  async checkedOut(stored: Versions): Promise<Versions> {
    const result: Versions = new Map([...stored.keys()].map((path) => [path, ""]));
    const files = [...stored.keys()].filter((path) => stored.get(path));
    if (files.length === 0) return result;
    for (const [repository, paths] of byRepository((await this.scan()).repositories, files))
      for (const [path, version] of await this.checkOut(repository, paths, stored))
        result.set(repository.prefix + path, version);
    return result;
  }

  private async checkOut({ git, prefix }: Repository, paths: string[], stored: Versions): Promise<Versions> {
    const inside = new Map(paths.map((path) => [path.slice(prefix.length), stored.get(path) ?? ""]));
    const own = git
      .with({ GIT_INDEX_FILE: this.store.newPath() })
      .configured("core.splitIndex=false", "core.symlinks=true");
    const to = this.store.newPath();
    await own.run(["update-index", "-z", "--index-info"], indexInfo(inside));
    await own.run(["checkout-index", "--all", `--prefix=${to}/`]);
    return this.read(to, [...inside.keys()]);
  }
}
