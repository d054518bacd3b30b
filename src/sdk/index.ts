export type { Action, Balance, ServerInfo, SignIn } from "../contract/accounts.js";
export type { AuditEntry, AuditPage, AuditQuery } from "../contract/audit.js";
export type { Backup } from "../contract/backups.js";
export type { Batch } from "../contract/batches.js";
export type { Diff, DiffRequest, Merged } from "../contract/code-schemas.js";
export { Refusal, type RefusalBody, type RefusalCode } from "../contract/errors.js";
export type {
  ExternalCallOptions,
  ExternalResult,
  ExternalTool,
  SavedServer,
  ServerConfig,
  ServerEdit,
  ServerTest,
} from "../contract/external.js";
export type { Edited, FileContent, FileInfo, Found, Listing, TextPage, Written } from "../contract/file-messages.js";
export type { Finding, FsckReport } from "../contract/fsck.js";
export type { CallEvent, Device, KeptTerminal, OpenedSession, PairingCode, Session } from "../contract/gateway.js";
export type { Image, RegistryCredentials, TaskProgress, Template } from "../contract/images.js";
export type { JobSummary, LogPage, LogQuery, Outcome } from "../contract/jobs.js";
export type { LinkAccess } from "../contract/link-terms.js";
export type { EntryOptions, LinkEntry, PortCheck, PortShare } from "../contract/links.js";
export type { NetworkPolicy, NetworkPolicyInput, NetworkStatus, TrafficEntry } from "../contract/network.js";
export type { NodeStatus } from "../contract/nodes.js";
export type { WorkspaceOverview } from "../contract/overview.js";
export type { Estop, Granted, Limits, LimitsChange, Plan, Pruned, Usage } from "../contract/plans.js";
export type { Role } from "../contract/roles.js";
export type { Secret, SecretChange, SecretRequest, SecretSource, StaleService } from "../contract/secrets.js";
export type { Service, ServiceRequest } from "../contract/services.js";
export type { Setup } from "../contract/setup.js";
export type { Connector } from "../contract/sign-in.js";
export type { DiskUsage, Rewound, Snapshot } from "../contract/snapshots.js";
export type { CreatedKey, Key, KeyRequest, User, UserWithCredential } from "../contract/users.js";
export type {
  Lineage,
  State,
  WorkspaceEvent,
  WorkspacePage,
  WorkspaceStatus,
  WorkspaceSummary,
} from "../contract/workspaces.js";
export type { BatchOptions, BatchWait } from "./batches.js";
export { BatchUnknown } from "./batches.js";
export { CloneFailed } from "./clone-failed.js";
export { Coppice, type CoppiceOptions } from "./coppice.js";
export { type Copied, type CopyOptions, copy, type Location } from "./copy.js";
export type { CreateOptions } from "./create.js";
export { ConnectionError, OutcomeUnknown } from "./errors.js";
export type { Files, PageOptions, PathOptions, ReadOptions, SearchOptions, TransferOptions } from "./files.js";
export type { Forward, ForwardOptions } from "./forward.js";
export type { PullOptions } from "./images.js";
export type { FollowOptions, Job } from "./job.js";
export { SetupFailed, type SetupOptions } from "./setup.js";
export type { TaskOptions } from "./task.js";
export type { SaveTemplateOptions } from "./templates.js";
export type { Terminal, TerminalOptions } from "./terminal.js";
export { type Applied, type ApplyOptions, applyChanges } from "./tree/apply.js";
export { type BranchOptions, type PulledBranch, pullBranch } from "./tree/branch.js";
export { type CreateFromTreeOptions, createFromTree } from "./tree/create.js";
export { type PushOptions, type PushResult, pushTree } from "./tree/push.js";
export { type UndoOptions, undoApply } from "./tree/undo.js";
export type {
  ExecOptions,
  ExecResult,
  ExposeOptions,
  ForkOptions,
  RunResult,
  StartOptions,
  Workspace,
} from "./workspace.js";
