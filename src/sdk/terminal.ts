import type { TerminalEnd, TerminalSize } from "../contract/gateway.js";
import { openSocket } from "./socket.js";
import type { Connection } from "./transport.js";

export interface TerminalOptions extends Partial<TerminalSize> {
  /** Gives the shell `COPPICE_MCP_URL` and `COPPICE_MCP_TOKEN`, for an agent that is started in it. */
  mcp?: boolean | undefined;
  /** The id of a kept terminal, to attach to in place of starting a shell. Its scrollback comes first. */
  attach?: string | undefined;
  /** Gets what the terminal prints. While its promise is pending no more is read. */
  onOutput: (data: Uint8Array) => unknown;
}

/** A shell in a workspace. */
export interface Terminal {
  /** Types. Resolves once the data has left this process. */
  write(data: Uint8Array | string): Promise<void>;
  resize(size: TerminalSize): void;
  /** Hangs up, which ends the shell unless it is kept. */
  close(): void;
  /** How the shell ended. Undefined when the connection ended first. */
  ended: Promise<TerminalEnd | undefined>;
}

export async function openTerminal(
  connection: Connection,
  workspace: string,
  { cols, rows, mcp, attach, onOutput }: TerminalOptions,
): Promise<Terminal> {
  const query = { workspace, cols, rows, mcp: mcp ? 1 : undefined, terminal: attach };
  const { socket, opened } = openSocket(connection, "/ws/terminal", query);

  let pending = 0;
  socket.on("message", async (data: Buffer) => {
    pending++;
    socket.pause();
    try {
      await onOutput(data);
    } catch {
      socket.close();
    }
    if (--pending === 0) socket.resume();
  });
  const ended = new Promise<TerminalEnd | undefined>((resolve) => {
    socket.on("close", (_code, reason) =>
      resolve(reason.toString().startsWith("{") ? JSON.parse(String(reason)) : undefined),
    );
  });
  await opened;

  return {
    write: (data) => new Promise((resolve) => socket.send(data, { binary: true }, () => resolve())),
    resize: (size) => socket.send(JSON.stringify({ type: "resize", ...size })),
    close: () => socket.close(),
    ended,
  };
}
