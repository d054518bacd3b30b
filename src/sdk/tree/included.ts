import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { refusal } from "../../contract/errors.js";
import { rawOf } from "../../sync/bytes.js";
import { filesIn, Walk } from "../../sync/look.js";
import { isSafe, isWithin } from "../../sync/paths.js";
import type { Versions } from "../../sync/versions.js";
import type { LocalTree } from "./local-tree.js";

const envFile = /(^|\/)\.env(rc|\.[^/]*)?$|\.env$/;

/** The files that the user has named, whether or not git ignores them. The names are relative to `dir`. */
export async function included({ site, root }: LocalTree, dir: string, names: string[]): Promise<Versions> {
  const paths = names.flatMap((name) => {
    const { path, isDirectory } = find(root, resolve(dir, name));
    return isDirectory ? [...filesIn(root, path)].filter(isSafe) : path;
  });
  const found = await site.call("look", { root, paths, inside: 0 });
  return new Map([...found].flatMap(([path, { version }]) => (version ? [[path, version]] : [])));
}

function find(root: string, named: string) {
  const invalid = (why: string) =>
    refusal("invalid_request", {
      detail: `The path to include, ${named}, ${why}.`,
      remedy: "Name a file or a directory in the project, relative to the directory that is pushed.",
    });
  if (!existsSync(dirname(named))) throw invalid("does not exist");
  const real = join(realpathSync(dirname(named)), basename(named));
  const path = rawOf(relative(root, real).replaceAll(sep, "/"));
  if (!isWithin(root, real) || !isSafe(path)) throw invalid(`is not among the files below ${root}`);
  const stats = new Walk(root).stat(path);
  if (!stats) throw invalid("does not exist");
  return { path, isDirectory: stats.isDirectory() };
}

/** An app may not start without these, so a push names them. */
export async function ignoredEnvFiles(tree: LocalTree): Promise<string[]> {
  const { repositories } = await tree.scan();
  const { asFolder } = tree.traits;
  const listers = tree.top || !asFolder ? repositories : [{ git: asFolder, prefix: "" }, ...repositories];
  const ignored = listers.map(async ({ git, prefix }) => {
    const paths = await git.list(["ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"]);
    return paths.filter((path) => envFile.test(path)).map((path) => prefix + path);
  });
  return (await Promise.all(ignored)).flat();
}
