import { setTimeout as sleep } from "node:timers/promises";
import { SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import type { ExternalTool } from "../../contract/external.js";
import type { Connection } from "./connection.js";
import { statusOf, Trouble } from "./explain.js";
import type { Patience } from "./limits.js";

/** The least time between two looks, however often a server gives cause. */
const restMs = 200;

export const isTimeout = (error: unknown) => error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;

/** Lists a connection's tools again, at intervals and at any doubt, and ends it when that fails. */
export class Watch {
  private calls = 0;
  /** Whether the last call to end was one that timed out. */
  private stalled = false;
  private doubted = false;
  private wake = () => {};

  constructor(
    private readonly connection: Connection,
    private readonly patience: Patience,
  ) {
    connection.onDoubt = () => this.doubt();
    connection.ended.addEventListener("abort", () => this.doubt());
  }

  /** Resolves when the connection has ended. */
  async run(show: (tools: ExternalTool[]) => Promise<void>): Promise<void> {
    const { connection, patience } = this;
    while (!connection.ended.aborted) {
      const timer = setTimeout(() => this.doubt(), patience.checkMs);
      if (!this.doubted) await new Promise<void>((resolve) => (this.wake = resolve));
      clearTimeout(timer);
      this.doubted = false;
      try {
        await show(await connection.listTools(patience.answerMs));
      } catch (error) {
        // A server with one thread answers nothing while it works on a call, and a busy one may refuse.
        const mayBeBusy = isTimeout(error) || statusOf(error) === 429 || statusOf(error) === 503;
        const silent = new Trouble(`it did not list its tools within ${patience.answerMs / 1000}s`);
        if (!mayBeBusy || this.calls === 0 || this.stalled) connection.end(isTimeout(error) ? silent : error);
      }
      await sleep(restMs);
    }
  }

  async during<Result>(call: Promise<Result>, signal: AbortSignal | undefined): Promise<Result> {
    this.calls++;
    try {
      const result = await call;
      this.stalled = false;
      return result;
    } catch (error) {
      // The SDK reports a cancellation as a timeout too.
      this.stalled = isTimeout(error) && !signal?.aborted;
      if (this.stalled) this.doubt();
      throw error;
    } finally {
      this.calls--;
    }
  }

  private doubt(): void {
    this.doubted = true;
    this.wake();
  }
}
