import { Client } from "./client.js";
import { type ConnectOptions, configuredConnection } from "./local.js";
import type { Fetch } from "./transport.js";

export interface CoppiceOptions extends ConnectOptions {
  fetch?: Fetch | undefined;
}

/** The client, for Node. With no options it finds its server and credential as the CLI does. */
export class Coppice extends Client {
  constructor(options: CoppiceOptions = {}) {
    super(configuredConnection(options), options.fetch);
  }
}

export type { Action, Balance, ServerInfo, SignIn } from "../contract/accounts.js";
export { Refusal, type RefusalBody, type RefusalCode } from "../contract/errors.js";
export type { JobSummary, Outcome } from "../contract/jobs.js";
export type { PortCheck, PortShare } from "../contract/links.js";
export type { Lineage, State, WorkspaceEvent, WorkspaceStatus, WorkspaceSummary } from "../contract/workspaces.js";
export type { CreateOptions } from "./client.js";
export { CloneFailed } from "./clone-failed.js";
export { ConnectionError, OutcomeUnknown } from "./errors.js";
export type { FollowOptions, Job } from "./job.js";
export type { ExecOptions, ExecResult, RunResult, StartOptions, Workspace } from "./workspace.js";
