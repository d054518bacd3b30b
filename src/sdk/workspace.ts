import type { FreshSummary, PulledRequest } from "../contract/code-summary.js";
import { refusal } from "../contract/errors.js";
import { headers } from "../contract/headers.js";
import type { JobSummary, Outcome } from "../contract/jobs.js";
import type { LinkAccess } from "../contract/link-terms.js";
import type { EntryOptions, LinkEntry, PortCheck, PortShare } from "../contract/links.js";
import type { Pruned } from "../contract/plans.js";
import type { Setup } from "../contract/setup.js";
import type { Rewound, Snapshot } from "../contract/snapshots.js";
import type { Archived, Forked, Lineage, Released, WorkspaceEvent, WorkspaceStatus } from "../contract/workspaces.js";
import { Code } from "./code.js";
import { OutcomeUnknown } from "./errors.js";
import { Files } from "./files.js";
import { pullingIfMissing } from "./images.js";
import { type FollowOptions, Job } from "./job.js";
import { KeptTerminals } from "./kept-terminals.js";
import { Network } from "./network.js";
import { Services } from "./services.js";
import { type SetupOptions, setupRequest } from "./setup.js";
import { resultOf } from "./task.js";
import { type Bytes, Interrupted, queryOf, type Transport } from "./transport.js";

export interface StartOptions {
  /** Relative to the default, which is `$HOME/work` if it exists, or else `$HOME`. */
  cwd?: string | undefined;
  /** Takes the default's place, if the workspace has this directory. */
  defaultCwd?: string | undefined;
  env?: Record<string, string> | undefined;
  /** A user of the workspace, by name or number. Default: root, or the image's. */
  user?: string | undefined;
  /** The command's input. A stream is sent as the command reads it; if it fails part way, the command is killed. */
  stdin?: string | Bytes | undefined;
  timeoutMs?: number | undefined;
  /** Take a snapshot first. */
  snapshot?: boolean | undefined;
  /** Starting again with the same key gives the same job, and runs nothing. */
  idempotencyKey?: string | undefined;
}

/** Longer input goes in a request of its own. */
const inlineInput = 65_536;

export interface ForkOptions {
  snapshot?: string | undefined;
}

/** What is left out stays as it is on an open link. */
export interface ExposeOptions {
  /** A new link's default is `signed_in`: any account of the server. */
  access?: LinkAccess | undefined;
  /** From now; null for never, which is a new link's default. */
  expiresInMs?: number | null | undefined;
}

export type ExecOptions = StartOptions & FollowOptions;

export type ExecResult = Outcome & { exec_id: string };
export type RunResult = ExecResult & { stdout: string; stderr: string };

/** A handle on one workspace. Making it sends nothing. */
export class Workspace {
  private readonly path: string;
  readonly services: Services;
  readonly network: Network;
  readonly files: Files;
  /** The repository in `$HOME/work`. */
  readonly code: Code;
  readonly terminals: KeptTerminals;
  /** What the create or the `setUp` of this handle made of the workspace, if it had an image, a template or code. */
  lastSetup?: Setup | undefined;

  constructor(
    private readonly transport: Transport,
    /** The workspace's id, or its name where the handle was made from that. */
    readonly id: string,
    readonly name: string = id,
  ) {
    // A URL cannot hold these as a path segment, so the server would never see them.
    if (/^\.{0,2}$/.test(id)) throw refusal("workspace_not_found", { detail: `No workspace is called "${id}".` });
    this.path = `/workspaces/${encodeURIComponent(id)}`;
    this.services = new Services(transport, this.path);
    this.network = new Network(transport, this.path);
    this.files = new Files(transport, this.path);
    this.code = new Code(transport, this.path);
    this.terminals = new KeptTerminals(transport, this.path);
  }

  status(): Promise<WorkspaceStatus> {
    return this.transport.json(this.path);
  }

  /**
   * Follows the devcontainer.json in its code, as a create does. In a workspace that has been used, that ends its
   * processes and runs the lifecycle commands again, on the image that it has.
   */
  async setUp(options: SetupOptions = {}): Promise<Setup> {
    const unknown = `The set-up goes on. The status of ${this.name} shows when it is ready.`;
    this.lastSetup = await pullingIfMissing(this.transport, options, async () => {
      const stream = await this.transport.send(`${this.path}/setup`, setupRequest(options), options.signal);
      return resultOf<Setup>(stream, options, unknown);
    });
    return this.lastSetup;
  }

