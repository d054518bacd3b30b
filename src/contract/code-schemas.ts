import { z } from "zod";
import { codeLimits, objectIdPattern } from "./code.js";

export const ObjectId = z.string().regex(objectIdPattern, "is no SHA-1 id of a git object");

export const GuestPath = z
  .string()
  .min(1)
  .max(4096)
  .refine((path) => !/^\/|\0|(^|\/)\.\.(\/|$)/.test(path), "must be relative to $HOME/work, and stay inside it");

export const PushRequest = z.object({
  files: ObjectId.describe("A tree of the working files, byte for byte."),
  repositories: ObjectId.optional().describe("A tree that describes each git repository among them."),
  applied: ObjectId.optional().describe("A blob that lists the workspace's versions which may be overwritten."),
  source: ObjectId.optional().describe("Stands for the directory that is pushed, so that a client knows it again."),
  force: z.stringbool().default(false).describe("Discard the work done in the workspace, after a snapshot."),
});
export type PushRequest = z.infer<typeof PushRequest>;

export const Pushed = z
  .object({
    written: z.int().describe("Files that the push added or changed."),
    deleted: z.int(),
    kept: z.int().describe("Files that still differ from the push, because the workspace changed them."),
    kept_head: z.boolean().describe("The workspace stays on a commit or branch of its own."),
    snapshot_id: z.string().optional().describe("The files from before a forced push."),
  })
  .meta({ id: "Pushed" });
export type Pushed = z.infer<typeof Pushed>;

export const DiffRequest = z.object({
  since: z.enum(["push", "fork"]).nullish().describe("Default: whichever is later. A clone counts as a push."),
  against: z.string().nullish().describe("Another workspace, whose files are the old side."),
  paths: z.array(GuestPath).max(1000).nullish().describe("Git pathspecs."),
});
export type DiffRequest = z.infer<typeof DiffRequest>;

const FileChange = z.object({
  path: z.string(),
  status: z.enum(["added", "deleted", "modified", "renamed"]),
  from: z.string().optional().describe("The old path of a renamed file."),
  added: z.int().nullable().describe("Null for a binary file."),
  removed: z.int().nullable(),
});
export type FileChange = z.infer<typeof FileChange>;

export const Diff = z
  .object({
    since: z.enum(["push", "fork", "workspace"]),
    files: z.int(),
    added: z.int(),
    removed: z.int(),
    changes: z.array(FileChange).describe(`The first ${codeLimits.listedFiles}.`),
  })
  .meta({ id: "Diff" });
export type Diff = z.infer<typeof Diff>;

/** What the last push came from. */
export interface PushOrigin {
  source: string;
  /** The latest of its history. */
  commits: string[];
}

/** A stretch of a workspace's log, by the positions of its events. */
const Span = z.object({ workspace_id: z.string(), from: z.int(), to: z.int() });
export type Span = z.infer<typeof Span>;

/** A pack with two trees, which hold only the files that changed since the push. */
export const ChangesPack = z.object({
  workspace_id: z.string(),
  push_id: z.string().max(100),
  /** Whether a repository was pushed, and not a plain folder. */
  repository: z.boolean(),
  before: ObjectId,
  after: ObjectId,
  source: z.string(),
  /** All the files: now, and at the last fork or rewind. */
  tree: ObjectId,
  start_tree: ObjectId.optional(),
  /** The workspace's head. */
  snapshot_id: z.string().nullable(),
  /** How the files came to be, latest first. */
  descent: z.array(Span),
});
export type ChangesPack = z.infer<typeof ChangesPack>;

/** A pack with the workspace's commits. */
export const CommitsPack = z.object({
  workspace_id: z.string(),
  workspace_name: z.string(),
  /** HEAD, or a commit on it that holds the uncommitted work. */
  tip: ObjectId,
  /** Submodules with changes or commits that the pack lacks. */
  submodules: z.array(z.string()),
});
export type CommitsPack = z.infer<typeof CommitsPack>;
