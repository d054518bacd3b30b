import { Refusal } from "../contract/errors.js";
import { headers } from "../contract/headers.js";
import type { JobSummary, LogPage, LogQuery, Outcome } from "../contract/jobs.js";
import { limits } from "../contract/limits.js";
import { ConnectionError, OutcomeUnknown } from "./errors.js";
import { execEvents } from "./exec-events.js";
import { type Bytes, queryOf, type Reply, type Transport } from "./transport.js";

export interface FollowOptions {
  /** Gets each piece of output. While its promise is pending no more is read, which in time slows the command. */
  onOutput?: (fd: 1 | 2, data: Uint8Array) => unknown;
  /** Called when a paused workspace wakes for the command. */
  onWaiting?: (reason: string) => void;
  /** Aborting kills the command, and the outcome then says so. */
  signal?: AbortSignal | undefined;
}

/** A command in a workspace. It runs on whether or not anyone follows it. */
export class Job {
  /** The snapshot that was taken before it, if it was started with `snapshot`. */
  readonly snapshotId: string | undefined;
  /** Its idempotency key had started it already. */
  readonly isReplay: boolean;
  private readonly ended = new AbortController();

  constructor(
    private readonly transport: Transport,
    private readonly workspacePath: string,
    readonly id: string,
    /** The stream that started the job, until someone reads it. */
    private stream?: Reply,
  ) {
    this.snapshotId = stream?.headers.get(headers.snapshotId) ?? undefined;
    this.isReplay = Boolean(stream?.headers.get(headers.replayed));
  }

  private get path() {
    return `${this.workspacePath}/jobs/${encodeURIComponent(this.id)}`;
  }

  /** A server that is away is not to be taken for a command that has failed. */
  private readonly unanswered = (error: unknown): never => {
    const caution = `Job ${this.id} may be running still: ask about it again, and do not run the command again.`;
    if (error instanceof ConnectionError) error.message += ` ${caution}`;
    if (!(error instanceof Refusal) || error.status !== 503) throw error;
    throw new Refusal(503, { ...error.body, exec_id: this.id, remedy: `${error.body.remedy} ${caution}` });
  };

  private async summary(suffix: string, body?: object): Promise<JobSummary> {
    return (await this.transport.json<{ job: JobSummary }>(this.path + suffix, body).catch(this.unanswered)).job;
  }

  status(): Promise<JobSummary> {
    return this.summary("");
  }

  /** The job once it has ended, or as it is after `waitMs`. */
  async wait(waitMs = Number.POSITIVE_INFINITY): Promise<JobSummary> {
    for (const deadline = Date.now() + waitMs; ; ) {
      const wait_ms = Math.max(0, Math.min(limits.waitMs, deadline - Date.now()));
      const job = await this.summary(queryOf({ wait_ms }));
      if (job.outcome || Date.now() >= deadline) return job;
    }
  }

  /** Lines of the output so far, by range or by search. */
  log(query: LogQuery = {}): Promise<LogPage> {
    return this.transport.json(`${this.path}/log${queryOf(query)}`);
  }

  /** Sends the input that `start` announced, until it or the job ends. Its failure shows in the job's outcome. */
  feed(input: Bytes): void {
    this.transport
      .upload(`${this.path}/stdin`, input, this.ended.signal)
      .then(
        (answer) => answer.json(),
        (error) => {
          // The server may have had no byte of a source that failed, and would wait for it.
          const isOfSource = !(error instanceof ConnectionError || error instanceof Refusal);
          return isOfSource && !this.ended.signal.aborted ? this.cancel() : undefined;
        },
      )
      .catch(() => {});
  }

  /** Kills the command and all that it started. Harmless once the job has ended. */
  cancel(): Promise<JobSummary> {
    return this.summary("/cancel", {});
  }

  /**
   * Delivers the output from its start, and resolves to the outcome.
   * @throws OutcomeUnknown when the stream ends early. Following again is safe, and gives the real outcome.
   */
  async follow(options: FollowOptions = {}): Promise<Outcome> {
    return (await this.watch(undefined, options).finally(() => this.ended.abort())) as Outcome;
  }

  /** The same, but resolves to nothing once `until` aborts. The job then runs on. */
  async watch(until: AbortSignal | undefined, options: FollowOptions = {}): Promise<Outcome | undefined> {
    const { signal } = options;
    // If the cancel is lost, so is the stream, and that is reported.
    const cancel = () => void this.cancel().catch(() => {});
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
    try {
      return await this.read(options, until);
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  private async read({ onOutput, onWaiting }: FollowOptions, until?: AbortSignal): Promise<Outcome | undefined> {
    const started = this.stream;
    this.stream = undefined;
    const stream = started ?? (await this.transport.send(`${this.path}/stream`).catch(this.unanswered));
    for await (const event of execEvents(stream, this.id, until)) {
      if (event.ev === "exec.out") await onOutput?.(event.fd, decodeBase64(event.data_b64));
      else if (event.ev === "exec.waiting") onWaiting?.(event.reason);
      else if (event.ev === "exec.end") {
        const { ev: _ev, exec_id: _id, ...outcome } = event;
        if (outcome.refusal) throw new Refusal(503, outcome.refusal);
        if (outcome.lost_node) throw lostWithNode(this.id, outcome.lost_node);
        if (outcome.ended_by === "lost") throw new OutcomeUnknown(undefined, "the server lost track of the command");
        return outcome;
      }
    }
    if (until?.aborted) return undefined;
    throw new OutcomeUnknown(this.id, "the stream ended before the command's result");
  }
}

function lostWithNode(job: string, node: string): OutcomeUnknown {
  const message =
    `UNKNOWN: the node ${node} was lost while job ${job} ran there. It runs no more, and may or may not have finished. ` +
    "The workspace goes back to its last durable snapshot: look at its files, and at whatever the command changes " +
    "elsewhere, before running it again.";
  return Object.assign(new OutcomeUnknown(undefined, ""), { message });
}

function decodeBase64(text: string): Uint8Array {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}
