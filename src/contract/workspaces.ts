import { z } from "zod";
import { Authority } from "./accounts.js";
import { BackupFailure } from "./backups.js";
import { CodeSummary } from "./code-summary.js";
import { limits } from "./limits.js";
import { NetworkPolicy } from "./network.js";
import { GuestUser, Setup, SetupRequest } from "./setup.js";

export const idPattern = /^ws_[a-z0-9]{20}$/;

export const Name = z
  .string()
  .max(limits.nameLength)
  .regex(/^[A-Za-z0-9][\w.-]*$/, "holds a character that a name cannot have, or is empty")
  .refine((name) => !idPattern.test(name), "looks like a workspace's id");

const Repo = z
  .string()
  .max(4096)
  .regex(/^[^-]/, { error: "is empty or starts with a dash", abort: true })
  .regex(/^[^\s\0]+$/, { error: "holds white space", abort: true })
  .regex(/^https?:\/\/[^/]/, "is no http(s) URL: a workspace sees none of the host's files, and has no ssh key");

const Ref = z
  .string()
  .max(255)
  .regex(/^[^-]/, { error: "is empty or starts with a dash", abort: true })
  .regex(/^[^\s\0:]+$/, "holds white space or a colon");

export const State = z.enum(["never_started", "running", "sealing", "paused", "archived"]);
export type State = z.infer<typeof State>;

export const WorkspaceRef = z.object({ id: z.string(), name: z.string() }).meta({ id: "WorkspaceRef" });
export type WorkspaceRef = z.infer<typeof WorkspaceRef>;

const Relative = z.object({ id: z.string(), name: z.string(), state: State }).meta({ id: "Relative" });

export const CreateRequest = Authority.extend({
  name: Name.nullish(),
  repo: Repo.nullish().describe("Cloned into $HOME/work, by a job that the answer names."),
  ref: Ref.nullish(),
  secrets: z.array(z.string()).max(limits.secrets).nullish().describe("Names to grant, before any clone."),
  network: NetworkPolicy.nullish(),
  image: z.string().nullish().describe("One that the account has pulled or imported. Default: host."),
  user: GuestUser.nullish().describe("Whom commands run as, in place of the image's USER."),
  template: z.string().nullish(),
  setup: SetupRequest.nullish().describe(
    "What will be sent to /setup. If that is cached, the workspace starts from it, and nothing is cloned.",
  ),
})
  .refine((body) => !body.ref || body.repo, { path: ["ref"], error: "needs `repo`" })
  .refine((body) => !body.template || !(body.image || body.user || body.repo || body.setup), {
    path: ["template"],
    error: "has its own image, user and files, so it goes with none of `image`, `user`, `repo` and `setup`",
  });
export type CreateRequest = z.infer<typeof CreateRequest>;

export const Created = z
  .object({
    workspace: WorkspaceRef,
    biscuit: z.string(),
    clone: z.object({ exec_id: z.string() }).optional(),
    setup: Setup.optional().describe("Unless it is an empty workspace on the host image."),
  })
  .meta({ id: "Created" });
export type Created = z.infer<typeof Created>;

const WorkspaceDisk = z
  .object({
    own_bytes: z.int().describe("What deleting it would free, its history included."),
    shared_bytes: z.int().describe("What it has in common with relatives."),
  })
  .meta({ id: "WorkspaceDisk" });
export type WorkspaceDisk = z.infer<typeof WorkspaceDisk>;

const disk = WorkspaceDisk.nullable().describe("As last measured; null before the first time.");

export const WorkspaceSummary = z
  .object({
    id: z.string(),
    name: z.string(),
    state: State,
    parent_id: z.string().nullable(),
    forks: z.array(WorkspaceRef),
    created_at_ms: z.int(),
    used_at_ms: z.int().nullable().describe("Its last command, terminal, write or visit; null before the first."),
    archived_at_ms: z.int().nullable(),
    disk,
    code: CodeSummary.nullable().describe("As last read; null while no code is known of."),
  })
  .meta({ id: "WorkspaceSummary" });
export type WorkspaceSummary = z.infer<typeof WorkspaceSummary>;

export const ListRequest = Authority.extend({
  match: z.string().optional().describe("Only live ones that these comma-separated patterns match."),
  limit: z.coerce.number().int().min(1).max(limits.page).optional().describe("Left out, the whole list."),
  after: z.string().optional().describe("The `next` of the page before."),
  wait_ms: z.coerce
    .number()
    .int()
    .min(0)
    .max(60_000)
    .optional()
    .describe("Read the `code` that is not current again, and wait up to this long for that. It wakes nothing."),
});

