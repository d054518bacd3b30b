import { z } from "zod";
import { codeLimits, objectIdPattern } from "./code.js";

export const ObjectId = z.string().regex(objectIdPattern, "is no SHA-1 id of a git object");

export const GuestPath = z
  .string()
  .min(1)
  .max(4096)
  .refine((path) => !/^\/|\0|(^|\/)\.\.(\/|$)/.test(path), "must be relative to $HOME/work, and stay inside it");

export const ConflictKind = z.enum([
  ...["markers", "unresolved", "binary", "both_added", "deleted_here", "deleted_there", "in_the_way"],
  ...["changed_meanwhile", "unwritable", "edited"],
] as const);
export type ConflictKind = z.infer<typeof ConflictKind>;

const Conflicts = z.array(
  z.object({
    path: z.string(),
    kind: ConflictKind.describe("`here` is the tree that is written to. With any kind but `markers`, its file stays."),
    copy: z.string().optional().describe("Where the other side's version is."),
  }),
);

const LateWrites = z
  .array(z.object({ path: z.string(), copy: z.string().describe("An absolute path, which is kept for 30 days.") }))
  .describe("Files that a program wrote to while they were replaced, or afterwards through an old descriptor.");

export const MovedBase = z.object({
  repository: z.string().describe("`.` for the top one."),
  commit: z.string().regex(/^[0-9a-f]{40,64}$/),
});
export type MovedBase = z.infer<typeof MovedBase>;
const BaseMoved = z
  .array(MovedBase)
  .describe("The commits that the work now builds on, as after a rebase. What they brought is not part of it.");

/** What a merge or an apply did to a tree. */
export const Brought = z.object({
  changed: z.array(
    z.object({
      path: z.string(),
      status: z.enum(["added", "modified", "deleted"]),
      taken_back: z.literal(true).optional().describe("The source has dropped a change that was brought earlier."),
    }),
  ),
  unchanged: z.int().describe("Files that had the changes already."),
  kept: z.array(z.string()).describe("Resolved or edited since they were brought, and the source has nothing to add."),
  spared: z.array(z.string()).describe("Never committed, and deleted or reset in the source. They stay as they are."),
  conflicts: Conflicts,
  late_writes: LateWrites,
});
export type Brought = z.infer<typeof Brought>;

export const MergeRequest = z.object({
  from: z.string().describe("The workspace whose changes are taken. It stays as it is."),
  force: z.boolean().nullish().describe("Also take what would be spared, and merge even from another project."),
});
export type MergeRequest = z.infer<typeof MergeRequest>;

export const Merged = Brought.extend({
  base_moved: BaseMoved.optional(),
  snapshot_id: z.string().optional().describe("The files from before. Absent if nothing was written."),
}).meta({ id: "Merged" });
export type Merged = z.infer<typeof Merged>;

export const PushRequest = z.object({
  files: ObjectId.describe("A tree of the working files, byte for byte."),
  repositories: ObjectId.optional().describe("A tree that describes each git repository among them."),
  applied: ObjectId.optional().describe("A blob that lists the workspace's versions which may be overwritten."),
  source: ObjectId.optional().describe("Stands for the directory that is pushed, so that a client knows it again."),
  hidden: ObjectId.optional().describe("A blob that lists those of the files which a sparse checkout leaves out."),
  project: z.string().max(255).optional().describe("What lists call the project."),
  force: z.stringbool().default(false).describe("Discard the work done in the workspace, after a snapshot."),
  merge: z.stringbool().optional().describe("Merge with the work done in the workspace, after a snapshot."),
  rebase: z.stringbool().optional().describe("The same, and replay its commits on the pushed HEAD."),
});
export type PushRequest = z.infer<typeof PushRequest>;

export const Pushed = z
  .object({
    written: z.int().describe("Files that the push added or changed."),
    deleted: z.int(),
    kept: z.int().describe("Files that still differ from the push, because the workspace changed them."),
    kept_head: z.boolean().describe("The workspace stays on a commit or branch of its own."),
    conflicts: Conflicts,
    late_writes: LateWrites,
    notes: z.array(z.string()).describe("Sentences for the user."),
    snapshot_id: z.string().optional().describe("The files from before a push with force, merge or rebase."),
  })
  .meta({ id: "Pushed" });
export type Pushed = z.infer<typeof Pushed>;

export const DiffRequest = z.object({
  since: z.enum(["push", "fork"]).nullish().describe("Default: the push, as for a pull. A clone counts as a push."),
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
    base_moved: BaseMoved.optional(),
  })
  .meta({ id: "Diff" });
export type Diff = z.infer<typeof Diff>;

/** What the last push came from, and what it left. */
export interface PushOrigin {
  source: string;
  /** The latest of its history. */
  commits: string[];
  tree: string;
  push_id: string;
  trail: string[];
}

const State = z.string().regex(/^[0-9a-f]{16}$/);

export const ChangesRequest = z.object({
  haves: z.array(ObjectId).max(codeLimits.haves).nullish().describe("Contents to leave out of the pack."),
  trail: z.boolean().nullish().describe("False where nothing was applied before, which saves a fork some time."),
});
export type ChangesRequest = z.infer<typeof ChangesRequest>;

/** A pack with two trees, which hold only the files that changed since the push. */
export const ChangesPack = z.object({
  workspace_id: z.string(),
  workspace_name: z.string(),
  push_id: z.string().regex(/^\w{1,64}$/),
  /** Whether a repository was pushed, and not a plain folder. */
  repository: z.boolean(),
  before: ObjectId,
  after: ObjectId,
  /** A blob that lists the changes which throw away what was never committed. */
  discarded: ObjectId.optional(),
  /** A blob that lists the files which still have the markers of a conflict from a push or a merge. */
  marked: ObjectId.optional(),
  source: z.string(),
  /** Names what the changes were made to, the files as they are, and the states that those descend from. */
  base: State,
  state: State,
  trail: z.array(State),
  base_moved: BaseMoved,
  /** Git's word for what stands half done there, such as `rebase`. */
  in_progress: z.string().optional(),
});
export type ChangesPack = z.infer<typeof ChangesPack>;
