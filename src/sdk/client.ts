import type { Balance, ServerInfo, SignIn } from "../contract/accounts.js";
import type { AuditPage, AuditQuery } from "../contract/audit.js";
import type { Backup } from "../contract/backups.js";
import type { FsckReport } from "../contract/fsck.js";
import type { Device, OpenedSession, PairingCode, Session, SessionRequest } from "../contract/gateway.js";
import { limits } from "../contract/limits.js";
import type { NetworkPolicy, NetworkPolicyInput } from "../contract/network.js";
import type { NodeList, NodeStatus } from "../contract/nodes.js";
import type { OverviewPage, WorkspaceOverview } from "../contract/overview.js";
import { isPattern } from "../contract/patterns.js";
import type { DiskUsage } from "../contract/snapshots.js";
import type { WorkspacePage, WorkspaceSummary } from "../contract/workspaces.js";
import { Batches } from "./batches.js";
import { Connectors } from "./connectors.js";
import { type CreateOptions, create } from "./create.js";
import { Exports } from "./exports.js";
import { ExternalServers } from "./external-servers.js";
import { Images } from "./images.js";
import { Plans } from "./plans.js";
import { Secrets } from "./secrets.js";
import { resultOf, type TaskOptions } from "./task.js";
import { Templates } from "./templates.js";
import { type Connect, type CredentialsFor, type Fetch, queryOf, Transport } from "./transport.js";
import { Keys, Users } from "./users.js";
import { Workspace } from "./workspace.js";

interface ListOptions {
  limit?: number;
  after?: string | undefined;
  /** Only the live ones that this pattern matches. */
  match?: string | undefined;
  /** Has each `code` that is not current read again, and waits up to this long for that. */
  waitMs?: number | undefined;
}

/** The typed client of `/v1`. It needs only `fetch`, so it runs in a browser too. */
export class Client {
  private readonly transport: Transport;
  /** Saved MCP servers, and their tools. */
  readonly servers: ExternalServers;
  /** Workspaces as single files. */
  readonly exports: Exports;
  readonly images: Images;
  readonly templates: Templates;
  readonly batches: Batches;
  readonly secrets: Secrets;
  readonly users: Users;
  readonly keys: Keys;
  readonly plans: Plans;
  readonly connectors: Connectors;

  constructor(connect: Connect, fetch?: Fetch, credentialsFor?: CredentialsFor) {
    this.transport = new Transport(connect, fetch, credentialsFor);
    this.images = new Images(this.transport);
    this.templates = new Templates(this.transport);
    this.exports = new Exports(this.transport);
    this.batches = new Batches(this.transport);
    this.secrets = new Secrets(this.transport);
    this.users = new Users(this.transport);
    this.keys = new Keys(this.transport);
    this.plans = new Plans(this.transport);
    this.connectors = new Connectors(this.transport);
    this.servers = new ExternalServers(this.transport);
  }

  /**
   * An image that the account lacks is pulled first.
   * @throws CloneFailed or SetupFailed, when the workspace exists all the same.
   */
  create(options: CreateOptions = {}): Promise<Workspace> {
    return create(this.transport, options);
  }

  /** A handle on a workspace, by name or id. */
  workspace(nameOrId: string): Workspace {
    return new Workspace(this.transport, nameOrId);
  }

  /** The account's workspaces, archived ones included, oldest first. */
  list({ match, waitMs }: Pick<ListOptions, "match" | "waitMs"> = {}): Promise<WorkspaceSummary[]> {
    const until = Date.now() + (waitMs ?? 0);
    return allPages((after) => this.listPage({ after, match, waitMs: waitMs && Math.max(until - Date.now(), 0) }));
  }

  /** The same, each with what it runs, its last command, its services and its links. */
  overview(): Promise<WorkspaceOverview[]> {
    return allPages((after) => this.transport.json<OverviewPage>(`/overview${queryOf({ after })}`));
  }

