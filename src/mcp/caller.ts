import type { ServerInfo } from "../contract/accounts.js";
import type { ExternalTools } from "../contract/external.js";
import type { Client } from "../sdk/client.js";
import type { CallEnd, ProgressEvent } from "./progress.js";

export type Reach = Pick<ServerInfo, "actions" | "workspace_id"> & { fleet?: boolean };

export interface Call {
  name: string;
  arguments?: object | undefined;
  _meta?: Record<string, unknown> | undefined;
}

/** Whom a connection or a request acts as. */
export interface Caller {
  client: Client;
  reach(): Promise<Reach>;
  external: ExternalTools;
  /** On stdio only: the same, for noticing changes. Asking it starts no server. */
  watched?: ExternalTools;
  /** On stdio only: the directories of this machine that tools may read and write. */
  roots?: () => Promise<string[]>;
  /** Calls `end` if the credential is revoked. Returns the function that stops watching. */
  whenRevoked?: (end: () => void) => () => void;
  session?: CallerSession | undefined;
  /** Where a call's events go, for those who follow its workspace. Nothing if it names none. */
  announce?(call: Call, isOurs: boolean): ((event: ProgressEvent, end?: CallEnd) => void) | undefined;
}

export interface CallerSession {
  id: string;
  /** The default directory of commands, in workspaces that have it. */
  cwd: string;
  /** Announces a call, whose events go to the session's readers. */
  begin(tool: string, progressToken: unknown): { send(event: ProgressEvent): void; end(): void };
}

export function callerOf(client: Client): Caller {
  return { client, reach: () => client.info(), external: client.servers.relayedTools };
}
