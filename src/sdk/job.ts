import { Refusal } from "../contract/errors.js";
import { headers } from "../contract/headers.js";
import type { ExecEvent, JobSummary, Outcome } from "../contract/jobs.js";
import { clientMarginMs, defaults } from "../contract/limits.js";
import { OutcomeUnknown } from "./errors.js";
import type { Transport } from "./transport.js";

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
  constructor(
    private readonly transport: Transport,
    private readonly workspacePath: string,
    readonly id: string,
    /** The stream that started the job, until someone reads it. */
    private stream?: Response,
  ) {}

  private get path() {
    return `${this.workspacePath}/jobs/${encodeURIComponent(this.id)}`;
  }

  async status(): Promise<JobSummary> {
    return (await this.transport.json<{ job: JobSummary }>(this.path)).job;
  }

  /** Kills the command and all that it started. Harmless once the job has ended. */
  async cancel(): Promise<JobSummary> {
    return (await this.transport.json<{ job: JobSummary }>(`${this.path}/cancel`, {})).job;
  }

  /**
   * Delivers the output from its start, and resolves to the outcome.
   * @throws OutcomeUnknown when the stream ends early. Following again is safe, and gives the real outcome.
   */
  async follow(options: FollowOptions = {}): Promise<Outcome> {
    const { signal } = options;
    // If the cancel is lost, so is the stream, and that is reported.
    const cancel = () => void this.cancel().catch(() => {});
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
    try {
      return await this.read(options);
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  private async read({ onOutput, onWaiting }: FollowOptions): Promise<Outcome> {
    const started = this.stream;
    this.stream = undefined;
    const stream = started ?? (await this.transport.send(`${this.path}/stream`));
    for await (const event of events(stream, this.id)) {
      if (event.ev === "exec.out") await onOutput?.(event.fd, decodeBase64(event.data_b64));
      else if (event.ev === "exec.waiting") onWaiting?.(event.reason);
      else if (event.ev === "exec.end") {
        const { ev: _ev, exec_id: _id, ...outcome } = event;
        if (outcome.refusal) throw new Refusal(503, outcome.refusal);
        if (outcome.ended_by === "lost") throw new OutcomeUnknown(undefined, "the server lost track of the command");
        return outcome;
      }
    }
    throw new OutcomeUnknown(this.id, "the stream ended before the command's result");
  }
}

/** How long a client waits on a stream, from the two numbers that the server sent with it. */
export function patienceMs(stream: Response): number {
  const timeout = Number(stream.headers.get(headers.timeoutMs) ?? defaults.execTimeoutMs);
  return timeout + Number(stream.headers.get(headers.graceMs) ?? defaults.execGraceMs) + clientMarginMs;
}

async function* events(stream: Response, id: string): AsyncGenerator<ExecEvent> {
  const reader = (stream.body as ReadableStream<Uint8Array>).getReader();
  const decoder = new TextDecoder();
  const patience = patienceMs(stream);
  let waited = 0;
  let late = false;
  let rest = "";
  try {
    for (;;) {
      // Only time spent waiting for the server counts: a slow consumer must not use up the deadline.
      const since = performance.now();
      const timer = setTimeout(() => {
        late = true;
        reader.cancel().catch(() => {});
      }, patience - waited);
      const { done, value } = await reader.read().finally(() => clearTimeout(timer));
      waited += performance.now() - since;
      if (done) break;
      const lines = (rest + decoder.decode(value, { stream: true })).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) if (line.trim()) yield JSON.parse(line) as ExecEvent;
    }
  } catch (cause) {
    throw new OutcomeUnknown(id, "the connection broke before the command's result", { cause });
  } finally {
    // Reading to the end, where it is near, keeps the connection for the next request.
    const timer = setTimeout(() => reader.cancel().catch(() => {}), 100);
    await reader
      .read()
      .then(({ done }) => (done ? undefined : reader.cancel()))
      .catch(() => {});
    clearTimeout(timer);
  }
  if (late) throw new OutcomeUnknown(id, `the server gave no result within ${Math.round(patience / 1000)} s`);
}

function decodeBase64(text: string): Uint8Array {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}
