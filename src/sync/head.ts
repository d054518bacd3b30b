import type { Git } from "./git.js";

export interface Head {
  /** Empty on a branch with no commit. */
  commit: string;
  /** Such as `refs/heads/main`. Empty for a detached HEAD. */
  branch: string;
}

export const isObjectId = (text: string) => /^[0-9a-f]{40}([0-9a-f]{24})?$/.test(text);

export const isSameHead = (one: Head, other: Head) => one.commit === other.commit && one.branch === other.branch;

/** What HEAD's files are where it has no commit. */
export const emptyTreeOf = (hash: string) =>
  hash === "sha256"
    ? "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
    : "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

export async function headOf(git: Git): Promise<Head> {
  const [id = "", name] = await git.lines(["rev-parse", "--revs-only", "HEAD", "--symbolic-full-name", "HEAD"]);
  const commit = isObjectId(id) ? id : "";
  if (commit && name) return { commit, branch: name === "HEAD" ? "" : name };
  return { commit, branch: await git.line("symbolic-ref", "--quiet", "HEAD") };
}
