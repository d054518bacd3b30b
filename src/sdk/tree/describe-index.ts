import { createHash } from "node:crypto";
import { joined } from "../../sync/bytes.js";
import { emptyTreeOf } from "../../sync/head.js";
import type { Repository } from "../../sync/repository.js";
import type { Store } from "../../sync/store.js";
import { parseChanges, type Versions } from "../../sync/versions.js";
import { type Filtered, findFiltered, updateFiltered } from "./filtered-files.js";

interface IndexToDescribe {
  store: Store;
  repository: Repository;
  commit: string;
  /** Those that the user's config defines. */
  filters: string[];
  rawVersions(): Promise<Versions>;
}

/** What is known of an index for as long as `key` stays. */
interface Known {
  key: string;
  files: Record<"staged" | "intended" | "skipped" | "assumed", string>;
  submodules: string[];
  filtered: Filtered;
}

/** The files of a description that come from the index. It reads the index only if that has changed since the last push. */
export async function describeIndex({ store, repository, commit, filters, rawVersions }: IndexToDescribe) {
  const { site, cwd } = repository.git;
  const path = `${store.dir}/indexes/${createHash("sha1").update(repository.prefix).digest("hex")}`;
  const keyNow = async () =>
    JSON.stringify([(await site.call("stat", { path: `${repository.gitDir}/index` }))?.stamp, commit, filters]);
  const key = await keyNow();
  const saved = String((await site.call("read", { path })) ?? "");
  const last = parse(saved);
  const context = { store, repository, rawVersions, last: last?.filtered };

  let known: Known;
  if (last?.key === key) known = { ...last, filtered: await updateFiltered(context, last.filtered) };
  else {
    const [index, filtered] = await Promise.all([readIndex(repository, commit), findFiltered(context, filters)]);
    known = { key, ...index, filtered };
  }
  const data = JSON.stringify(known);
  if (data !== saved && (await keyNow()) === key) await site.call("save", { path, data });

  const found = await site.call("look", { root: cwd, paths: known.submodules, inside: 0 });
  return {
    ...known.files,
    directories: joined(known.submodules.filter((submodule) => found.get(submodule)?.inside)),
    filters: joined(known.filtered.names, "\n"),
    filtered: joined(known.filtered.pairs, "\n"),
  };
}

/** A cache that is missing or damaged is made again. */
function parse(saved: string): Known | undefined {
  try {
    return JSON.parse(saved);
  } catch {
    return undefined;
  }
}

async function readIndex({ git, hash }: Repository, commit: string): Promise<Pick<Known, "files" | "submodules">> {
  const base = commit || emptyTreeOf(hash);
  const compare = async (...options: string[]) =>
    parseChanges(
      await git.list(["diff-index", "--cached", "-z", "--raw", "--ignore-submodules=none", ...options, base, "--"]),
    );
  const [index, all] = await Promise.all([git.list(["ls-files", "-zsv"]), compare()]);
  const staged = all.size > 0 ? await compare("--ita-invisible-in-index") : all;
  const isIntended = (path: string) => all.get(path)?.after && !staged.get(path)?.after;

  const entries = index.flatMap((line) => {
    if (all.size === 0 && line.startsWith("H 1") && line[3] !== "6") return [];
    const tab = line.indexOf("\t");
    return { tag: line[0] ?? "", entry: line.slice(2, tab), path: line.slice(tab + 1) };
  });
  const paths = (wanted: (each: (typeof entries)[number]) => unknown) => [
    ...new Set(entries.filter(wanted).map(({ path }) => path)),
  ];
  return {
    files: {
      staged: joined([
        ...Array.from(staged.keys(), (path) => `0 ${"0".repeat(base.length)}\t${path}`),
        ...entries.flatMap(({ entry, path }) => (staged.has(path) && !isIntended(path) ? `${entry}\t${path}` : [])),
      ]),
      intended: joined([...all.keys()].filter(isIntended)),
      skipped: joined(paths(({ tag }) => tag === "S" || tag === "s")),
      assumed: joined(paths(({ tag }) => tag === "h" || tag === "s")),
    },
    submodules: paths(({ entry }) => entry.startsWith("160000")),
  };
}
