import { rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import type { EndCause, Outcome } from "../../contract/jobs.js";
import { Container } from "../linux/container.js";
import { poll } from "../linux/poll.js";
import { JobLog } from "./job-log.js";
import { OutputPipe } from "./output-pipe.js";
import type { Launch } from "./protocol.js";
import type { Detached, Runtime } from "./runtime.js";
import { emptyInput } from "./spawn.js";

type Cause = Exclude<EndCause, "lost">;

const killPatienceMs = 10_000;

/** One command, from its launch to its recorded outcome. It ends when its main process does. */
export class Job {
  readonly ended: Promise<Outcome>;
  private readonly log: JobLog;
  private readonly pipes: OutputPipe[];
  private readonly launched: Promise<Detached>;
  private cause: Cause | undefined;
  private killing: Promise<void> | undefined;

  constructor(
    readonly launch: Launch,
    runtime: Runtime,
    onOutput: () => void,
  ) {
    this.log = new JobLog(launch.logDir, launch.logBytes);
    const spec = join(runtime.dir, `${launch.job}.json`);
    writeFileSync(spec, JSON.stringify(launch.process));
    this.pipes = ([1, 2] as const).map(
      (fd) =>
        new OutputPipe((data) => {
          this.log.append(fd, data);
          if (!this.log.trim()) for (const pipe of this.pipes) pipe.setFlowing(false);
          onOutput();
        }),
    );
    const stdio = [emptyInput(), ...this.pipes.map((pipe) => pipe.writeFd)];
    this.launched = runtime
      .detach(launch.job, launch.runtime, ["exec", `--process=${spec}`, launch.guest], stdio)
      .finally(() => rmSync(spec));
    this.ended = this.run();
  }

  hold(segment: number | null): void {
    this.log.held = segment;
    if (this.log.trim()) for (const pipe of this.pipes) pipe.setFlowing(true);
  }

  /** Whatever status the job ends with from here on is the pause's doing. */
  expectPause(): void {
    this.cause ??= "pause";
  }

  kill(cause: "timeout" | "cancel"): void {
    this.cause ??= cause;
    this.killing ??= this.launched.then(() => this.killTree()).catch(() => {});
  }

  private async killTree(): Promise<void> {
    const container = Container.open(this.launch.init);
    if (!container) return;
    await poll(() => {
      const tree = container.members().filter(({ pid }) => container.tagOf(pid) === this.launch.tag);
      for (const { pid } of tree) container.signal(pid, "SIGKILL");
      return tree.length === 0;
    }, killPatienceMs).finally(() => container.close());
  }

  private guestRuns(): boolean {
    const container = Container.open(this.launch.init);
    const runs = container?.isRunning() ?? false;
    container?.close();
    return runs;
  }

  private async run(): Promise<Outcome> {
    const began = performance.now();
    const timer = setTimeout(() => this.kill("timeout"), this.launch.timeoutMs);
    let status: number;
    let failure: string | undefined;
    try {
      status = await (await this.launched).exited;
    } catch (error) {
      failure = (error as Error).message;
      // As a shell does: 127 for a program that is not there, 126 for one that cannot be run.
      status = (/not found|no such file/i.test(failure) ? 127 : 126) << 8;
    }
    clearTimeout(timer);
    await this.killing;
    for (const pipe of this.pipes) pipe.finish();

    const signal = signalName(status & 0x7f);
    if (signal === "SIGKILL" && !this.guestRuns()) this.cause ??= "crash";
    // A kill that came too late changed nothing. But a program may answer a pause's SIGTERM with exit 0, and that is
    // no success.
    const cause = this.cause === "pause" || signal ? this.cause : undefined;
    // The runtime has mostly given its reason on fd 2 already, but not always with the program's name.
    const cannotRun = `cannot run ${JSON.stringify(this.launch.process.args[0])}${this.log.isEmpty ? `: ${failure}` : ""}`;
    const notice = cause ? notices[cause](this.launch) : failure && cannotRun;
    if (notice) this.log.append(2, Buffer.from(`coppice: ${notice}\n`));
    return this.log.finish({
      exit_code: signal || cause ? null : (status >> 8) & 0xff,
      signal: signal ?? (cause ? "SIGTERM" : null),
      duration_ms: Math.round(performance.now() - began),
      timed_out: cause === "timeout",
      ...(cause && { ended_by: cause }),
    });
  }
}

/** Old clients read no `ended_by`, so the cause goes to fd 2 as well. */
const notices: Record<Cause, (launch: Launch) => string> = {
  timeout: ({ timeoutMs }) => `the command was killed, with all that it started, at its timeout of ${timeoutMs} ms`,
  cancel: () => "the command was cancelled, and killed with all that it started",
  crash: () =>
    "the workspace's PID 1 died, and every process with it; its files are kept, and it starts again at its next use",
  pause: () => "the command was ended by a pause of its workspace; its files are kept",
};

function signalName(number: number): string | undefined {
  if (number === 0) return undefined;
  return Object.entries(constants.signals).find(([, value]) => value === number)?.[0] ?? `SIG${number}`;
}
