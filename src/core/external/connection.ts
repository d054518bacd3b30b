import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Client,
  ProtocolError,
  type RequestOptions,
  SERVER_INFO_META_KEY,
  SseError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { type ExternalResult, ExternalTool } from "../../contract/external.js";
import { version } from "../../contract/version.js";
import { startChild } from "./child.js";
import type { Config } from "./config.js";
import { explain, statusOf, Trouble } from "./explain.js";
import { httpTransport } from "./http-transport.js";
import { bounds } from "./limits.js";
import { type Mask, maskFor } from "./masking.js";
import { StdioTransport } from "./stdio-transport.js";

const Page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });
const Untouched = z.custom<ExternalResult>();
/** How long a server gets to hear that its HTTP session is over. */
const farewellMs = 500;

/** One connection to an external server, from its handshake until it is lost or closed. */
export class Connection {
  /** Called when its tools may have changed, or it may be gone. */
  onDoubt = () => {};
  private readonly ending = new AbortController();
  /** Aborts with a Trouble. */
  readonly ended = this.ending.signal;
  /** Resolves once it has ended, and nothing of it is left. */
  readonly gone = once(this.ended, "abort").then(() => this.release());
  private readonly mask: Mask;
  private client!: Client;
  private transport: Transport | undefined;

  constructor(
    private readonly config: Config,
    private readonly serverEnv: NodeJS.ProcessEnv,
  ) {
    this.mask = maskFor(config);
  }

  /** Shakes hands, and resolves to the server's tools. @throws a Trouble, and has then ended. */
  async open(timeout: number): Promise<ExternalTool[]> {
    const timer = setTimeout(() => this.end(new Trouble(`timed out after ${timeout / 1000}s`)), timeout);
    // The SDK's own limit must come after ours.
    const opening = this.negotiate(2 * timeout).then(() => this.listTools(2 * timeout));
    const tools = await Promise.race([opening.catch((error) => this.end(error)), once(this.ended, "abort")]);
    clearTimeout(timer);
    this.ended.throwIfAborted();
    return tools as ExternalTool[];
  }

  /** The first reason stands. */
  end(reason: unknown = new Trouble("Coppice closed the connection")): void {
    const printed = this.transport instanceof StdioTransport ? this.transport.printed : {};
    if (!this.ended.aborted) this.ending.abort(explain(reason, this.mask, printed));
  }

  async listTools(timeout: number): Promise<ExternalTool[]> {
    const tools: unknown[] = [];
    let length = 0;
    let cursor: string | null | undefined;
    for (let pages = 1; pages === 1 || cursor; pages++) {
      const request = { method: "tools/list", params: cursor ? { cursor } : {} };
      const page = await this.client.request(request, Page, { timeout }).catch((error) => {
        // A server of prompts or resources alone.
        if (error instanceof ProtocolError && !this.client.getServerCapabilities()?.tools) return Page.parse({ tools });
        throw error;
      });
      length += JSON.stringify(page).length;
      if (Math.max(pages, tools.length + page.tools.length) > bounds.tools || length > bounds.listingLength) {
        throw new Trouble(`its tool list is over ${bounds.tools} tools or pages, or ${bounds.listingLength} bytes`);
      }
      tools.push(...page.tools);
      cursor = page.nextCursor;
    }
    return tools.flatMap((tool) => ExternalTool.safeParse(tool).data ?? []);
  }

  async callTool({ name, inputSchema }: ExternalTool, args: object, options: RequestOptions): Promise<ExternalResult> {
    const params = { name, arguments: args as Record<string, unknown> };
    if (this.client.getProtocolEra() !== "modern") {
      return this.client.request({ method: "tools/call", params }, Untouched, options);
    }
    // Newer revisions want some arguments repeated in headers, which only this method does.
    const result = await this.client.callTool(params, { ...options, toolDefinition: { name, inputSchema } as Tool });
    delete result._meta?.[SERVER_INFO_META_KEY];
    return result;
  }

  explain(error: unknown): string {
    return explain(this.ended.reason ?? error, this.mask).message;
  }

  /**
   * `initialize` comes first, since some older servers exit at any other request, or ignore it. Only a server that
   * refuses it is reached a second time, in the revision that has no such handshake.
   */
  private async negotiate(timeout: number): Promise<void> {
    try {
      await this.connect("legacy", timeout);
    } catch (refusal) {
      if (!(refusal instanceof ProtocolError) && statusOf(refusal) !== 400) throw refusal;
      await this.release();
      await this.connect({ pin: "2026-07-28" }, timeout).catch(() => Promise.reject(refusal));
    }
  }

  private async connect(mode: "legacy" | { pin: string }, timeout: number): Promise<void> {
    this.ended.throwIfAborted();
    const fail = (reason: Error) => this.transport === transport && this.end(reason);
    const transport: Transport =
      this.config.transport === "stdio"
        ? new StdioTransport(startChild(this.config, this.serverEnv), fail)
        : httpTransport(this.config, fail);
    this.transport = transport;
    const listChanged = { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => this.onDoubt() } };
    this.client = new Client({ name: "coppice", version }, { versionNegotiation: { mode }, listChanged });
    // A legacy SSE session ends with its stream, though the transport would quietly open another.
    transport.onerror = (error) => (error instanceof SseError ? fail(error) : this.onDoubt());
    await this.client.connect(transport, { timeout });
  }

  private async release(): Promise<void> {
    const { transport } = this;
    this.transport = undefined;
    if (transport instanceof StreamableHTTPClientTransport) {
      await Promise.race([transport.terminateSession().catch(() => {}), sleep(farewellMs)]);
    }
    await transport?.close();
  }
}
