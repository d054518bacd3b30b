import { createHash } from "node:crypto";
import type { Code } from "../code.js";
import { LastApply } from "./last-apply.js";
import type { Scratch } from "./scratch.js";
import type { Version } from "./versions.js";

const modes = { file: "100644", executable: "100755", symlink: "120000" };

function entryOf(version: Version | undefined): string {
  if (!version) return `000000 ${"0".repeat(40)}`;
  const id = createHash("sha1").update(`blob ${version.data.length}\0`).update(version.data).digest("hex");
  return `${modes[version.kind]} ${id}`;
}

/** The versions of the workspace's files that an apply has brought to a directory, each as `MODE ID PATH`. */
export async function delivered(code: Code, root: string, scratch: Scratch): Promise<string[]> {
  if (!(await LastApply.isAnyFor(root))) return [];
  const unread = new AbortController();
  const { about } = await code.changes({ signal: unread.signal });
  unread.abort();
  const last = await LastApply.open(root, about);
  return [...(await last.standing(scratch)).keys()].map((path) => `${entryOf(last.version("after", path))} ${path}`);
}
