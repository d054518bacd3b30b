import { z } from "zod";

const Transport = z.enum(["stdio", "http", "sse"]);

const Patterns = z.array(z.string().max(256)).max(2000);

/** Names are the server's own, in which `*` is any text and `?` one character. */
const ToolFilter = z.strictObject({
  include: Patterns.optional().describe("Only these tools are offered. Default: all."),
  exclude: Patterns.optional().describe("These are not, even if they are included."),
});
export type ToolFilter = z.infer<typeof ToolFilter>;

/** How to reach an external MCP server. Unused fields may be null. */
export interface ServerConfig {
  name: string;
  transport: z.infer<typeof Transport>;
  command?: string | null;
  args?: string[] | null;
  env?: Record<string, string> | null;
  url?: string | null;
  headers?: Record<string, string> | null;
  /** For each tool call. */
  timeout_ms?: number | null;
  /** Which of its tools are offered. A server that is replaced keeps its own, unless this is given; null is all. */
  tool_filter?: ToolFilter | null;
}

const Values = z.record(z.string(), z.string());

/** The types of a ServerConfig's fields. Which of them it needs depends on its transport. */
export const ServerFields = z.object({
  name: z.string().nullish(),
  transport: z.string().nullish().describe("stdio, http or sse."),
  command: z.string().nullish(),
  args: z.array(z.string()).nullish(),
  env: Values.nullish(),
  url: z.string().nullish(),
  headers: Values.nullish(),
  timeout_ms: z.number().nullish().describe("For each tool call. Rounded down to whole seconds, and at least one."),
  tool_filter: ToolFilter.nullish(),
});

/** Who may use a server's tools. A list names accounts, and is kept as their ids. */
const Access = z.union([z.enum(["administrators", "everyone"]), z.array(z.string())], {
  error: 'Give "administrators", "everyone" or a list of accounts',
});
export type Access = z.infer<typeof Access>;

const Use = z.object({ enabled: z.boolean().optional(), access: Access.optional() });
export type ServerUse = z.infer<typeof Use>;

export const SaveServer = ServerFields.extend({ ...Use.shape, replace: z.boolean().optional() });
export type SaveServer = z.infer<typeof SaveServer>;

const Changes = z.record(z.string(), z.string().nullable()).optional().describe("A text sets a value; null drops it.");

/** What it leaves out is kept, down to each variable and header. */
export const ServerEdit = ServerFields.omit({ name: true }).extend({ ...Use.shape, env: Changes, headers: Changes });
export type ServerEdit = z.infer<typeof ServerEdit>;

export const SavedServer = z.object({
  name: z.string(),
  prefix: z.string().describe("Its tools are named <prefix>__<tool>."),
  transport: Transport,
  command: z.string().nullable(),
  args: z.array(z.string()).describe("With *** for each value that looks like a credential."),
  url: z.string().nullable().describe("With *** for each part that may be a credential."),
  env_names: z.array(z.string()),
  header_names: z.array(z.string()),
  timeout_ms: z.int(),
  tool_filter: ToolFilter.optional(),
  enabled: z.boolean(),
  access: Access,
  state: z.enum(["up", "connecting", "down", "disabled"]),
  error: z.string().nullable().describe("Why it is down."),
  tool_count: z.int(),
  left_out: z.array(z.string()).describe("Its tools that cannot be offered, each with the reason."),
});
export type SavedServer = z.infer<typeof SavedServer>;

export const ServerTest = z.union([
  z.object({ ok: z.literal(true), tool_count: z.int(), tools: z.array(z.string()), latency_ms: z.int() }),
  z.object({
    ok: z.literal(false),
    error: z.string(),
    detail: z.string().optional().describe("What a server that timed out had printed."),
    latency_ms: z.int(),
  }),
]);
export type ServerTest = z.infer<typeof ServerTest>;

/** An entry of `tools/list`, named `<server>__<tool>`. */
export const ExternalTool = z.looseObject({ name: z.string() });
export type ExternalTool = z.infer<typeof ExternalTool>;

/** The result of `tools/call`, as the external server gave it. */
export type ExternalResult = Record<string, unknown>;

/** A line of a call's stream. */
export const CallEvent = z.union([
  z.object({
    ev: z.literal("call.progress"),
    progress: z.number(),
    total: z.number().optional(),
    message: z.string().optional(),
  }),
  z.object({ ev: z.literal("call.keepalive") }),
  z.object({ ev: z.literal("call.end"), result: z.record(z.string(), z.unknown()).optional() }),
]);
export type CallEvent = z.infer<typeof CallEvent>;

export interface ExternalCallOptions {
  /** Aborting cancels the call at the external server, and gives a result with `isError`. */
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
