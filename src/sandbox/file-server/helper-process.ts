import type { ChildProcess } from "node:child_process";
import type { Duplex, Readable, Writable } from "node:stream";
import { type Refusal, refusal } from "../../contract/errors.js";
import type { FileInput } from "../machine.js";
import { sendInBatches } from "./input.js";
import { type Answer, fds, receive, resultOf, send, signals } from "./protocol.js";

/** How long an operation has to tidy up once its caller is cut off. */
const graceMs = 2000;
/** How long a call may go on with neither an answer nor any input taken. */
const quietMs = 10 * 60_000;
const stderrKept = 2048;

type Streams = [Writable, Readable, Readable, Duplex];

/** The server's end of one helper, which serves one call at a time. */
export class HelperProcess {
  /** Resolves once the process has gone. */
  readonly ended: Promise<void>;
  private readonly requests: Writable;
  private readonly answers: AsyncGenerator<Answer, void>;
  private readonly holds: Duplex;
  private stderr = "";
  /** Why it was told to end, or has died. */
  private cause: Error | undefined;
  private isServing = false;
  private isHeld = false;

  /** `noRoom` says whether the guest's limits explain a death. */
  constructor(
    private readonly child: ChildProcess,
    private readonly patienceMs: number,
    private readonly noRoom: () => Refusal | undefined,
  ) {
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => (this.stderr += error.message));
      child.on("close", (code, signal) => {
        this.cause ??= this.causeOfDeath(code, signal);
        resolve();
      });
    });
    if (!child.stdio) throw unavailable("The file server cannot start: the server has too many open files.");
    const streams = child.stdio.slice(0, fds.hold + 1) as Streams;
    const [requests, answers, stderr, holds] = streams;
    for (const stream of streams) stream.on("error", () => {});
    stderr.on("data", (data) => (this.stderr = (this.stderr + data).slice(0, stderrKept)));
    [this.requests, this.answers, this.holds] = [requests, receive(answers), holds.resume()];
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  get isUsable(): boolean {
    return !this.cause && this.child.exitCode === null && this.child.signalCode === null;
  }

  async confined(): Promise<void> {
    const late = setTimeout(() => this.end(unavailable("The file server did not start in time.")), this.patienceMs);
    await this.next().finally(() => clearTimeout(late));
  }

  /** Settles only once the operation has returned, or the process has gone. */
  async call(name: string, args: unknown, input: FileInput | undefined, signal: AbortSignal) {
    if (this.cause) throw this.cause;
    void send(this.requests, { name, args });
    this.isServing = true;
    let isOpen = true;
    let cutBy: Error | undefined;
    let grace: NodeJS.Timeout | undefined;
    const endInput = (end: "whole" | "cut") => {
      if (isOpen) void send(this.requests, { end });
      isOpen = false;
    };
    let isOver = false;
    const cut = (error: Error) => {
      if (isOver || cutBy) return;
      cutBy = error;
      endInput("cut");
      grace = setTimeout(() => this.end(error), graceMs);
    };
    const cancel = () => cut(signal.reason);
    signal.addEventListener("abort", cancel);
    const quiet = setInterval(() => {
      if (!this.isHeld) cut(unavailable(`The file server got no further for ${quietMs / 60_000} minutes.`));
    }, quietMs);

    if (!input) endInput("whole");
    else {
      sendInBatches(input, async (chunks) => {
        if (isOpen) await send(this.requests, { chunks });
        if (isOpen) quiet.refresh();
        return isOpen;
      }).then(() => endInput("whole"), cut);
    }
    try {
      const answer = await this.next();
      // An operation that got through is not said to have failed. One that did not was probably failed by the cut.
      if ("failure" in answer && (cutBy ?? this.cause)) throw cutBy ?? this.cause;
      return resultOf(answer);
    } finally {
      [isOver, isOpen, this.isServing] = [true, false, false];
      signal.removeEventListener("abort", cancel);
      clearTimeout(grace);
      clearInterval(quiet);
    }
  }

  /** Resolves once the helper writes nothing: it is between two turns until `release`, has no call, or has gone. */
  async hold(): Promise<void> {
    if (!this.isServing) return;
    this.isHeld = true;
    const held = new Promise((resolve) => this.holds.once("data", resolve));
    this.child.kill(signals.hold);
    await this.orKill(Promise.race([held, this.ended]));
  }

  release(): void {
    if (this.isHeld) this.holds.write("r");
    this.isHeld = false;
  }

  /** Has it end after its present turn. Its call fails with `cause`. */
  end(cause: Error): void {
    this.stop(cause).catch(() => {});
  }

  /** The same, and resolves once it has gone. */
  stop(cause: Error): Promise<void> {
    this.cause ??= cause;
    this.child.kill(signals.end);
    return this.orKill(this.ended);
  }

  private async orKill(wanted: Promise<unknown>): Promise<void> {
    if (await within(wanted, this.patienceMs)) return;
    this.cause ??= stalled();
    this.child.kill("SIGKILL");
    if (await within(this.ended, this.patienceMs)) return;
    // It is in a system call that no signal interrupts, on a disk that does not answer.
    for (const stream of this.child.stdio) stream?.destroy();
    throw new Error("the file server does not end");
  }

  private async next(): Promise<Answer> {
    const { value } = await this.answers.next().catch(() => ({ value: undefined }));
    if (value) return value;
    // Its channel has closed, so it is dying or of no more use.
    this.child.kill("SIGKILL");
    await within(this.ended, this.patienceMs);
    throw this.cause ?? stalled();
  }

  private causeOfDeath(code: number | null, signal: string | null): Refusal {
    if (signal === "SIGALRM") return stalled();
    const how = `${signal ?? `status ${code}`}${this.stderr && `: ${this.stderr.trim()}`}`;
    return this.noRoom() ?? unavailable(`The workspace's file server ended (${how}).`);
  }
}

const unavailable = (detail: string) => refusal("workspace_unavailable", { detail });

const stalled = () =>
  refusal("workspace_unavailable", {
    detail: "The workspace's file server was ended, because a file kept it waiting for too long.",
    remedy: "Check that no program in the workspace locks the file or has put a FIFO in its place, then try again.",
  });

async function within(wanted: Promise<unknown>, ms: number): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => (timer = setTimeout(resolve, ms, false)));
  return Promise.race([wanted.then(() => true), late]).finally(() => clearTimeout(timer));
}
