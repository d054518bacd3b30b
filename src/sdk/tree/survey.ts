import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { refusal } from "../../contract/errors.js";
import { Git, rawOf, textOf } from "./git.js";
import type { Location } from "./locate.js";
import { isFile, isSafe, isWithin, statOf, under } from "./paths.js";
import type { Scratch } from "./scratch.js";

export interface Repository {
  /** Empty for the top one, and otherwise its path and a slash. */
  prefix: string;
  git: Git;
}

/** What a push takes from a directory. Paths are in git's bytes. */
export interface Survey {
  root: string;
  files: Set<string>;
  /** Outer ones first. */
  repositories: Repository[];
  ignoredEnvFiles: string[];
}

const envFile = /(^|\/)\.env(rc|\.[^/]*)?$|\.env$/;

export async function survey({ dir, top, confined }: Location, include: string[], scratch: Scratch): Promise<Survey> {
  const root = top ?? dir;
  const found: Survey = { root, files: new Set(), repositories: [], ignoredEnvFiles: [] };

  const visit = async (git: Git, prefix: string, isRepository: boolean) => {
    if (isRepository) {
      if ((await git.line("rev-parse", "--show-object-format")) !== "sha1")
        throw refusal("invalid_directory", { detail: `${git.cwd} has SHA-256 ids, and Coppice knows only SHA-1.` });
      found.repositories.push({ prefix, git });
    }
    const [listed, ignored] = await Promise.all([
      git.list(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]),
      git.list(["ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"]),
    ]);
    found.ignoredEnvFiles.push(...ignored.filter((path) => envFile.test(path)).map((path) => prefix + path));
    for (const name of new Set(listed)) {
      const path = prefix + name.replace(/\/$/, "");
      const stats = statOf(root, path);
      if (isFile(stats)) found.files.add(path);
      else if (stats && existsSync(under(root, `${path}/.git`)))
        await visit(new Git(join(root, textOf(path))), `${path}/`, true);
    }
  };
  const { git } = scratch;
  const asFolder = new Git(root, { GIT_DIR: join(git.cwd, "git"), GIT_WORK_TREE: root });
  await visit(top || confined ? new Git(root) : asFolder, "", top !== undefined);

  const addAll = (path: string) => {
    const stats = statOf(root, path);
    if (isFile(stats)) found.files.add(path);
    else if (stats?.isDirectory())
      for (const name of readdirSync(under(root, path), "latin1")) if (isSafe(name)) addAll(`${path}/${name}`);
  };
  for (const path of include) addAll(includedPath(root, resolve(dir, path)));
  found.ignoredEnvFiles = found.ignoredEnvFiles.filter((path) => !found.files.has(path));
  return found;
}

function includedPath(root: string, named: string): string {
  const invalid = (why: string) =>
    refusal("invalid_request", {
      detail: `The path to include, ${named}, ${why}.`,
      remedy: "Name a file or a directory in the project, relative to the directory that is pushed.",
    });
  if (!existsSync(dirname(named))) throw invalid("does not exist");
  const real = join(realpathSync(dirname(named)), basename(named));
  const path = rawOf(relative(root, real).replaceAll(sep, "/"));
  if (!isWithin(root, real) || !isSafe(path)) throw invalid(`is not among the files below ${root}`);
  if (!statOf(root, path)) throw invalid("does not exist");
  return path;
}
