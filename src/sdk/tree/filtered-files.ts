import { joined, rawOf, textOf } from "../../sync/bytes.js";
import { withoutFilters } from "../../sync/description.js";
import type { Git } from "../../sync/git.js";
import type { Repository } from "../../sync/repository.js";
import { quoted, type Store } from "../../sync/store.js";
import { idOf, isSymlink, parseVersions, type Versions } from "../../sync/versions.js";

/** Both forms of the files that a filter converts, since the workspace does not have the filter. */
export interface Filtered {
  /** The filters in use. */
  names: string[];
  /** Each is `WORKING_BLOB STORED_BLOB`. */
  pairs: string[];
  /** The files that differed from the index, and so have no pair until they are changed back. */
  changed: { path: string; stored: string; stamp: string }[];
}

interface Context {
  store: Store;
  repository: Repository;
  rawVersions(): Promise<Versions>;
  /** What the last push found. */
  last: Filtered | undefined;
}

/** A filtered file and its blob in the index. It is `clean` if git can tell, without the filter, that it is unchanged. */
interface File {
  path: string;
  stored: string;
  clean?: boolean;
}

const withFilter = ":(exclude,attr:!filter)";

export async function findFiltered(context: Context, defined: string[]): Promise<Filtered> {
  const { git } = context.repository;
  const entries = parseVersions(defined.length > 0 ? await git.list(["ls-files", "-zs", "--", withFilter]) : []);
  const candidates = [...entries].filter(([, version]) => !isSymlink(version));
  if (candidates.length === 0) return { names: [], pairs: [], changed: [] };
  const [attributes, suspect] = await Promise.all([
    git.list(["check-attr", "-z", "--stdin", "filter"], joined(candidates.map(([path]) => path))),
    // With no filter, a file that is as new as the index counts as changed, and so is filtered only once, below.
    withoutFilters(git, defined).list(["diff-files", "-z", "--name-only", "--", withFilter]),
  ]);
  const filterAt = (at: number) => attributes[at * 3 + 2] ?? "";
  const suspects = new Set(suspect);
  const files = candidates.flatMap(([path, version], at) =>
    defined.includes(filterAt(at)) ? { path, stored: idOf(version), clean: !suspects.has(path) } : [],
  );
  const used = new Set(candidates.map((_, at) => filterAt(at)));
  return { names: defined.filter((name) => used.has(name)), ...(await pair(context, files)) };
}

/** For an index that has not changed. */
export async function updateFiltered(context: Context, last: Filtered): Promise<Filtered> {
  const stamps = await Promise.all(last.changed.map(({ path }) => stampOf(context.repository.git, path)));
  if (last.changed.every(({ stamp }, at) => stamp === stamps[at])) return last;
  const { pairs, changed } = await pair(context, last.changed);
  return { names: last.names, pairs: [...new Set([...last.pairs, ...pairs])], changed };
}

async function stampOf({ site, cwd }: Git, path: string): Promise<string> {
  return (await site.call("stat", { path: `${cwd}/${textOf(path)}` }))?.stamp ?? "";
}

async function pair(
  { store, repository, rawVersions, last }: Context,
  files: File[],
): Promise<Omit<Filtered, "names">> {
  const { git, prefix } = repository;
  const versions = await rawVersions();
  const known = new Set(last?.pairs);
  const all = files.map((file) => {
    const working = idOf(versions.get(prefix + file.path) ?? "");
    return { ...file, working, line: `${working} ${file.stored}` };
  });
  const unknown = all.filter(({ working, stored, line }) => working !== stored && !known.has(line));
  const stamps = await Promise.all(unknown.map(({ path }) => stampOf(git, path)));
  const present = unknown.filter(({ working }) => working);

  const filtered = await hashes(
    git,
    present.flatMap(({ path, clean }) => (clean ? [] : path)),
  );
  const same = present.filter(({ path, stored, clean }) => clean || filtered.get(path) === stored);
  // A wrong pair would hide a change. So the file must still be what is being pushed.
  const now = await hashes(
    store.git,
    same.map(({ path }) => path),
    ["--no-filters"],
    rawOf(`${git.cwd}/`),
  );
  for (const { path, working, line } of same) if (now.get(path) === working) known.add(line);
  return {
    pairs: [...new Set(all.map(({ line }) => line).filter((line) => known.has(line)))],
    changed: unknown.flatMap(({ path, stored, line }, at) =>
      known.has(line) ? [] : { path, stored, stamp: stamps[at] ?? "" },
    ),
  };
}

/** The blob that git makes of each file. It stops at one that has gone, or whose filter fails. */
async function hashes(git: Git, paths: string[], options: string[] = [], dir = ""): Promise<Map<string, string>> {
  if (paths.length === 0) return new Map();
  const input = joined(
    paths.map((path) => quoted(dir + path)),
    "\n",
  );
  const ids = await git.run(["hash-object", ...options, "--stdin-paths"], input, 128);
  return new Map(ids.split("\n").flatMap((id, at) => (id ? [[paths[at] ?? "", id]] : [])));
}
