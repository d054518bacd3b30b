import { refusal } from "../../../contract/errors.js";
import { joined, rawOf, textOf } from "../../../sync/bytes.js";
import {
  type DescriptionFiles,
  descriptionFiles,
  itemsOf,
  linesOf,
  pairsOf,
  settingsOf,
} from "../../../sync/description.js";
import { GitFailed } from "../../../sync/git.js";
import { type Head, isObjectId } from "../../../sync/head.js";
import { isSafe } from "../../../sync/paths.js";
import type { Store } from "../../../sync/store.js";

/** One repository, as the user's machine has it. */
export interface Description {
  /** Of its directory in the `repositories` tree. */
  id: string;
  /** Empty for the top one, and otherwise its raw path and a slash. */
  prefix: string;
  hash: string;
  head: Head;
  files: DescriptionFiles;
  /** A blob that is a pack of its objects, if the store cannot hold them. */
  pack: string | undefined;
}

export const invalidPack = (detail: string) => refusal("invalid_pack", { detail });

/** For `catch`: git's failure is the pack's fault. */
export const asInvalidPack = (detail: string) => (error: unknown) => {
  throw error instanceof GitFailed ? invalidPack(`${detail} ${error.message}`) : error;
};

/** The rules of git-check-ref-format(1). */
export const isRefName = (name: string) =>
  name.startsWith("refs/") && !/[^!-~\x80-\xff]|[~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/.test(name);

export async function readDescriptions({ git }: Store, tree: string): Promise<Description[]> {
  const incomplete = asInvalidPack("The pack lacks part of the `repositories` tree.");
  const folders = new Map<string, { id: string; blobs: Map<string, string> }>();
  for (const entry of await git.list(["ls-tree", "-rtz", tree]).catch(incomplete)) {
    const [, type, id = "", folder = "", name] = /^\d+ (tree|blob) (\w{40})\t([^/]+)(?:\/(.*))?$/s.exec(entry) ?? [];
    if (type === "tree" && !name) folders.set(folder, { id, blobs: new Map() });
    if (type === "blob" && name) folders.get(folder)?.blobs.set(name, id);
  }
  const ids = [
    ...new Set([...folders.values()].flatMap(({ blobs }) => descriptionFiles.flatMap((name) => blobs.get(name) ?? []))),
  ];
  const output = await git.run(["cat-file", "--buffer", "--batch=%(objectsize)"], joined(ids, "\n")).catch(incomplete);
  const contents = new Map<string | undefined, string>();
  let at = 0;
  for (const id of ids) {
    const start = output.indexOf("\n", at) + 1;
    const size = output.slice(at, start);
    if (!/^\d+\n$/.test(size)) throw invalidPack(`The pack lacks the blob ${id} of the \`repositories\` tree.`);
    contents.set(id, output.slice(start, start + Number(size)));
    at = start + Number(size) + 1;
  }
  const described = Array.from(folders, ([folder, { id, blobs }]) => {
    const files = Object.fromEntries(descriptionFiles.map((name) => [name, contents.get(blobs.get(name)) ?? ""]));
    return { id, pack: blobs.get("pack"), ...checked(folder, files as DescriptionFiles) };
  });
  if (new Set(described.map(({ prefix }) => prefix)).size < described.length)
    throw invalidPack("Two directories of the `repositories` tree have the same `path`.");
  return described;
}

function checked(folder: string, files: DescriptionFiles) {
  for (const name of ["path", "hash", "head", "branch"] as const) files[name] = files[name].replace(/\n+$/, "");
  const { path, head, branch } = files;
  const hash = files.hash || "sha1";
  const isId = (id: string) => isObjectId(id) && id.length === (hash === "sha1" ? 40 : 64);
  const arePaths = (list: string) => itemsOf(list).every(isSafe);
  const valid: Partial<Record<keyof DescriptionFiles, boolean>> = {
    path: path === "." || (isSafe(path) && !path.includes("\0") && rawOf(textOf(path)) === path),
    hash: hash === "sha1" || hash === "sha256",
    head: head ? isId(head) : branch !== "",
    branch: !branch || (isRefName(branch) && branch.startsWith("refs/heads/")),
    refs: pairsOf(files.refs).every(([id, name]) => isId(id) && isRefName(name)),
    symrefs: pairsOf(files.symrefs).every((names) => names.every(isRefName)),
    rewritten: pairsOf(files.rewritten).every((ids) => ids.every((id) => /^[0-9a-f]+$/.test(id))),
    shallow: linesOf(files.shallow).every(isId),
    staged: itemsOf(files.staged).every((entry) => {
      const [, id = "", file = ""] =
        /^(?:0+|1[026]0[0-7]{3}) (?:blob |commit )?(\w+)(?: [0-3])?\t(.+)$/s.exec(entry) ?? [];
      return isId(id) && isSafe(file);
    }),
    intended: arePaths(files.intended),
    skipped: arePaths(files.skipped),
    assumed: arePaths(files.assumed),
    directories: arePaths(files.directories),
    config: settingsOf(files.config).every(([key]) => /^[a-z\d-]+\.(.*\.)?[a-z][a-z\d-]*$/is.test(key)),
    filters: linesOf(files.filters).every((name) => !name.includes("\0")),
    filtered: pairsOf(files.filtered).every(([working, stored]) => isObjectId(working) && isId(stored)),
  };
  const bad = descriptionFiles.find((name) => valid[name] === false);
  if (bad)
    throw invalidPack(
      `The file ${JSON.stringify(`${folder}/${bad}`)} of the \`repositories\` tree is not in its form.`,
    );
  return { prefix: path === "." ? "" : `${path}/`, hash, head: { commit: head, branch }, files };
}
