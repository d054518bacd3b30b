import type { IncomingMessage, ServerResponse } from "node:http";

/**
 * Cuts a request whose body has not arrived within `ms`, since most bodies are read before anyone knows who sends them.
 * One that `isStreamed` is judged by its headers first, so it may take its time for as long as it has no answer.
 */
export function boundArrival(
  request: IncomingMessage,
  response: ServerResponse,
  ms: number,
  isStreamed: (request: IncomingMessage) => boolean,
): void {
  const { headers, socket } = request;
  if (headers["content-length"] === undefined && headers["transfer-encoding"] === undefined) return;
  const timer = setTimeout(() => {
    if (request.complete || socket.destroyed) return;
    if (isStreamed(request) && !response.writableEnded) timer.refresh();
    else if (response.headersSent) socket.destroy();
    else socket.end("HTTP/1.1 408 Request Timeout\r\nconnection: close\r\n\r\n", () => socket.destroy());
  }, ms).unref();
  response.on("close", () => request.complete && clearTimeout(timer));
}
