import type { Git } from "./git.js";
import { Repository } from "./repository.js";
import type { Site } from "./site.js";
import { together } from "./together.js";
import { parseVersions } from "./versions.js";

/** What a repository's index said, which holds until its stamp changes. */
export interface IndexFacts {
  prefix: string;
  stamp: string;
  submodules: string[];
  /** Marked skip-worktree, as a sparse checkout marks what it leaves out, with the version that git stores. */
  skipped: [string, string][];
}

/** The files that git sees in a working tree, and in the repositories below it. */
export interface Listing {
  /** Outer ones first. */
  repositories: Repository[];
  indexes: IndexFacts[];
  /** Entries as `git ls-files -s` gives them. Empty where the facts were known. */
  tracked: string[];
  /** What git neither tracks nor ignores. */
  untracked: string[];
}

export interface Top {
  site: Site;
  root: string;
  /** Lists the files where the top is no repository. */
  asFolder: Git;
  /** Its own `.git` does not count. */
  isFolder?: boolean | undefined;
}

/** Lists only the untracked files, unless an index differs from what is `known` of it. Then it gives nothing. */
export async function listFiles(top: Top, known: IndexFacts[]): Promise<Listing | undefined>;
export async function listFiles(top: Top): Promise<Listing>;
export async function listFiles({ site, root, asFolder, isFolder }: Top, known?: IndexFacts[]) {
  const listing: Listing = { repositories: [], indexes: [], tracked: [], untracked: [] };

  const visit = async (prefix: string): Promise<boolean> => {
    const repository = prefix === "" && isFolder ? undefined : await Repository.open(site, root, prefix);
    if (prefix && !repository) return true;
    // A folder's tracked files are another repository's, whose index is not watched.
    const stamp = async () =>
      repository ? ((await site.call("stat", { path: `${repository.gitDir}/index` }))?.stamp ?? "none") : "";
    let facts: IndexFacts = { prefix, stamp: await stamp(), submodules: [], skipped: [] };
    if (known) {
      const same = known.find((each) => each.prefix === prefix && each.stamp === facts.stamp && each.stamp);
      if (!same) return false;
      facts = same;
    }
    const which = known ? ["-o"] : ["-sco"];
    const entries = await (repository?.git ?? asFolder).list(["ls-files", "-zt", ...which, "--exclude-standard"]);
    // A file that was added meanwhile would be in neither list.
    if (known && (await stamp()) !== facts.stamp) return false;

    const nested: string[] = [];
    const skipped: string[] = [];
    for (const line of entries) {
      const entry = line.slice(2);
      if (line[0] === "?") (entry.endsWith("/") ? nested : listing.untracked).push(prefix + entry.replace(/\/$/, ""));
      else if (entry.startsWith("160000")) facts.submodules.push(prefix + entry.slice(entry.indexOf("\t") + 1));
      else {
        const placed = prefix ? entry.replace("\t", () => `\t${prefix}`) : entry;
        listing.tracked.push(placed);
        if (line[0] === "S") skipped.push(placed);
      }
    }
    if (!known) facts.skipped = [...parseVersions(skipped)];
    listing.indexes.push(facts);
    if (repository) listing.repositories.push(repository);
    const paths = [...new Set([...facts.submodules, ...nested])];
    const below = paths.length > 0 ? await site.call("withGit", { root, paths }) : [];
    return (await together(below.map((path) => visit(`${path}/`)))).every(Boolean);
  };

  if (!(await visit("")) || (known && known.length !== listing.indexes.length)) return undefined;
  listing.repositories.sort((one, other) => (one.prefix < other.prefix ? -1 : 1));
  return listing;
}
