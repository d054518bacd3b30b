import { Client } from "./client.js";
import { type ConnectOptions, configuredConnection } from "./local.js";
import type { Terminal, TerminalOptions } from "./terminal.js";
import type { Connect, Fetch } from "./transport.js";

export interface CoppiceOptions extends ConnectOptions {
  fetch?: Fetch | undefined;
}

/** The client, for Node. With no options it finds its server and credential as the CLI does. */
export class Coppice extends Client {
  private readonly connect: Connect;

  constructor(options: CoppiceOptions = {}) {
    const connect = configuredConnection(options);
    super(connect, options.fetch);
    this.connect = connect;
  }

  /** A shell on a terminal in the workspace, which wakes for it. */
  async terminal(workspace: string, options: TerminalOptions): Promise<Terminal> {
    return (await import("./terminal.js")).openTerminal(await this.connect(), workspace, options);
  }
}

export type { Action, Balance, ServerInfo, SignIn } from "../contract/accounts.js";
export type { Batch } from "../contract/batches.js";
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
export type { Device, OpenedSession, PairingCode, Session } from "../contract/gateway.js";
export type { JobSummary, LogPage, LogQuery, Outcome } from "../contract/jobs.js";
export type { PortCheck, PortShare } from "../contract/links.js";
export type { Service, ServiceRequest } from "../contract/services.js";
export type { DiskUsage, Rewound, Snapshot } from "../contract/snapshots.js";
export type { Lineage, State, WorkspaceEvent, WorkspaceStatus, WorkspaceSummary } from "../contract/workspaces.js";
export type { BatchOptions, BatchWait } from "./batches.js";
export type { CreateOptions } from "./client.js";
export { CloneFailed } from "./clone-failed.js";
export { type Copied, type CopyOptions, copy, type Location } from "./copy.js";
export { ConnectionError, OutcomeUnknown } from "./errors.js";
export type { Files, PageOptions, PathOptions, ReadOptions, SearchOptions, TransferOptions } from "./files.js";
export type { FollowOptions, Job } from "./job.js";
export type { ExecOptions, ExecResult, ForkOptions, RunResult, StartOptions, Workspace } from "./workspace.js";
export type { Terminal, TerminalOptions };
