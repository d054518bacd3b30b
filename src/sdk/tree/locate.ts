import { realpath, stat } from "node:fs/promises";
import { isAbsolute, resolve } from "node:path";
import { refusal } from "../../contract/errors.js";
import { textOf } from "../../sync/bytes.js";
import { Git, GitFailed } from "../../sync/git.js";
import { localSite } from "../../sync/local-site.js";
import { isWithin } from "../../sync/paths.js";
import { holdsHome, isHiddenBelow } from "./homes.js";

export interface TreeOptions {
  /**
   * Default: the working directory, or with `roots` the first of them, to which it is then relative. A home, or a
   * folder above one, is taken only by its absolute path, and never with `roots`.
   */
  dir?: string | undefined;
  /** The only directories that may be read and written. */
  roots?: string[] | undefined;
  signal?: AbortSignal | undefined;
}

export interface Location {
  /** The directory that was named, with no symlink in it. */
  dir: string;
  /** The top of the repository that it is part of. Undefined for a plain folder. */
  top: string | undefined;
  /** It is part of a repository that reaches outside the roots or holds a home, so it counts as a plain folder. */
  confined: boolean;
}

export async function locate({ dir: given = ".", roots }: TreeOptions): Promise<Location> {
  if (roots?.length === 0) throw noRoots();
  const named = resolve(roots?.[0] ?? ".", given);
  const invalid = (why: string) => refusal("invalid_directory", { detail: `${named} ${why}.` });
  const dir = await realpath(named).catch(({ code }) => {
    throw invalid(code === "ENOENT" ? "does not exist" : `cannot be opened (${code})`);
  });
  const real = await Promise.all((roots ?? []).map((root) => realpath(root).catch(() => undefined)));
  const opens = (root: string, path: string) => isWithin(root, path) && !(holdsHome(root) && isHiddenBelow(root, path));
  const allowed = (path: string) => !roots || real.some((root) => root && opens(root, path));
  if (!allowed(dir)) throw refusal("outside_roots", { detail: `${named} is outside the roots.`, roots });
  if (holdsHome(dir) && (roots || !isAbsolute(given))) throw notAProject(dir, roots);
  if (!(await stat(dir)).isDirectory()) throw invalid("is no directory");

  const git = new Git(localSite, dir);
  const found = await git.line("rev-parse", "--show-toplevel").catch((error) => {
    if (!(error instanceof GitFailed)) throw error;
    if (/not a git repository \(or any/.test(error.message)) return undefined;
    throw invalid(`is no working tree that git can read: ${error.message}`);
  });
  const plain = { dir, top: undefined, confined: false };
  if (found === undefined) return plain;
  const top = await realpath(textOf(found));
  // With `core.worktree`, a repository can call any directory its own.
  if (!isWithin(top, dir)) return plain;
  // A folder in which the repository above tracks nothing, as under a home with dotfiles, is not part of it.
  if (top !== dir && !(await git.line("ls-files"))) return plain;
  const isWhole = top === dir || (allowed(top) && !holdsHome(top));
  return isWhole ? { dir, top, confined: false } : { ...plain, confined: true };
}

const noRoots = () =>
  refusal("outside_roots", {
    detail: "No local directory may be used: the client names no root, and a home or / is never taken for one.",
    remedy: "The user can start the client in the project's folder, or set COPPICE_MCP_ROOTS for `coppice mcp`.",
    roots: [],
  });

const notAProject = (dir: string, roots: TreeOptions["roots"]) =>
  refusal("invalid_directory", {
    detail: `${dir} is a home or holds one, with its keys and settings, and is not taken for a project.`,
    remedy: `Name the project's folder.${roots ? "" : " If you do mean all of this one, give its absolute path."}`,
  });