  /** Its project, the lines changed since the push and the work that was never pulled, as of now. Null with no code. */
  async codeSummary({ signal }: { signal?: AbortSignal } = {}): Promise<FreshSummary["code"]> {
    const reply = await this.transport.send(`${this.path}/code/summary`, undefined, signal);
    return ((await reply.json()) as FreshSummary).code;
  }

  /** `applyChanges`, `undoApply` and `pullBranch` call this once they have finished. */
  async markPulled(request: PulledRequest): Promise<void> {
    await this.transport.json(`${this.path}/code/pulled`, request);
  }

  lineage(): Promise<Lineage> {
    return this.transport.json(`${this.path}/lineage`);
  }

  /** A page of the event log, oldest first, from after the position `after`. */
  async events(after = 0): Promise<WorkspaceEvent[]> {
    return (await this.transport.json<{ events: WorkspaceEvent[] }>(`${this.path}/events?after=${after}`)).events;
  }

  /** A token for this workspace alone. */
  async token(): Promise<string> {
    return (await this.transport.json<{ biscuit: string }>(`${this.path}/token`, {})).biscuit;
  }

  /** Starts a command, with no shell, waking the workspace if need be. Follow the job, or it holds a connection. */
  async start(argv: string[], options: StartOptions = {}): Promise<Job> {
    const {
      cwd,
      env,
      user,
      snapshot,
      stdin,
      defaultCwd: default_cwd,
      timeoutMs: timeout_ms,
      idempotencyKey: idempotency_key,
    } = options;
    const isInline = stdin === undefined || (typeof stdin === "string" && stdin.length <= inlineInput);
    const input = isInline ? { stdin } : { stdin_follows: true };
    try {
      const body = { argv, cwd, default_cwd, env, user, timeout_ms, snapshot, idempotency_key, ...input };
      const stream = await this.transport.send(`${this.path}/exec`, body);
      const job = new Job(this.transport, this.path, stream.headers.get(headers.execId) ?? "", stream);
      if (!isInline) job.feed(typeof stdin === "string" ? new TextEncoder().encode(stdin) : stdin);
      return job;
    } catch (cause) {
      if (!(cause instanceof Interrupted)) throw cause;
      throw new OutcomeUnknown(undefined, "the connection broke before the server answered", { cause });
    }
  }

  /** Runs a command to its end, and hands its output to `onOutput` as it comes. */
  async exec(argv: string[], options: ExecOptions = {}): Promise<ExecResult> {
    options.signal?.throwIfAborted();
    const job = await this.start(argv, options);
    return { exec_id: job.id, ...(await job.follow(options)) };
  }

  /** Runs a command to its end, and gathers its output as text. For a lot of output, use `exec`. */
  async run(argv: string[], options: ExecOptions = {}): Promise<RunResult> {
    const decoders = { 1: new TextDecoder(), 2: new TextDecoder() };
    const text = { 1: "", 2: "" };
    const result = await this.exec(argv, {
      ...options,
      onOutput: (fd, data) => {
        text[fd] += decoders[fd].decode(data, { stream: true });
        return options.onOutput?.(fd, data);
      },
    });
    return { ...result, stdout: text[1] + decoders[1].decode(), stderr: text[2] + decoders[2].decode() };
  }

  job(id: string): Job {
    return new Job(this.transport, this.path, id);
  }

  /** The newest jobs first. */
  async jobs(limit = 50): Promise<JobSummary[]> {
    return (await this.transport.json<{ jobs: JobSummary[] }>(`${this.path}/jobs?limit=${limit}`)).jobs;
  }

  /** The job that an idempotency key started. With none, that command has not run. */
  async jobByKey(idempotency_key: string): Promise<Job | undefined> {
    const { jobs } = await this.transport.json<{ jobs: JobSummary[] }>(
      `${this.path}/jobs${queryOf({ idempotency_key })}`,
    );
    return jobs[0] && this.job(jobs[0].exec_id);
  }