  /** Up to 1,000 of them. `after` is the `next` of the page before. */
  listPage({ limit = limits.page, after, match, waitMs }: ListOptions = {}): Promise<WorkspacePage> {
    return this.transport.json(`/workspaces${queryOf({ limit, after, match, wait_ms: waitMs })}`);
  }

  /** The live workspaces that a pattern such as `app-*` or `a,b` matches. A plain name gives its handle. */
  async match(match: string): Promise<Workspace[]> {
    if (!isPattern(match)) return [this.workspace(match)];
    const { workspaces } = await this.transport.json<{ workspaces: WorkspaceSummary[] }>(
      `/workspaces${queryOf({ match })}`,
    );
    return workspaces.map(({ id, name }) => new Workspace(this.transport, id, name));
  }

  diskUsage(): Promise<DiskUsage> {
    return this.transport.json("/disk-usage");
  }

  /** The most that any workspace may reach. An administrator sets it by giving one. */
  async networkCeiling(policy?: NetworkPolicyInput): Promise<NetworkPolicy> {
    return (await this.transport.json<{ ceiling: NetworkPolicy }>("/server/network-ceiling", policy)).ceiling;
  }

  balance(): Promise<Balance> {
    return this.transport.json("/credits/balance", {});
  }

  /** The server, and what this credential may do on it. */
  info(): Promise<ServerInfo> {
    return this.transport.json("/server");
  }

  /** Who did what, newest first: everyone for an administrator, or else the account itself. */
  audit(query: AuditQuery = {}): Promise<AuditPage> {
    return this.transport.json(`/audit${queryOf(query)}`);
  }

  /** A URL that signs a browser in, once. */
  signInUrl(): Promise<SignIn> {
    return this.transport.json("/browser-sessions", {});
  }

  /** An MCP session, for the listener or the gateway. */
  openSession(options: SessionRequest = {}): Promise<OpenedSession> {
    return this.transport.json("/sessions", options);
  }

  async sessions(): Promise<Session[]> {
    return (await this.transport.json<{ sessions: Session[] }>("/sessions")).sessions;
  }

  async endSession(id: string): Promise<Session> {
    return (await this.transport.json<{ session: Session }>(`/sessions/${encodeURIComponent(id)}/end`, {})).session;
  }

  /** A code that `POST /pair` trades, once, for a token that acts as this credential. */
  pairingCode(): Promise<PairingCode> {
    return this.transport.json("/pairing-codes", {});
  }

  async devices(): Promise<Device[]> {
    return (await this.transport.json<{ devices: Device[] }>("/devices")).devices;
  }

  async revokeDevice(id: string): Promise<Device> {
    return (await this.transport.json<{ device: Device }>(`/devices/${encodeURIComponent(id)}/revoke`, {})).device;
  }

  /** Checks the server's rows against its files. For an administrator. */
  fsck({ repair, recover }: { repair?: boolean | undefined; recover?: string | undefined } = {}): Promise<FsckReport> {
    return this.transport.json("/server/fsck", { repair, recover });
  }

  /** Copies the whole home to the server's blob storage. For an administrator. */
  async backUp(options: TaskOptions = {}): Promise<Backup> {
    const stream = await this.transport.send("/server/backups", {}, options.signal);
    return resultOf(stream, options, "The list of backups shows whether this one was made.");
  }

  /** Oldest first. */
  async backups(): Promise<Backup[]> {
    return (await this.transport.json<{ backups: Backup[] }>("/server/backups")).backups;
  }

  /** The machines that run workspaces: outside a fleet, one. For an administrator. */
  async nodes(): Promise<NodeStatus[]> {
    return (await this.transport.json<NodeList>("/nodes")).nodes;
  }

  /** Pauses every workspace; the server then ends. */
  stopServer(): Promise<{ paused: number }> {
    return this.transport.json("/server/stop", {});
  }
}

async function allPages<Item>(pageAfter: (after?: string) => Promise<{ workspaces: Item[]; next: string | null }>) {
  const all: Item[] = [];
  let after: string | undefined;
  do {
    const { workspaces, next } = await pageAfter(after);
    all.push(...workspaces);
    after = next ?? undefined;
  } while (after);
  return all;
}
