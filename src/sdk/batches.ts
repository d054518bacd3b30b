import type { Batch, BatchRequest } from "../contract/batches.js";
import { Refusal } from "../contract/errors.js";
import { OutcomeUnknown } from "./errors.js";
import { Interrupted, type Transport } from "./transport.js";
import { type StartOptions, Workspace } from "./workspace.js";

export interface BatchOptions extends Pick<StartOptions, "cwd" | "env" | "user" | "timeoutMs"> {
  concurrency?: number | undefined;
  /** Each command gets all of it. It travels in the request, which holds 1 MiB. */
  stdin?: string | Uint8Array | undefined;
}

export interface BatchWait {
  /** Give the batch as it stands after this long. Default: when it is done. */
  waitMs?: number | undefined;
  onProgress?: ((batch: Batch) => void) | undefined;
  /** Aborting kills the commands that run, and withdraws those that wait. */
  signal?: AbortSignal | undefined;
}

/** The server was lost while it may have been running a batch. */
export class BatchUnknown extends OutcomeUnknown {
  constructor(
    /** Absent when the connection broke before the server named it. */
    readonly batchId: string | undefined,
    /** As it was last seen. */
    readonly batch: Batch | undefined,
    cause: unknown,
  ) {
    const what = batchId ? `during batch ${batchId}` : "before it answered";
    super(undefined, `the server was lost ${what}`, { cause });
  }
}

const pollMs = 1000;

/** Commands across many workspaces, a few at a time. The server runs them, whatever becomes of this client. */
export class Batches {
  constructor(private readonly transport: Transport) {}

  /** `workspaces` are names or patterns such as `app-*`. Each command has its workspace's name in COPPICE_WORKSPACE. */
  async run(commands: BatchRequest["commands"], options: BatchOptions & BatchWait = {}): Promise<Batch> {
    const { cwd, env, user, concurrency, timeoutMs: timeout_ms } = options;
    const stdin_b64 = options.stdin && Buffer.from(options.stdin).toString("base64");
    const request = { commands, cwd, env, user, concurrency, timeout_ms, stdin_b64 };
    const response = await this.transport.send("/batches", request).catch((error) => {
      throw error instanceof Interrupted ? new BatchUnknown(undefined, undefined, error) : error;
    });
    const batch = (await response.json().catch((error) => {
      throw new BatchUnknown(undefined, undefined, error);
    })) as Batch;
    options.onProgress?.(batch);
    return this.follow(batch.batch_id, options, batch);
  }

  wait(id: string, options: BatchWait = {}): Promise<Batch> {
    return this.follow(id, options);
  }

  private async follow(id: string, options: BatchWait, seen?: Batch): Promise<Batch> {
    const { waitMs = Number.POSITIVE_INFINITY, onProgress, signal } = options;
    const lost = (error: unknown): never => {
      throw error instanceof Refusal && error.status < 500 ? error : new BatchUnknown(id, seen, error);
    };
    const deadline = Date.now() + waitMs;
    for (;;) {
      const left = signal?.aborted ? 0 : Math.max(0, Math.min(pollMs, deadline - Date.now()));
      const batch = await this.transport.json<Batch>(`/batches/${encodeURIComponent(id)}?wait_ms=${left}`).catch(lost);
      seen = batch;
      onProgress?.(batch);
      if (signal?.aborted) return this.cancel(batch).catch(lost);
      if (batch.done || Date.now() >= deadline) return batch;
    }
  }

  private async cancel({ batch_id, results }: Batch): Promise<Batch> {
    // Last first, or each cancelled command would give its turn to another.
    for (const { workspace, exec_id, outcome } of results.toReversed()) {
      if (!outcome) await new Workspace(this.transport, workspace.id).job(exec_id).cancel();
    }
    return this.wait(batch_id);
  }
}
