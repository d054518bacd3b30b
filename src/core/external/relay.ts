import { setTimeout as sleep } from "node:timers/promises";
import { type Progress, ProtocolError } from "@modelcontextprotocol/client";
import { textStart } from "../../contract/cut.js";
import type { ExternalCallOptions, ExternalResult, ExternalTool } from "../../contract/external.js";
import { cancelledCall, failedCall, unknownCall } from "../../contract/external-results.js";
import type { Log } from "../log.js";
import type { Config } from "./config.js";
import { Connection } from "./connection.js";
import { statusOf, Trouble } from "./explain.js";
import type { Patience } from "./limits.js";
import { type Listing, listingOf } from "./listing.js";
import { prefixFor } from "./names.js";
import { isTimeout, Watch } from "./watch.js";

const longestMessage = 2000;

/** Keeps one connection to a saved server standing, and passes calls on over it. */
export class Relay {
  /** Present while the server is up. */
  listing: Listing | undefined;
  /** Why it last went down. */
  trouble: string | undefined;
  private connection!: Connection;
  private watch!: Watch;
  private attempt: Promise<void>;
  private startedAtMs = 0;
  private failures = 0;
  private retry: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(
    private readonly config: Config,
    private readonly parts: { env: NodeJS.ProcessEnv; log: Log; patience: Patience },
  ) {
    this.attempt = this.connect();
  }

  /** Waits, briefly, for the attempt to connect that is under way. */
  async settled(): Promise<void> {
    await Promise.race([this.attempt, sleep(this.parts.patience.answerMs, undefined, { ref: false })]);
  }

  async call(
    name: string,
    args: object,
    options: ExternalCallOptions,
    again = true,
  ): Promise<ExternalResult | undefined> {
    if (!this.listing && !this.trouble) await this.settled();
    const { listing, connection, watch, config } = this;
    if (!listing) {
      return failedCall(
        `${config.name} is down, so the call was not made. Coppice keeps trying to reach it. An administrator sees why in \`coppice servers list\`.`,
      );
    }
    const tool = listing.tools.get(name);
    if (!tool) return undefined;
    const { signal, onProgress } = options;
    const onprogress =
      onProgress &&
      (({ progress, total, message }: Progress) =>
        onProgress({
          progress,
          ...(total !== undefined && { total }),
          ...(message !== undefined && { message: textStart(message, longestMessage) }),
        }));
    try {
      const call = connection.callTool(tool.original, args, { signal, onprogress, timeout: config.timeout_ms });
      return await watch.during(call, signal);
    } catch (error) {
      if (signal?.aborted) return cancelledCall();
      if (isTimeout(error)) {
        return failedCall(
          `${name} timed out after ${config.timeout_ms / 1000}s, and was cancelled. It may have acted.`,
        );
      }
      const status = statusOf(error) ?? 500;
      if (status === 404 && again) {
        // The server has forgotten the session, and did not take the call.
        await this.reconnect(connection, error);
        return this.call(name, args, options, false);
      }
      const reason = `${config.name}: ${connection.explain(error)}`;
      return error instanceof ProtocolError || status < 500 ? failedCall(reason) : unknownCall(reason);
    }
  }

  /** @param reason What the calls in flight are told. */
  close(reason?: string): Promise<void> {
    this.closed = true;
    clearTimeout(this.retry);
    this.connection.end(reason && new Trouble(reason));
    return this.connection.gone;
  }

  private async connect(): Promise<void> {
    const { env, patience } = this.parts;
    const connection = new Connection(this.config, env);
    this.connection = connection;
    this.startedAtMs = Date.now();
    connection.ended.addEventListener("abort", () => this.lost(connection.ended.reason));
    let known = "";
    const show = async (tools: ExternalTool[]) => {
      const text = JSON.stringify(tools);
      if (text === known) return;
      known = text;
      const listing = await listingOf(prefixFor(this.config.name), tools, this.config.tool_filter);
      if (!connection.ended.aborted) this.listing = listing;
    };
    const watch = new Watch(connection, patience);
    this.watch = watch;
    try {
      await show(await connection.open(patience.startMs));
      void watch.run(show);
    } catch (error) {
      connection.end(error);
    }
  }

  private lost({ full }: Trouble): void {
    const isNews = this.listing || !this.trouble;
    // A server that ends soon after each start has not recovered.
    if (this.listing && Date.now() - this.startedAtMs > this.parts.patience.checkMs) this.failures = 0;
    this.listing = undefined;
    this.trouble = full;
    if (this.closed) return;
    if (isNews) this.parts.log.error({ server: this.config.name, reason: full }, "external server is down");
    const { connection } = this;
    this.retry = setTimeout(() => this.reconnect(connection), this.parts.patience.retryMs(this.failures++));
  }

  private async reconnect(old: Connection, reason?: unknown): Promise<void> {
    old.end(reason);
    await old.gone;
    if (this.connection === old && !this.closed) {
      clearTimeout(this.retry);
      this.attempt = this.connect();
    }
    await this.settled();
  }
}
