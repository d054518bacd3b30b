import { closeSync, constants as files, openSync, rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { describeRefusal, type RefusalBody } from "../../contract/errors.js";
import type { EndCause, Outcome } from "../../contract/jobs.js";
import { describeExceeded, noRoomRemedy } from "../../contract/plan-terms.js";
import { Container } from "../linux/container.js";
import { Scrubber } from "../scrubber.js";
import { watchGauges } from "./gauges.js";
import { JobLog } from "./job-log.js";
import { killTree } from "./kill-tree.js";
import { OutputPipe } from "./output-pipe.js";
import type { Launch } from "./protocol.js";
import type { Detached, Runtime } from "./runtime.js";
import { emptyInput } from "./spawn.js";

type Cause = Exclude<EndCause, "lost">;

/** One command, from its launch to its recorded outcome. It ends when its main process does. */
export class Job {
  readonly ended: Promise<Outcome>;
  private readonly log: JobLog;
  private readonly pipes: OutputPipe[];
  private readonly launched: Promise<Detached>;
  private readonly exceeded: () => Outcome["exceeded"];
  private pauseReason: RefusalBody | undefined;
  private scrubbers: Record<1 | 2, Scrubber> | undefined;
  private cause: Cause | undefined;
  /** It was sent SIGTERM, which a program may answer with exit 0. That is no success. */
  private warned = false;
  private killing: Promise<void> | undefined;
  /** A writing end of the job's input. While it is open, the job cannot see that input end. */
  private heldInput: number | undefined;
  private isInputFlowing = false;

  constructor(
    readonly launch: Launch,
    runtime: Runtime,
    onOutput: () => void,
  ) {
    const stdin = launch.stdin ? openSync(launch.stdin, files.O_RDONLY) : emptyInput();
    const stdout = launch.stdout ? [openSync(launch.stdout, files.O_WRONLY)] : [];
    this.log = new JobLog(launch.logDir, launch.logBytes);
    this.mask(launch.masks ?? []);
    this.exceeded = watchGauges(launch.gauges);
    const spec = join(runtime.dir, `${launch.job}.json`);
    writeFileSync(spec, JSON.stringify(launch.process));
    this.pipes = ([1, 2] as const).slice(stdout.length).map(
      (fd) =>
        new OutputPipe((data) => {
          this.log.append(fd, this.scrubbers?.[fd].push(data) ?? data);
          if (!this.log.trim()) for (const pipe of this.pipes) pipe.setFlowing(false);
          onOutput();
        }),
    );
    if (launch.stdin && launch.holdsInput) this.heldInput = openSync(launch.stdin, files.O_WRONLY);
    const stdio = [stdin, ...stdout, ...this.pipes.map((pipe) => pipe.writeFd)];
    this.launched = runtime
      .detach(launch.job, launch.runtime, ["exec", `--process=${spec}`, launch.guest], stdio)
      .finally(() => rmSync(spec));
    this.ended = this.run().finally(() => this.setInput("complete"));
  }

  mask(masks: [string, string][]): void {
    if (masks.length === 0) return;
    this.scrubbers ??= { 1: new Scrubber([]), 2: new Scrubber([]) };
    for (const scrubber of Object.values(this.scrubbers)) scrubber.add(masks);
  }

  hold(segment: number | null): void {
    this.log.held = segment;
    if (this.log.trim()) for (const pipe of this.pipes) pipe.setFlowing(true);
  }

  setInput(state: "begun" | "complete"): void {
    this.isInputFlowing = state === "begun";
    if (this.isInputFlowing || this.heldInput === undefined) return;
    closeSync(this.heldInput);
    this.heldInput = undefined;
  }

  /** A job that was sent nothing may want nothing, so it runs on. Its input never ends. */
  loseServer(): void {
    this.hold(null);
    if (this.isInputFlowing) this.kill("input_cut");
  }

  /** Whatever status the job ends with from here on is the pause's doing. */
  expectPause(reason?: RefusalBody): void {
    this.pauseReason ??= reason;
    this.cause ??= "pause";
    this.warned = true;
  }

  kill(cause: "timeout" | "cancel" | "input_cut", graceMs = 0): void {
    this.cause ??= cause;
    if (graceMs > 0) this.warned = true;
    this.endTree(graceMs);
  }

  private endTree(graceMs: number): void {
    this.killing ??= this.launched.then(() => killTree(this.launch, graceMs)).catch(() => {});
  }

  private guestRuns(): boolean {
    const container = Container.open(this.launch.init);
    const runs = container?.isRunning() ?? false;
    container?.close();
    return runs;
  }

  private async run(): Promise<Outcome> {
    const began = performance.now();
    const { timeoutMs, killsTree } = this.launch;
    const timer = timeoutMs > 0 ? setTimeout(() => this.kill("timeout"), timeoutMs) : undefined;
    let status: number;
    let failure: string | undefined;
    try {
      status = await (await this.launched).exited;
    } catch (error) {
      failure = (error as Error).message;
      // As a shell does: 127 for a program that is not there, 126 for one that cannot be run. With no room to fork,
      // crun says that the directory is not there.
      status = (/not found|no such file/i.test(failure) && !this.exceeded() ? 127 : 126) << 8;
    }
    clearTimeout(timer);
    // A pause gives the rest of the tree its own time.
    if (killsTree && this.cause !== "pause") this.endTree(0);
    await this.killing;
    for (const pipe of this.pipes) pipe.finish();
    for (const fd of [1, 2] as const) if (this.scrubbers) this.log.append(fd, this.scrubbers[fd].end());

    const signal = signalName(status & 0x7f);
    const exceeded = this.exceeded();
    if (signal === "SIGKILL" && exceeded?.memory_bytes) this.cause ??= "memory";
    if (signal === "SIGKILL" && !this.guestRuns()) this.cause ??= "crash";
    // A kill that came too late changed nothing.
    const cause = this.warned || signal ? this.cause : undefined;
    // The runtime has mostly given its reason on fd 2 already, but not always with the program's name.
    const cannotRun = `cannot run ${JSON.stringify(this.launch.process.args[0])}${this.log.isEmpty ? `: ${failure}` : ""}`;
    const notice = cause ? notices[cause](this.launch) : failure && cannotRun;
    const pause_reason = cause === "pause" ? this.pauseReason : undefined;
    // The limit is the guest's, so a job that did well may have had no part in it.
    const limits = status === 0 ? [] : describeExceeded(exceeded);
    const remedy = failure && exceeded && noRoomRemedy;
    const starved = cause === "timeout" && this.heldInput !== undefined && "the end of its input never came";
    for (const text of [notice, starved, pause_reason && describeRefusal(pause_reason), ...limits, remedy])
      if (text) this.log.append(2, Buffer.from(`coppice: ${text}\n`));
    return this.log.finish({
      exit_code: signal || cause ? null : (status >> 8) & 0xff,
      signal: signal ?? (cause ? "SIGTERM" : null),
      duration_ms: Math.round(performance.now() - began),
      timed_out: cause === "timeout",
      ...(cause && { ended_by: cause }),
      ...(pause_reason && { pause_reason }),
      ...(exceeded && { exceeded }),
    });
  }
}

/** Old clients read no `ended_by`, so the cause goes to fd 2 as well. */
const notices: Record<Cause, (launch: Launch) => string> = {
  timeout: ({ timeoutMs }) => `the command was killed, with all that it started, at its timeout of ${timeoutMs} ms`,
  cancel: () => "the command was cancelled, and killed with all that it started",
  input_cut: () =>
    "the command was killed, with all that it started, because its client or the server went before the end of its input",
  crash: () =>
    "the workspace's PID 1 died, and every process with it; its files are kept, and it starts again at its next use",
  memory: () => "the command was killed; the workspace's files are kept",
  pause: () => "the command was ended by a pause of its workspace; its files are kept",
};

function signalName(number: number): string | undefined {
  if (number === 0) return undefined;
  return Object.entries(constants.signals).find(([, value]) => value === number)?.[0] ?? `SIG${number}`;
}
