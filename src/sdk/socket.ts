import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { WebSocket } from "ws";
import { Refusal, type RefusalBody } from "../contract/errors.js";
import { ConnectionError } from "./errors.js";
import { provedOptions } from "./proved-connections.js";
import { type Connection, parseEndpoint, queryOf } from "./transport.js";

/** A WebSocket to the server. Listen to it before awaiting `opened`, which rejects with the server's refusal. */
export function openSocket({ endpoint, token }: Connection, path: string, query: Parameters<typeof queryOf>[0]) {
  const base = parseEndpoint(endpoint);
  const socket = new WebSocket(base + path + queryOf(query), {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    ...provedOptions(base, token),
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
    socket.on("error", (cause) => {
      if (cause instanceof ConnectionError || cause instanceof Refusal) reject(cause);
      else reject(new ConnectionError(`Cannot reach Coppice at ${base} (${cause.message}).`, { cause }));
    });
  });
  return { socket, opened: Promise.race([refused, once(socket, "open").catch(() => refused)]) };
}