export const WorkspacePage = z.object({
  workspaces: z.array(WorkspaceSummary),
  next: z.string().nullable().describe("Null on the last page."),
});
export type WorkspacePage = z.infer<typeof WorkspacePage>;

export const WorkspaceStatus = z
  .object({
    workspace: WorkspaceRef,
    state: State,
    lease: z.object({ node: z.string(), fencing_token: z.int().positive() }).nullable(),
    log_seq: z.int().describe("The position of the newest event in the workspace's log."),
    disk,
    image: z.object({
      name: z.string(),
      fingerprint: z.string().describe("For an OCI image, its digest."),
      changed: z.boolean().describe("The host's programs have changed since the workspace was created."),
    }),
    backup: z
      .object({ at_ms: z.int(), has_head: z.boolean().describe("The head snapshot was taken before it.") })
      .nullable()
      .describe("The server's newest whole backup, if that has this workspace."),
    backup_failure: BackupFailure.nullable().describe("Null unless the server's newest backup failed."),
    durable: z
      .boolean()
      .nullable()
      .describe("In a fleet: the head snapshot is in the storage, and so outlasts any node. Null on a single machine."),
    recovery: z
      .object({
        node: z.string(),
        at_ms: z.int(),
        snapshot: z.object({ id: z.string(), created_at_ms: z.int() }).nullable().describe("Null for no files at all."),
        fork: WorkspaceRef.nullable().describe("Has what that node wrote after the snapshot, once the node is back."),
        notice: z.string().nullable().describe("All this in a sentence, until a command has been given it."),
      })
      .nullable()
      .describe("The last time that its node was lost, and the snapshot that it came back from."),
    user: z.string().describe("Whom commands run as."),
    home: z.string().describe("That user's."),
    devcontainer: z
      .object({ file: z.string(), ready: z.boolean().describe("False while its set-up runs, or after that failed.") })
      .nullable(),
  })
  .meta({ id: "WorkspaceStatus" });
export type WorkspaceStatus = z.infer<typeof WorkspaceStatus>;

export const Lineage = z
  .object({
    head_snapshot: z
      .object({
        id: z.string(),
        log_seq: z.int(),
        workspace_id: z.string().describe("Whose log that is: a fork starts on an ancestor's snapshot."),
      })
      .nullable(),
    forks: z.array(Relative).describe("Direct forks, oldest first."),
    ancestors: z.array(Relative).describe("The parent first."),
    descendants: z.array(Relative.extend({ parent_id: z.string() })).describe("Forks at every depth, oldest first."),
  })
  .meta({ id: "Lineage" });
export type Lineage = z.infer<typeof Lineage>;

export const ForkRequest = Authority.extend({
  name: Name.nullish().describe("The fork's name; with `count`, the stem of NAME-1, NAME-2 and so on."),
  snapshot: z.string().nullish().describe("Fork from this snapshot, by id or label, and not from the present."),
  count: z.int().min(1).max(limits.forksAtOnce).nullish(),
});

export const Forked = z
  .object({ workspace: WorkspaceRef.describe("The first fork."), workspaces: z.array(WorkspaceRef) })
  .meta({ id: "Forked" });
export type Forked = z.infer<typeof Forked>;

export const ReleaseRequest = Authority.extend({
  fencing_token: z.int().nullish().describe("Left out, whichever lease is held is released."),
  discard: z.boolean().nullish().describe("Drop what was written since the head snapshot."),
}).refine((body) => !body.discard || body.fencing_token != null, {
  path: ["fencing_token"],
  error: "is needed to discard work",
});

export const Released = z
  .object({
    workspace: WorkspaceRef,
    state: State,
    released: z.boolean().describe("False when the workspace was not running."),
  })
  .meta({ id: "Released" });
export type Released = z.infer<typeof Released>;

export const ArchiveRequest = Authority.extend({
  pause: z.boolean().nullish().describe("Pause a running workspace first, in place of refusing."),
});

export const Archived = z
  .object({ workspace: WorkspaceRef, state: State, archived_at_ms: z.int() })
  .meta({ id: "Archived" });
export type Archived = z.infer<typeof Archived>;

export const WorkspaceEvent = z
  .object({ seq: z.int(), at_ms: z.int(), kind: z.string(), data: z.record(z.string(), z.unknown()) })
  .meta({ id: "WorkspaceEvent" });
export type WorkspaceEvent = z.infer<typeof WorkspaceEvent>;
