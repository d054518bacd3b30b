import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { Refusal, type RefusalBody } from "../contract/errors.js";
import type { TerminalEnd, TerminalSize } from "../contract/gateway.js";
import { ConnectionError } from "./errors.js";
import { type Connection, parseEndpoint } from "./transport.js";

export interface TerminalOptions extends Partial<TerminalSize> {
  /** Gets what the terminal prints. While its promise is pending no more is read. */
  onOutput: (data: Uint8Array) => unknown;
}

/** A shell in a workspace. */
export interface Terminal {
  /** Types. Resolves once the data has left this process. */
  write(data: Uint8Array | string): Promise<void>;
  resize(size: TerminalSize): void;
  /** Hangs up, which ends the shell. */
  close(): void;
  /** How the shell ended. Undefined when the connection ended first. */
  ended: Promise<TerminalEnd | undefined>;
}

export async function openTerminal(
  { endpoint, token }: Connection,
  workspace: string,
  { cols = 80, rows = 24, onOutput }: TerminalOptions,
): Promise<Terminal> {
  const { WebSocket } = await import("ws");
  const base = parseEndpoint(endpoint);
  const query = new URLSearchParams({ workspace, cols: String(cols), rows: String(rows) });
  const socket = new WebSocket(`${base}/ws/terminal?${query}`, {
    headers: token ? { authorization: `Bearer ${token}` } : {},
  });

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
  const refused = new Promise<never>((_, reject) => {
    socket.on("unexpected-response", async (_request, answer: IncomingMessage) => {
      const body = (await json(answer).catch(() => undefined)) as RefusalBody | undefined;
      const status = answer.statusCode ?? 0;
      reject(
        body?.error
          ? new Refusal(status, body)
          : new ConnectionError(`${base} answered HTTP ${status} to a WebSocket.`),
      );
      socket.terminate();
    });
    socket.on("error", (cause) =>
      reject(new ConnectionError(`Cannot reach Coppice at ${base} (${cause.message}).`, { cause })),
    );
  });
  await Promise.race([refused, once(socket, "open").catch(() => refused)]);

  return {
    write: (data) => new Promise((resolve) => socket.send(data, { binary: true }, () => resolve())),
    resize: (size) => socket.send(JSON.stringify({ type: "resize", ...size })),
    close: () => socket.close(),
    ended,
  };
}
