import { readFile } from "node:fs/promises";
import { type Git, joined } from "./git.js";
import { statOf } from "./paths.js";
import { carriedConfig, privateExcludes } from "./settings.js";
import type { Repository } from "./survey.js";

export interface Description {
  /** What the workspace makes its repository from. docs/code.md has each file's form. */
  files: Record<string, string>;
  tips: string[];
  stagedBlobs: string[];
  shallow: string[];
}

interface Entry {
  tag: string;
  mode: string;
  id: string;
  stage: string;
  path: string;
}

const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const gitlink = "160000";

/** All of a repository's state but its working files. `idOf` gives the blob of a working file's exact bytes. */
export async function describe(
  { git, prefix }: Repository,
  idOf: (path: string) => string | undefined,
): Promise<Description> {
  const [head, branch, allRefs, shallow, index, status] = await Promise.all([
    git.line("rev-parse", "--quiet", "--verify", "HEAD"),
    git.line("symbolic-ref", "--quiet", "HEAD"),
    git.lines([
      "for-each-ref",
      "--format=%(objectname) %(refname) %(symref)",
      "refs/heads",
      "refs/remotes",
      "refs/tags",
    ]),
    git.path("shallow").then((file) => readFile(file, "latin1").catch(() => "")),
    git.list(["ls-files", "-zsv"]).then((lines) => lines.map(entryOf)),
    git.list(["status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=all"]),
  ]);
  const compare = [
    "diff-index",
    "--cached",
    "-z",
    "--name-only",
    "--ita-invisible-in-index",
    "--ignore-submodules=none",
  ];
  const restaged = new Set(await git.list([...compare, head || emptyTree, "--"]));
  const staged = index.filter(({ path }) => restaged.has(path));
  const refs = allRefs.map((line) => line.split(" "));
  const direct = refs.filter(([, , target]) => !target);
  const unstaged = new Map(status.filter((line) => line[1] !== " ").map((line) => [line.slice(3), line[1]]));
  const paths = (wanted: (entry: Entry) => unknown) => joined(index.filter(wanted).map(({ path }) => path));
  const rawId = (path: string) => idOf(prefix + path);

  const files = {
    path: prefix.slice(0, -1) || ".",
    head,
    branch,
    shallow,
    refs: direct.map(([id, name]) => `${id} ${name}\n`).join(""),
    symrefs: refs.map(([, name, target]) => (target ? `${name} ${target}\n` : "")).join(""),
    staged: joined([
      ...[...restaged].map((path) => `0 ${"0".repeat(40)}\t${path}`),
      ...staged.map(({ mode, id, stage, path }) => `${mode} ${id} ${stage}\t${path}`),
    ]),
    intended: paths(({ path }) => unstaged.get(path) === "A" && !restaged.has(path)),
    skipped: paths(({ tag }) => tag.toUpperCase() === "S"),
    assumed: paths(({ tag }) => tag !== tag.toUpperCase()),
    directories: paths(({ mode, path }) => mode === gitlink && statOf(git.cwd, path)?.isDirectory()),
    config: await carriedConfig(git, branch),
    exclude: await privateExcludes(git),
    ...(await filtered(
      git,
      index.filter(({ path }) => !unstaged.has(path)),
      rawId,
    )),
  };
  return {
    files,
    tips: [head, ...direct.map(([id = ""]) => id)].filter(Boolean),
    stagedBlobs: staged.filter(({ mode }) => mode !== gitlink).map(({ id }) => id),
    shallow: shallow.split("\n").filter(Boolean),
  };
}

function entryOf(line: string): Entry {
  const tab = line.indexOf("\t");
  const [tag = "", mode = "", id = "", stage = ""] = line.slice(0, tab).split(" ");
  return { tag, mode, id, stage, path: line.slice(tab + 1) };
}

/** Both forms of the unchanged files that a filter converts, since the workspace does not have the filter. */
async function filtered(git: Git, unchanged: Entry[], rawId: (path: string) => string | undefined) {
  const converted = unchanged.filter(({ path, id }) => (rawId(path) ?? id) !== id);
  const input = joined(converted.map(({ path }) => path));
  const answers = input ? await git.list(["check-attr", "-z", "--stdin", "filter"], input) : [];
  const filters = new Set<string>();
  const pairs = converted.flatMap(({ path, id }, at) => {
    const filter = answers[at * 3 + 2] ?? "unset";
    if (["unspecified", "unset", "set"].includes(filter)) return [];
    filters.add(filter);
    return `${rawId(path)} ${id}`;
  });
  return { filters: joined([...filters], "\n"), filtered: joined(pairs, "\n") };
}
