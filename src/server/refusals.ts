import { STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import type { Refusal } from "../contract/errors.js";
import { asRefusal } from "../core/failures.js";
import type { Log } from "../core/log.js";
import { notesOn } from "./watch/notes.js";

/** The refusal that stands for an error. Its private cause goes to the log; the request, which may hold tokens, never. */
export function reported(error: unknown, log: Log): Refusal {
  const refusal = asRefusal(error);
  if (refusal.cause) log.error({ err: refusal.cause }, refusal.code);
  return refusal;
}

export function refusalResponse({ status, body }: Refusal): Response {
  const headers = { "content-type": "application/json", ...(status === 401 && { "www-authenticate": "Bearer" }) };
  return new Response(`${JSON.stringify(body)}\n`, { status, headers });
}

export function refuseUpgrade(socket: Duplex, refusal: Refusal): void {
  const { status, body } = refusal;
  notesOn(socket).refusal = refusal;
  const text = `${JSON.stringify(body)}\n`;
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: application/json`;
  socket.end(`${head}\r\ncontent-length: ${Buffer.byteLength(text)}\r\n\r\n${text}`, () => socket.destroy());
}

export const retryAfter = ({ body: { retry_after_ms } }: Refusal): Record<string, string> =>
  retry_after_ms === undefined ? {} : { "retry-after": String(Math.ceil(retry_after_ms / 1000)) };
