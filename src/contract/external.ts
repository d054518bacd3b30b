import { z } from "zod";

/** How to reach an external MCP server. Unused fields may be null. */
export interface ServerConfig {
  name: string;
  transport: "stdio" | "http" | "sse";
  command?: string | null;
  args?: string[] | null;
  env?: Record<string, string> | null;
  url?: string | null;
  headers?: Record<string, string> | null;
  /** For each tool call. */
  timeout_ms?: number | null;
}

/** An entry of `tools/list`, named `<server>__<tool>`. */
export const ExternalTool = z.looseObject({ name: z.string() });
export type ExternalTool = z.infer<typeof ExternalTool>;

/** The result of `tools/call`, as the external server gave it. */
export type ExternalResult = Record<string, unknown>;

export interface ExternalCallOptions {
  /** Aborting cancels the call at the external server. */
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: { progress: number; total?: number; message?: string }) => void) | undefined;
}

/** External servers' tools, as one credential sees them. */
export interface ExternalTools {
  /** Never waits for a server: one that is down or slow is left out. */
  list(): Promise<ExternalTool[]>;
  /** Undefined when the credential has no such tool. A timeout or a server that is down is a result with `isError`. */
  call(name: string, args: object, options?: ExternalCallOptions): Promise<ExternalResult | undefined>;
}
