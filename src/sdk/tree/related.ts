import { createHash } from "node:crypto";
import { hostname } from "node:os";
import { buffer } from "node:stream/consumers";
import { refusal } from "../../contract/errors.js";
import { joined } from "../../sync/bytes.js";
import { isSafe } from "../../sync/paths.js";
import { parseVersions } from "../../sync/versions.js";
import type { Code } from "../code.js";
import type { LocalTree } from "./local-tree.js";

/** Stands for a directory of this machine, and does not give its name away. */
export const sourceOf = (root: string) => createHash("sha1").update(`${hostname()}\0${root}`).digest("hex");

/** The last push's files, and what they came from. */
export async function lastPush(code: Code, signal?: AbortSignal) {
  const { about, pack } = await code.base({ signal });
  const listed = parseVersions((await buffer(pack)).toString("latin1").split("\0"));
  return { origin: about, files: new Map([...listed].filter(([path]) => isSafe(path))) };
}

/** Refuses a directory that seems to hold another project than the workspace does. */
export async function requireRelated(code: Code, { root, site, top }: LocalTree, signal?: AbortSignal): Promise<void> {
  const { origin, files } = await lastPush(code, signal);
  if (files.size === 0) return;
  const unrelated = (why: string) =>
    refusal("unrelated_tree", { detail: `${root} seems to be another project than the workspace's: ${why}.` });

  if (top && origin?.commits.length) {
    const tips = (await buffer(await code.haves({ repository: ".", signal }))).toString("latin1").split("\n");
    const ids = [...origin.commits, ...tips].filter((id) => /^[0-9a-f]{40,64}$/.test(id));
    const known = ["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"];
    if (await top.git.run(known, joined(ids, "\n"))) return;
    throw unrelated("it has none of the recent commits");
  }
  const shared = (await site.call("present", { root, paths: [...files.keys()] })).length;
  if (shared * 2 <= files.size) throw unrelated(`it has ${shared} of the ${files.size} files of the last push`);
}
