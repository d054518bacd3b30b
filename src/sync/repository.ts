import { refusal } from "../contract/errors.js";
import { rawOf, textOf } from "./bytes.js";
import { Git, GitFailed } from "./git.js";
import type { Site } from "./site.js";
import { parseVersions, type Versions } from "./versions.js";

/** Git matches each path against every pathspec, so a longer list is slower than no list. */
const fewPaths = 200;

/** One of the project's own repositories: the top one, a submodule, or one that is merely nested. */
export class Repository {
  private constructor(
    /** Empty for the top one, and otherwise its raw path and a slash. */
    readonly prefix: string,
    /** With all of its owner's settings. */
    readonly git: Git,
    readonly gitDir: string,
    /** Where a linked worktree's objects, refs and config are. */
    readonly commonDir: string,
    readonly hash: string,
  ) {}

  /** Undefined if git finds no repository exactly there. */
  static async open(site: Site, root: string, prefix: string): Promise<Repository | undefined> {
    const name = textOf(prefix.slice(0, -1));
    if (rawOf(name) !== prefix.slice(0, -1))
      throw refusal("invalid_directory", {
        detail: `The name of the repository at ${JSON.stringify(name)} is not UTF-8.`,
        remedy: "Rename its directory, or have git ignore it.",
      });
    const dir = prefix ? `${root}/${name}` : root;
    const git = new Git(site, dir, { GIT_DIR: `${dir}/.git`, GIT_WORK_TREE: dir });
    try {
      const asked = ["--path-format=absolute", "--git-dir", "--git-common-dir", "--show-object-format"];
      const lines = (await git.lines(["rev-parse", ...asked])).map(textOf);
      const hash = lines.pop() ?? "";
      // A directory's name may have line ends in it.
      const [gitDir, commonDir] = [lines.slice(0, lines.length / 2), lines.slice(lines.length / 2)];
      return new Repository(prefix, git, gitDir.join("\n"), commonDir.join("\n"), hash);
    } catch (error) {
      if (error instanceof GitFailed && /not a git repository|invalid gitfile|cannot change to/.test(error.message))
        return undefined;
      throw error;
    }
  }

  get objects(): string {
    return `${this.commonDir}/objects`;
  }

  /** What a commit stores at these paths of the whole tree. */
  async versionsAt(commit: string, paths: string[]): Promise<Versions> {
    return versionsIn(this.git, commit, paths, this.prefix);
  }
}

/** What a tree, whose top is at `prefix`, has at these paths. */
export async function versionsIn(git: Git, tree: string, paths: string[], prefix = ""): Promise<Versions> {
  if (paths.length === 0) return new Map();
  const isFew = paths.length <= fewPaths && paths.every((path) => rawOf(textOf(path)) === path);
  const only = isFew ? paths.map((path) => textOf(path.slice(prefix.length))) : [];
  const all = parseVersions(
    await git.with({ GIT_LITERAL_PATHSPECS: "1" }).list(["ls-tree", "-rz", tree, "--", ...only]),
  );
  return new Map(paths.map((path) => [path, all.get(path.slice(prefix.length)) ?? ""]));
}

/** Sorts paths by the innermost of these repositories that has each. */
export function byRepository(repositories: Repository[], paths: Iterable<string>): Map<Repository, string[]> {
  const sorted = new Map<Repository, string[]>();
  for (const path of paths) {
    const repository = repositories.findLast(({ prefix }) => path.startsWith(prefix));
    if (repository) sorted.get(repository)?.push(path) ?? sorted.set(repository, [path]);
  }
  return sorted;
}
