import { randomInt } from "node:crypto";
import { closeSync, existsSync, readFileSync } from "node:fs";
import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { Socket } from "node:net";
import { uptime } from "node:os";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { refusal } from "../../contract/errors.js";
import type { TerminalSize } from "../../contract/gateway.js";
import type { Outcome } from "../../contract/jobs.js";
import { lostOutcome } from "../../contract/lost-outcome.js";
import type { Cgroups } from "../cgroups/cgroups.js";
import { pacer } from "../disks/pacer.js";
import type { Guest } from "../guests/guests.js";
import { processSpec } from "../guests/oci.js";
import type { Identity } from "../layout.js";
import { errorCode } from "../linux/libc.js";
import { makePipe } from "../linux/pipe.js";
import type { JobSpec, Output, Processes, Terminal } from "../machine.js";
import { JobLog, outcomeName } from "../supervisor/job-log.js";
import { killTree } from "../supervisor/kill-tree.js";
import type { Launch } from "../supervisor/protocol.js";
import { JobInput } from "./job-input.js";
import { LogReader } from "./log-reader.js";
import { Pty } from "./pty.js";
import { settingOf } from "./setting.js";
import { LiveJob, type SupervisorClient } from "./supervisor-client.js";

interface Parts {
  supervisor: SupervisorClient;
  findGuest: (id: string) => Guest | undefined;
  identity: Identity;
  cgroups: Cgroups;
  runtime: string[];
  logs: string;
  lostAndFound: string;
  logBytes: number;
}

/** Under runc a job leads a session, so opening a terminal makes that its controlling one. Under crun it does not. */
const onTerminal = 'exec <>"$0" >&0 2>&0; (: </dev/tty) 2>/dev/null && exec "$@"; exec setsid -c "$@"';

/** Where the supervisor opens a descriptor of ours anew. */
const pathOf = (fd: number) => `/proc/${process.pid}/fd/${fd}`;

export class LocalProcesses implements Processes {
  private readonly readers = new Map<string, Set<LogReader>>();

  constructor(private readonly parts: Parts) {}

  start(job: JobSpec): void {
    void this.launch(job);
  }

  startWithInput(job: JobSpec): Writable {
    const { read, write } = makePipe();
    const launched = this.launch(job, { stdin: pathOf(read), holdsInput: true }).finally(() => closeSync(read));
    const input = new JobInput(this.parts.supervisor, job.id, write);
    void Promise.all([launched, this.wait(job.id)]).then(async ([launch, { ended_by }]) => {
      // The job outlives a supervisor that dies, and would take the closing of the pipe for the end of its input.
      if (launch && ended_by === "lost" && !input.isComplete) await killTree(launch).catch(() => {});
      input.close();
    });
    return input;
  }

  startPiped(job: JobSpec): { stdin: Writable; stdout: Readable } {
    const [input, output] = [makePipe(), makePipe()];
    void this.launch(job, { stdin: pathOf(input.read), stdout: pathOf(output.write) }).then(() => {
      for (const fd of [input.read, output.write]) closeSync(fd);
    });
    return { stdin: this.inputOf(job, input.write), stdout: new Socket({ fd: output.read, writable: false }) };
  }

  private inputOf({ id }: JobSpec, fd: number): Writable {
    // A program need not read all of its input.
    const input = new Socket({ fd, readable: false }).on("error", () => {});
    void this.wait(id).then(() => input.destroy());
    return input.on("finish", () => input.destroy());
  }

  /** Resolves once the supervisor has the job, or it has failed. */
  private async launch(
    job: JobSpec,
    pipes: Pick<Launch, "stdin" | "stdout" | "holdsInput"> = {},
  ): Promise<Pick<Launch, "init" | "tag"> | undefined> {
    const { supervisor, findGuest, cgroups, logBytes, identity } = this.parts;
    const { id, guest, argv, timeoutMs, killsTree, masks } = job;
    supervisor.jobs.set(id, new LiveJob(guest));
    try {
      const found = findGuest(guest);
      if (!found) throw new Error("the workspace is not running");
      found.idleSince = undefined;
      const { dir, env, ids } = settingOf(found, job, identity.idCount);
      const tag = randomInt(2 ** 20, 2 ** 47);
      const process = processSpec(argv, env, dir, tag, ids);
      const runtime = cgroups.within(guest, this.parts.runtime);
      const launch = { job: id, guest, init: found.init, runtime, process, tag, timeoutMs, killsTree, masks, logBytes };
      await supervisor.call("start", { ...launch, ...pipes, gauges: cgroups.gauges(guest), logDir: this.logDir(id) });
      return launch;
    } catch (error) {
      if (supervisor.jobs.has(id) && errorCode(error) !== "EPIPE") this.fail(id, (error as Error).message);
      return undefined;
    }
  }

  private fail(id: string, reason: string): void {
    const { supervisor, logBytes } = this.parts;
    const ending = { exit_code: 126, signal: null, duration_ms: 0, timed_out: false };
    try {
      const log = new JobLog(this.logDir(id), logBytes);
      log.append(2, Buffer.from(`coppice: ${reason}\n`));
      supervisor.finish(id, log.finish(ending));
    } catch {
      const error = reason.includes("ENOSPC") ? "workspace_disk_full" : "workspace_unavailable";
      supervisor.finish(id, { ...ending, truncated: true, refusal: refusal(error, { detail: reason }).body });
    }
  }

