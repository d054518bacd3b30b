import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Outcome } from "../../contract/jobs.js";
import type { Layout } from "../layout.js";
import { O_PATH } from "../linux/libc.js";
import { type Answer, type Calls, type Notice, type Request, type Result, socketName } from "../supervisor/protocol.js";

/** A job that the supervisor runs now. */
export class LiveJob {
  /** Resolves to nothing when the supervisor has died, and the outcome with it. */
  readonly ended: Promise<Outcome | undefined>;
  end: (outcome: Outcome | undefined) => void = () => {};
  /** Each is called when there may be more output. */
  readonly watchers = new Set<() => void>();

  constructor(readonly guest: string) {
    this.ended = new Promise((resolve) => {
      this.end = resolve;
    });
  }
}

/** The server's line to the supervisor, which it starts when there is none. Calls arrive in the order made. */
export class SupervisorClient {
  readonly jobs = new Map<string, LiveJob>();
  /** Of jobs that ended on a full disk, before this server started. */
  unsaved = new Map<string, Outcome>();
  private readonly pending = new Map<number, (answer: Answer) => void>();
  private connection: Promise<Socket> | undefined;
  private nextId = 0;

  constructor(
    private readonly layout: Layout,
    private readonly program: URL,
  ) {}

  /** Learns of the jobs that an earlier server started. */
  async adopt(): Promise<void> {
    await this.request("settle", {}, ({ jobs, unsaved }) => {
      this.unsaved = new Map(unsaved);
      for (const { job, guest } of jobs) this.jobs.set(job, new LiveJob(guest));
    });
  }

  call<Op extends keyof Calls>(op: Op, request: Request<Op>): Promise<Result<Op>> {
    return this.request(op, request);
  }

  hasJobs(guest: string): boolean {
    return [...this.jobs.values()].some((job) => job.guest === guest);
  }

  finish(id: string, outcome: Outcome | undefined): void {
    const job = this.jobs.get(id);
    this.jobs.delete(id);
    job?.end(outcome);
    for (const watcher of job?.watchers ?? []) watcher();
  }

  /** `onResult` runs before any later message is handled, which code after an `await` would not. */
  private async request<Op extends keyof Calls>(op: Op, request: Request<Op>, onResult?: (result: Result<Op>) => void) {
    this.connection ??= this.connect();
    const socket = await this.connection;
    const id = this.nextId++;
    return new Promise<Result<Op>>((resolve, reject) => {
      this.pending.set(id, ({ result, error, code }) => {
        this.pending.delete(id);
        if (error !== undefined) return reject(Object.assign(new Error(error), { code }));
        onResult?.(result as Result<Op>);
        resolve(result as Result<Op>);
      });
      // Calls that are made together leave in one write, so a server that is killed has made all of them or none.
      socket.cork();
      process.nextTick(() => socket.uncork());
      socket.write(`${JSON.stringify({ id, op, request })}\n`);
    });
  }

  private async connect(): Promise<Socket> {
    try {
      const socket = await this.dial().catch(() => this.start().then(() => this.dial()));
      createInterface(socket)
        .on("line", (line) => this.receive(JSON.parse(line)))
        .on("error", () => {});
      return socket.on("close", () => {
        this.connection = undefined;
        for (const [id, settle] of this.pending) settle({ id, error: "the supervisor has ended", code: "EPIPE" });
        for (const id of this.jobs.keys()) this.finish(id, undefined);
      });
    } catch (error) {
      this.connection = undefined;
      throw error;
    }
  }

  private receive(message: Answer | Notice): void {
    if ("id" in message) this.pending.get(message.id)?.(message);
    else if (message.notice === "ended") this.finish(message.job, message.outcome);
    else for (const watcher of this.jobs.get(message.job)?.watchers ?? []) watcher();
  }

  private async dial(): Promise<Socket> {
    // Through a descriptor, since a socket's path cannot be longer than 107 bytes.
    const dir = openSync(this.layout.launches, O_PATH);
    try {
      const socket = connect(`/proc/self/fd/${dir}/${socketName}`);
      await once(socket, "connect");
      return socket;
    } finally {
      closeSync(dir);
    }
  }

  private async start(): Promise<void> {
    const { launches, keeperFile, supervisorLog } = this.layout;
    const log = openSync(supervisorLog, "a", 0o600);
    const child = spawn(process.execPath, [fileURLToPath(this.program), launches, keeperFile], {
      detached: true,
      stdio: ["ignore", "pipe", log],
      cwd: "/",
      env: {},
    });
    closeSync(log);
    await new Promise((resolve, reject) => {
      child.stdout?.once("data", resolve);
      child.once("error", reject).once("exit", () => reject(new Error(`The supervisor failed. See ${supervisorLog}.`)));
    });
    child.stdout?.destroy();
    child.unref();
  }
}
