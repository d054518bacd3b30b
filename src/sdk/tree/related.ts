import { createHash } from "node:crypto";
import { hostname } from "node:os";
import { buffer } from "node:stream/consumers";
import { objectIdPattern } from "../../contract/code.js";
import type { PushOrigin } from "../../contract/code-schemas.js";
import { refusal } from "../../contract/errors.js";
import type { Code } from "../code.js";
import { Git, joined } from "./git.js";
import { isFile, isSafe, statOf } from "./paths.js";

/** Stands for a directory of this machine, and does not give its name away. */
export const sourceOf = (root: string) => createHash("sha1").update(`${hostname()}\0${root}`).digest("hex");

export interface Base {
  origin: PushOrigin | null;
  /** As `git ls-tree -rt` lists them. */
  entries: string[];
}

export async function baseOf(code: Code, signal?: AbortSignal): Promise<Base> {
  const { about, pack } = await code.base({ signal });
  return { origin: about, entries: (await buffer(pack)).toString("latin1").split("\0").slice(0, -1) };
}

/** Refuses a directory that seems to hold another project than the workspace does. */
export async function requireRelated(code: Code, { origin, entries }: Base, root: string, isRepository: boolean) {
  const paths = entries.flatMap((entry) => /^\d+ blob \w+\t(.+)$/s.exec(entry)?.[1] ?? []);
  if (paths.length === 0 || origin?.source === sourceOf(root)) return;
  const unrelated = (why: string) =>
    refusal("unrelated_tree", { detail: `${root} seems to be another project than the workspace's: ${why}.` });

  if (isRepository && origin?.commits.length) {
    const git = new Git(root);
    const tips = (await buffer(await code.haves({ repository: "." }))).toString("latin1").split("\n");
    const ids = [...origin.commits, ...tips].filter((id) => objectIdPattern.test(id));
    const known = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"];
    if (await git.run(known, joined(ids, "\n"))) return;
    throw unrelated("it has none of the recent commits");
  }
  const shared = paths.filter((path) => isSafe(path) && isFile(statOf(root, path))).length;
  if (shared * 2 <= paths.length) throw unrelated(`it has ${shared} of the ${paths.length} files of the last push`);
}
