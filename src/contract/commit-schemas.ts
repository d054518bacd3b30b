import { z } from "zod";
import { codeLimits } from "./code.js";
import { GuestPath } from "./code-schemas.js";

/** An id in a project's own repository, which may use SHA-1 or SHA-256. */
const Id = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/, "is no id of a git object");
const Ids = z.array(Id);

export const CommitsRequest = z.object({
  haves: Ids.max(codeLimits.haves).nullish().describe("Commits to leave out, with their history."),
  ref: z
    .string()
    .regex(/^[^\0\n]{1,1024}$/, "is no name of a branch or commit")
    .nullish()
    .describe("A branch or any other name of a commit, to send instead of HEAD."),
  repository: GuestPath.nullish().describe("A submodule's path. Default: the top repository."),
  also: Ids.max(codeLimits.haves).nullish().describe("More commits to send, if the repository has them."),
  details: z
    .boolean()
    .nullish()
    .describe("Add a JSON blob about the commits, and make those for uncommitted work even if they are empty."),
});
export type CommitsRequest = z.infer<typeof CommitsRequest>;

/** A pack with the workspace's commits. */
export const CommitsPack = z.object({
  workspace_id: z.string(),
  workspace_name: z.string(),
  /** HEAD, or a commit above it that holds uncommitted work. */
  tip: Id,
  /** The first of the submodules with changes or commits that the pack lacks. */
  submodules: z.array(z.string()),
  /** The blob with the `CommitsDetails`. */
  details: Id.optional(),
});
export type CommitsPack = z.infer<typeof CommitsPack>;

/** Work of the workspace that is not under the tip. */
export const OtherWork = z.object({
  kind: z.enum(["branch", "stash", "worktree"]),
  /** The branch, the stash's subject, or the worktree's directory. */
  name: z.string(),
  /** As the `ref` of a pull, it brings this work. */
  ref: z.string(),
  commit: Id,
  /** It is checked out, with changes that are not committed. */
  uncommitted: z.boolean(),
});
export type OtherWork = z.infer<typeof OtherWork>;

/** What a client needs in order to commit as its own git would. Paths have one character for each byte. */
export const CommitsDetails = z.object({
  /** The last commit that was made in the workspace. */
  head: Id.optional(),
  /** Above it, the edits that a push brought. The tip is then above this one, with the workspace's own. */
  pushed_edits: Id.optional(),
  /** Files that had uncommitted edits when they were pushed, and that the workspace's commits change. */
  mixed: z.array(z.string()),
  /** Those of `also` that are in the pack, or among the haves. */
  also: Ids,
  /** Commits in the pack that came from a remote. */
  fetched: Ids,
  /** Blobs that the client's filters made. */
  stored: Ids,
  /** For each pointer that the workspace's own LFS made, a blob in the pack with the file. */
  large_files: z.array(z.tuple([Id, Id])),
  submodules: z.array(z.string()),
  other_work: z.array(OtherWork),
});
export type CommitsDetails = z.infer<typeof CommitsDetails>;