  startOnTerminal(job: JobSpec, size: TerminalSize): Terminal {
    const guest = this.parts.findGuest(job.guest);
    if (!guest) throw new Error("the workspace is not running");
    if (!["/bin/sh", "/usr/bin/sh"].some((path) => guest.container.has(path)))
      throw refusal("program_missing", { detail: "Terminals need what this workspace's image lacks: sh." });
    const { firstId, idCount } = this.parts.identity;
    const pty = new Pty(guest.container, firstId + settingOf(guest, job, idCount).ids.uid, size);
    guest.terminals.add(pty.on("close", () => guest.terminals.delete(pty)));
    this.start({ ...job, argv: ["sh", "-c", onTerminal, pty.path, ...job.argv] });
    void this.wait(job.id).then(() => pty.finish());
    return pty;
  }

  async wait(job: string): Promise<Outcome> {
    const outcome = await this.parts.supervisor.jobs.get(job)?.ended;
    if (outcome) return outcome;
    try {
      return JSON.parse(readFileSync(join(this.logDir(job), outcomeName), "utf8")) as Outcome;
    } catch {
      return this.parts.supervisor.unsaved.get(job) ?? lostOutcome;
    }
  }

  neverStarted(job: string, askedAtMs: number): boolean {
    // The log is made before the job runs, and only a power cut could take it away again.
    return askedAtMs > Date.now() - uptime() * 1000 && !existsSync(this.logDir(job));
  }

  async mask(guest: string, masks: [string, string][]): Promise<void> {
    if (this.parts.supervisor.hasJobs(guest)) await this.parts.supervisor.call("mask", { guest, masks });
  }

  async cancel(job: string, graceMs?: number): Promise<void> {
    if (this.parts.supervisor.jobs.has(job)) await this.parts.supervisor.call("cancel", { job, graceMs });
  }

  async *output(job: string, signal: AbortSignal): AsyncIterable<Output> {
    const { jobs } = this.parts.supervisor;
    const live = jobs.get(job);
    if (!live && !existsSync(this.logDir(job))) return yield "gap";
    const reader = new LogReader(this.logDir(job));
    const readers = this.readers.get(job) ?? new Set();
    this.readers.set(job, readers.add(reader));
    const pace = pacer(4);
    let wake = () => {};
    const watcher = () => wake();
    // The consumer may never come back for more, so letting go cannot wait for it.
    const release = () => {
      live?.watchers.delete(watcher);
      reader.close();
      if (readers.delete(reader) && readers.size === 0) this.readers.delete(job);
      this.hold(job);
      wake();
    };
    live?.watchers.add(watcher);
    signal.addEventListener("abort", release);
    try {
      for (let held = -1; !signal.aborted; ) {
        // A reader that keeps up with a flood never has to wait, and the server would do nothing else.
        await pace();
        const ended = !jobs.has(job);
        const pieces = reader.read();
        if (held !== reader.segment) this.hold(job);
        held = reader.segment;
        if (pieces.length > 0) yield* pieces;
        else if (ended) return yield* existsSync(this.logDir(job)) ? [] : (["gap"] as const);
        else await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      signal.removeEventListener("abort", release);
      release();
    }
  }

  async *written(job: string, part?: "end"): AsyncIterable<Output> {
    const dir = this.logDir(job);
    if (!existsSync(dir)) return yield* this.parts.supervisor.jobs.has(job) ? [] : (["gap"] as const);
    const reader = new LogReader(dir);
    // A job may write faster than this reads.
    const newest = reader.newestSegment();
    if (part) reader.segment = Math.max(newest - 1, 0);
    try {
      for (let pieces = reader.read(); pieces.length > 0 && reader.segment <= newest; pieces = reader.read())
        yield* pieces;
    } finally {
      reader.close();
    }
  }

  async putLog(job: string, pieces: Output[]): Promise<void> {
    await this.forget(job);
    const log = new JobLog(this.logDir(job), this.parts.logBytes);
    for (const piece of pieces) {
      if (piece === "gap") log.leaveGap();
      else log.append(piece.fd, piece.data);
    }
    // The job's row has its outcome.
    if (log.finish(lostOutcome).truncated) throw new Error(`the log of ${job} cannot be written`);
  }

  forget(job: string): Promise<void> {
    return rm(this.logDir(job), { recursive: true, force: true });
  }

  async setAside(job: string): Promise<void> {
    const { lostAndFound } = this.parts;
    async function* bytesOf(pieces: AsyncIterable<Output>) {
      for await (const piece of pieces) if (piece !== "gap") yield piece.data;
    }
    await mkdir(lostAndFound, { recursive: true, mode: 0o700 });
    await writeFile(join(lostAndFound, `${job}.log`), bytesOf(this.written(job)), { mode: 0o600, flush: true });
    await this.forget(job);
  }

  list(): Promise<string[]> {
    return readdir(this.parts.logs);
  }

  private hold(job: string): void {
    if (!this.parts.supervisor.jobs.has(job)) return;
    const segments = [...(this.readers.get(job) ?? [])].map((reader) => reader.segment);
    const segment = segments.length > 0 ? Math.min(...segments) : null;
    // If the supervisor has died, it holds nothing.
    this.parts.supervisor.call("hold", { job, segment }).catch(() => {});
  }

  private logDir(job: string): string {
    return join(this.parts.logs, job);
  }
}