  /** Saves the files as they are now. Processes run on. */
  async snapshot(label?: string): Promise<Snapshot> {
    return (await this.transport.json<{ snapshot: Snapshot }>(`${this.path}/snapshots`, { label })).snapshot;
  }

  /** The newest first. */
  async snapshots(limit?: number): Promise<Snapshot[]> {
    return (await this.transport.json<{ snapshots: Snapshot[] }>(`${this.path}/snapshots${queryOf({ limit })}`))
      .snapshots;
  }

  /** Ends every process, saves the present files, and goes back to those of a snapshot, by id or label. */
  rewind(snapshot: string): Promise<Rewound> {
    return this.transport.json(`${this.path}/rewind`, { snapshot });
  }

  /** A fork with the services, and the files as they are now or in `snapshot`. Processes are not copied. */
  async fork(name?: string, { snapshot }: ForkOptions = {}): Promise<Workspace> {
    const { workspace } = await this.transport.json<Forked>(`${this.path}/fork`, { name, snapshot });
    return new Workspace(this.transport, workspace.id, workspace.name);
  }

  /** Forks of one moment, named STEM-1, STEM-2 and so on. The stem is this workspace's name unless given. */
  async forkMany(count: number, stem?: string, { snapshot }: ForkOptions = {}): Promise<Workspace[]> {
    const { workspaces } = await this.transport.json<Forked>(`${this.path}/fork`, { count, name: stem, snapshot });
    return workspaces.map(({ id, name }) => new Workspace(this.transport, id, name));
  }

  /** Ends every process and keeps the files. Harmless when already paused. */
  pause({ fencingToken, discard }: { fencingToken?: number; discard?: boolean } = {}): Promise<Released> {
    return this.transport.json(`${this.path}/release`, { fencing_token: fencingToken, discard });
  }

  /** Frees the name and deletes nothing. A running workspace is refused unless `pause` is set. */
  archive({ pause }: { pause?: boolean } = {}): Promise<Archived> {
    return this.transport.json(`${this.path}/archive`, { pause });
  }

  /** `name` replaces its own, if another workspace has taken that. */
  unarchive(name?: string): Promise<Pick<WorkspaceStatus, "workspace" | "state">> {
    return this.transport.json(`${this.path}/unarchive`, { name });
  }

  /** Frees disk: pauses it, deletes the paths in `remove`, and drops its history for good. */
  prune(remove: string[] = []): Promise<Pruned> {
    return this.transport.json(`${this.path}/prune`, { remove });
  }

  /** Deletes its files, snapshots, logs and links for good. Its forks stay whole. */
  delete(): Promise<Pick<WorkspaceStatus, "workspace">> {
    return this.transport.json(`${this.path}/delete`, {});
  }

  /** The port's link: the same one for as long as it is open. */
  async expose(port: number, { access, expiresInMs: expires_in_ms }: ExposeOptions = {}): Promise<PortShare> {
    const body = { port, access, expires_in_ms };
    return (await this.transport.json<{ port_share: PortShare }>(`${this.path}/port-shares`, body)).port_share;
  }

  /** A URL that lets one browser into the port's link as this client, with no sign-in. It works once, within 30 s. */
  linkEntry(port: number, { path, embedded }: EntryOptions = {}): Promise<LinkEntry> {
    return this.transport.json(`${this.path}/port-shares/entry`, { port, path, embedded });
  }

  async ports(): Promise<PortShare[]> {
    return (await this.transport.json<{ port_shares: PortShare[] }>(`${this.path}/port-shares`)).port_shares;
  }

  /** Ends the port's link for good. */
  async revoke(port: number): Promise<PortShare> {
    const path = `${this.path}/port-shares/revoke`;
    return (await this.transport.json<{ port_share: PortShare }>(path, { port })).port_share;
  }

  /** Dials the port, without waking the workspace. It waits up to `waitMs` for a service that is starting. */
  checkPort(port: number, waitMs?: number): Promise<PortCheck> {
    return this.transport.json(`${this.path}/ports/${port}${queryOf({ wait_ms: waitMs })}`);
  }
}
