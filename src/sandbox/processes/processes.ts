import { randomInt } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import type { TerminalSize } from "../../contract/gateway.js";
import type { Outcome } from "../../contract/jobs.js";
import type { Guest } from "../guests/guests.js";
import { processSpec } from "../guests/oci.js";
import { guestHome } from "../image/environment.js";
import type { Container } from "../linux/container.js";
import type { JobSpec, Output, Processes, Terminal } from "../machine.js";
import { JobLog, outcomeName } from "../supervisor/job-log.js";
import { LogReader } from "./log-reader.js";
import { Pty } from "./pty.js";
import { LiveJob, type SupervisorClient } from "./supervisor-client.js";

interface Parts {
  supervisor: SupervisorClient;
  findGuest: (id: string) => Guest | undefined;
  /** The id of guests' root, as the server sees ids. */
  guestRoot: number;
  runtime: string[];
  logs: string;
  logBytes: number;
}

const lost: Outcome = {
  exit_code: null,
  signal: null,
  duration_ms: 0,
  truncated: true,
  timed_out: false,
  ended_by: "lost",
};

/** Under runc a job leads a session, so opening a terminal makes that its controlling one. Under crun it does not. */
const onTerminal = 'exec <>"$0" >&0 2>&0; (: </dev/tty) 2>/dev/null && exec "$@"; exec setsid -c "$@"';

export class LocalProcesses implements Processes {
  private readonly readers = new Map<string, Set<LogReader>>();

  constructor(private readonly parts: Parts) {}

  start({ id, guest, argv, env, cwd, defaultCwd, timeoutMs }: JobSpec): void {
    const { supervisor, findGuest, runtime, logBytes } = this.parts;
    const found = findGuest(guest);
    const live = new LiveJob(guest);
    supervisor.jobs.set(id, live);
    const fail = (reason: string) => {
      const ending = { exit_code: 126, signal: null, duration_ms: 0, timed_out: false };
      try {
        const log = new JobLog(this.logDir(id), logBytes);
        log.append(2, Buffer.from(`coppice: ${reason}\n`));
        supervisor.finish(id, log.finish(ending));
      } catch {
        supervisor.finish(id, {
          ...ending,
          truncated: true,
          refusal: { error: "workspace_unavailable", remedy: reason },
        });
      }
    };
    if (!found) return void fail("the workspace is not running");
    const dir = resolveDirectory(found.container, cwd, defaultCwd);
    if (!found.container.hasDirectory(dir)) return void fail(`cwd ${JSON.stringify(dir)}: no such directory`);

    const tag = randomInt(2 ** 20, 2 ** 47);
    const process = processSpec(argv, { ...found.env, PWD: dir, ...env }, dir, tag);
    const launch = { job: id, guest, init: found.init, runtime, process, tag, timeoutMs, logBytes };
    supervisor.call("start", { ...launch, logDir: this.logDir(id) }).catch((error: Error) => {
      if (supervisor.jobs.has(id) && (error as NodeJS.ErrnoException).code !== "EPIPE") fail(error.message);
    });
  }

  startOnTerminal(job: JobSpec, size: TerminalSize): Terminal {
    const guest = this.parts.findGuest(job.guest);
    if (!guest) throw new Error("the workspace is not running");
    const pty = new Pty(guest.container, this.parts.guestRoot, size);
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
      return lost;
    }
  }

  async cancel(job: string): Promise<void> {
    if (this.parts.supervisor.jobs.has(job)) await this.parts.supervisor.call("cancel", { job });
  }

  async *output(job: string, signal: AbortSignal): AsyncIterable<Output> {
    const { jobs } = this.parts.supervisor;
    const live = jobs.get(job);
    if (!live && !existsSync(this.logDir(job))) return yield "gap";
    const reader = new LogReader(this.logDir(job));
    const readers = this.readers.get(job) ?? new Set();
    this.readers.set(job, readers.add(reader));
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
        const ended = !jobs.has(job);
        const pieces = reader.read();
        if (held !== reader.segment) this.hold(job);
        held = reader.segment;
        if (pieces.length > 0) yield* pieces;
        else if (ended) return;
        else await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      signal.removeEventListener("abort", release);
      release();
    }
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

/** There is no shell to expand `~` or `$HOME`, and people write both. */
function resolveDirectory(container: Container, cwd = ".", preferred = "~/work"): string {
  const expand = (path: string) => path.replace(/^(~|\$HOME)(?=\/|$)/, guestHome);
  if (posix.isAbsolute(expand(cwd))) return posix.resolve(expand(cwd));
  const bases = [preferred, "~/work"].map(expand);
  return posix.resolve(bases.find((dir) => posix.isAbsolute(dir) && container.hasDirectory(dir)) ?? guestHome, cwd);
}
