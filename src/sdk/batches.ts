import type { Batch, BatchRequest } from "../contract/batches.js";
import type { Transport } from "./transport.js";
import { type StartOptions, Workspace } from "./workspace.js";

export interface BatchOptions extends Pick<StartOptions, "cwd" | "env" | "user" | "timeoutMs"> {
  concurrency?: number | undefined;
}

export interface BatchWait {
  /** Give the batch as it stands after this long. Default: when it is done. */
  waitMs?: number | undefined;
  onProgress?: ((batch: Batch) => void) | undefined;
  /** Aborting kills the commands that run, and withdraws those that wait. */
  signal?: AbortSignal | undefined;
}

const pollMs = 1000;

/** Commands across many workspaces, a few at a time. The server runs them, whatever becomes of this client. */
export class Batches {
  constructor(private readonly transport: Transport) {}

  /** `workspaces` are names or patterns such as `app-*`. Each command has its workspace's name in COPPICE_WORKSPACE. */
  async run(commands: BatchRequest["commands"], options: BatchOptions & BatchWait = {}): Promise<Batch> {
    const { cwd, env, user, concurrency, timeoutMs: timeout_ms } = options;
    const batch = await this.transport.json<Batch>("/batches", { commands, cwd, env, user, concurrency, timeout_ms });
    options.onProgress?.(batch);
    return this.wait(batch.batch_id, options);
  }

  async wait(id: string, { waitMs = Number.POSITIVE_INFINITY, onProgress, signal }: BatchWait = {}): Promise<Batch> {
    const deadline = Date.now() + waitMs;
    for (;;) {
      const left = signal?.aborted ? 0 : Math.max(0, Math.min(pollMs, deadline - Date.now()));
      const batch = await this.transport.json<Batch>(`/batches/${encodeURIComponent(id)}?wait_ms=${left}`);
      onProgress?.(batch);
      if (signal?.aborted) return this.cancel(batch);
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
