import { appendFile, mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { joined } from "../../../sync/bytes.js";
import { read } from "../../../sync/files.js";
import type { Repository } from "../../../sync/repository.js";
import { existingCommits, revList } from "../../../sync/revisions.js";

// A repository remembers the commits that came home under other ids, in lines of `KEY COMMIT`. The key is the commit's
// id in the workspace or, for uncommitted work, `work-` and a hash of that work. Pulls only ever append.

const fileOf = ({ commonDir }: Repository) => `${commonDir}/coppice/rewritten`;

function entries(repository: Repository): [key: string, commit: string][] {
  const text = read({ path: fileOf(repository) })?.toString() ?? "";
  return Array.from(text.matchAll(/^(\S+) ([0-9a-f]{40,64})$/gm), ([, key = "", commit = ""]) => [key, commit]);
}

/** Only a commit that some ref leads to counts, so what a pull left when it was cut, or lost a race, does not. */
export async function recall(repository: Repository, keys: string[]): Promise<Map<string, string>> {
  const wanted = new Set(keys);
  const known = entries(repository).filter(([key]) => wanted.has(key));
  const commits = known.map(([, commit]) => commit);
  const kept = await existingCommits(repository.git, commits);
  for (const loose of await revList(repository.git, [...kept], "--not", "--all")) kept.delete(loose);
  return new Map(known.filter(([, commit]) => kept.has(commit)).reverse());
}

export async function remember(repository: Repository, commits: Map<string, string>): Promise<void> {
  if (commits.size === 0) return;
  const lines = Array.from(commits, (entry) => entry.join(" "));
  await mkdir(dirname(fileOf(repository)), { recursive: true });
  // The first line end closes a line that a full disk cut short.
  await appendFile(fileOf(repository), `\n${joined(lines, "\n")}`);
}

/** For a push: lines of `WORKSPACE_COMMIT HOME_COMMIT`. */
export function rewrittenLines(repository: Repository): string {
  const lines = entries(repository).flatMap((entry) => (entry[0].startsWith("work-") ? [] : entry.join(" ")));
  return joined(new Set(lines), "\n");
}
