import { joined } from "../../../sync/bytes.js";
import type { Git } from "../../../sync/git.js";
import { rawDiff, revList } from "../../../sync/revisions.js";
import { type Changes, parseChanges, type Version } from "../../../sync/versions.js";

export interface Commit {
  id: string;
  parents: string[];
}

export interface ChangedCommit extends Commit {
  /** From each parent, or from nothing for a first commit. */
  changes: [Changes, ...Changes[]];
}

/** A version that a commit has, and none of its parents. */
export interface NewFile {
  commit: ChangedCommit;
  path: string;
  version: Version;
}

/** The commits that no ref of the repository leads to, parents first. */
export async function newCommits(git: Git, tips: string[]): Promise<Commit[]> {
  const lines = await revList(git, tips, "--parents", "--topo-order", "--reverse", "--not", "--all");
  return lines.map((line) => {
    const [id = "", ...parents] = line.split(" ");
    return { id, parents };
  });
}

export async function withChanges(git: Git, commits: Commit[]): Promise<ChangedCommit[]> {
  const pairsOf = ({ id, parents }: Commit) => (parents.length > 0 ? parents.map((each) => `${id} ${each}`) : [id]);
  const input = joined(commits.flatMap(pairsOf), "\n");
  const fields = input ? await git.list(["diff-tree", "--stdin", "--always", "--root", ...rawDiff], input) : [];
  let at = 0;
  // Each answer is the commit's id, and then two fields for each file, of which the first starts with a colon.
  const next = () => {
    const start = ++at;
    while (fields[at]?.startsWith(":")) at += 2;
    return parseChanges(fields.slice(start, at));
  };
  return commits.map((commit) => ({ ...commit, changes: [next(), ...commit.parents.slice(1).map(next)] }));
}

export function newFilesOf(commit: ChangedCommit): NewFile[] {
  const [first, ...others] = commit.changes;
  return [...first]
    .filter(([path, { after }]) => after && others.every((changes) => changes.has(path)))
    .map(([path, { after }]) => ({ commit, path, version: after }));
}

/** A copy of a commit with another tree and other parents. A signature would no longer hold, and is left out. */
export async function copyCommit(git: Git, id: string, tree: string, parents: string[]): Promise<string> {
  const text = await git.run(["cat-file", "commit", id]);
  const end = text.includes("\n\n") ? text.indexOf("\n\n") : text.length - 1;
  // A header goes on in lines that start with a space.
  const kept = text
    .slice(0, end)
    .split(/\n(?! )/)
    .filter((header) => !/^(tree|parent|gpgsig|gpgsig-sha256|mergetag) /.test(header));
  const headers = [`tree ${tree}`, ...parents.map((parent) => `parent ${parent}`), ...kept];
  return (await git.run(["hash-object", "-t", "commit", "-w", "--stdin"], headers.join("\n") + text.slice(end))).trim();
}
