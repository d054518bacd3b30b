/**
 * A file's kind and exact content, as git writes them: `MODE ID`. Empty for no file. A symlink's content is its
 * target. Ids are SHA-1, whatever hash the project's own repository uses.
 */
export type Version = string;
export const versionPattern = /^((100644|100755|120000) [0-9a-f]{40})?$/;

export const modes = { file: "100644", executable: "100755", symlink: "120000" } as const;
export const modeOf = (version: Version) => version.slice(0, 6);
export const idOf = (version: Version) => version.slice(7);
export const isSymlink = (version: Version) => version.startsWith(modes.symlink);

export const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
export const noId = "0".repeat(40);

export interface Change {
  before: Version;
  after: Version;
}

/** By raw path. */
export type Changes = Map<string, Change>;
export type Versions = Map<string, Version>;

export const sideOf = (changes: Changes, side: keyof Change): Versions =>
  new Map(Array.from(changes, ([path, change]) => [path, change[side]]));

/** Gives a path another version on one side. `unlisted` is what it has on both sides if it has not changed. */
export function revise(changes: Changes, path: string, revised: Partial<Change>, unlisted: Version = ""): void {
  const change = { before: unlisted, after: unlisted, ...changes.get(path), ...revised };
  if (change.before === change.after) changes.delete(path);
  else changes.set(path, change);
}

/** Reads the output of a `git diff-* -z --raw`. */
export function parseChanges(fields: string[]): Changes {
  const changes: Changes = new Map();
  const version = (mode = "", id = "") => (mode === "000000" ? "" : `${mode} ${id}`);
  for (let at = 0; at + 1 < fields.length; at += 2) {
    const [oldMode, newMode, oldId, newId] = (fields[at] as string).slice(1).split(" ");
    changes.set(fields[at + 1] as string, { before: version(oldMode, oldId), after: version(newMode, newId) });
  }
  return changes;
}

/** The same for `git diff-tree -t`, which also lists the directories: `trees` are the new ones. */
export function parseTreeChanges(fields: string[]): { changes: Changes; trees: string[] } {
  const isTree = (at: number) => /^:(\d+ )?040000 /.test(fields[at - (at % 2)] ?? "");
  const trees = fields.filter((field, at) => at % 2 === 0 && field.startsWith("040000", 8));
  return {
    changes: parseChanges(fields.filter((_, at) => !isTree(at))),
    trees: trees.map((field) => field.slice(56, 96)),
  };
}

/** The files in the output of `git ls-tree -rz`, or of `git ls-files -sz`. */
export function parseVersions(entries: string[]): Versions {
  const versions: Versions = new Map();
  for (const entry of entries) {
    const [, mode, id, path] = /^(1[02]0\d{3}) (?:blob )?([0-9a-f]{40,64})[^\t]*\t(.+)$/s.exec(entry) ?? [];
    if (path) versions.set(path, `${mode === "100664" ? modes.file : mode} ${id}`);
  }
  return versions;
}

/** For `git update-index -z --index-info`. Removals go first, since they make room. */
export function indexInfo(versions: Versions): string {
  const [removed, added] = [[], []] as [string[], string[]];
  for (const [path, version] of versions)
    if (version) added.push(`${version}\t${path}\0`);
    else removed.push(`0 ${noId}\t${path}\0`);
  return removed.join("") + added.join("");
}

/** What a tree has at a path. */
export interface Found {
  version: Version;
  /** What keeps a file from being there: a directory or a special file at the path, or anything but a directory above it. */
  obstacle?: string;
  /** The first files in a directory that is the obstacle, or the file that has this name in another case. */
  inside?: string[];
}
