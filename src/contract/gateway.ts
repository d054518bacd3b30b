import { z } from "zod";

export const SessionRequest = z.object({
  cwd: z
    .string()
    .max(4095)
    .regex(/^[^\0]*$/, "holds a NUL character")
    .nullish()
    .describe("The default directory of commands, in workspaces that have it."),
  label: z.string().max(200).nullish(),
  workspace: z.string().nullish().describe("The default `environment`, and the only one that the session can touch."),
});
export type SessionRequest = z.infer<typeof SessionRequest>;

export const OpenedSession = z
  .object({ session_id: z.string(), token: z.string(), cwd: z.string() })
  .meta({ id: "OpenedSession" });
export type OpenedSession = z.infer<typeof OpenedSession>;

export const Session = z
  .object({
    session_id: z.string(),
    label: z.string().nullable(),
    cwd: z.string(),
    workspace_id: z.string().nullable(),
    created_at_ms: z.int(),
    used_at_ms: z.int(),
  })
  .meta({ id: "Session" });
export type Session = z.infer<typeof Session>;

/** A frame of `/ws/mcp/events?workspace=`. */
export interface CallEvent {
  call_id: string;
  tool: string;
  /** The command, path, name or port that the call is about. */
  subject?: string | undefined;
  /** The session's label, or else the kind of token. */
  by: string;
  progress: number;
  total?: number;
  message: string;
  /** On the last event alone. A command can print any `message`. */
  ended?: "finished" | "failed" | "cancelled" | undefined;
  timestamp: string;
}

export const PairingCode = z.object({ code: z.string(), expires_at_ms: z.int() }).meta({ id: "PairingCode" });
export type PairingCode = z.infer<typeof PairingCode>;

export const Device = z
  .object({ device_id: z.string(), label: z.string(), created_at_ms: z.int(), used_at_ms: z.int().nullable() })
  .meta({ id: "Device" });
export type Device = z.infer<typeof Device>;

const Cells = z.int().min(1).max(65535);
export const TerminalSize = z.object({ cols: Cells, rows: Cells });
export type TerminalSize = z.infer<typeof TerminalSize>;

export const TerminalRequest = z.object({
  cols: Cells.default(80),
  rows: Cells.default(24),
  mcp: z
    .boolean()
    .default(false)
    .describe("Gives the shell COPPICE_MCP_URL and COPPICE_MCP_TOKEN, for this workspace."),
});
export type TerminalRequest = Partial<z.infer<typeof TerminalRequest>>;

export const KeptTerminal = z
  .object({
    terminal_id: z.string().describe("Also its job's id."),
    attached: z.boolean(),
    keep_ms: z.int().describe("How long it lasts with no socket attached."),
    session_id: z.string().nullable().describe("With `mcp`: the session in which its agents' calls run."),
  })
  .meta({ id: "KeptTerminal" });
export type KeptTerminal = z.infer<typeof KeptTerminal>;

/** The reason in a terminal's close frame, as JSON. */
export interface TerminalEnd {
  exit_code: number | null;
  signal: string | null;
}
