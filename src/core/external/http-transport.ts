import { type FetchLike, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Config } from "./config.js";
import { exactFetch } from "./exact-fetch.js";
import { bounds } from "./limits.js";
import { basicAuthorization } from "./masking.js";

export function httpTransport(config: Config, fail: (reason: Error) => void) {
  const url = new URL(config.url as string);
  const headers = new Headers(config.headers);
  // `fetch` refuses a URL with a password, and quotes it.
  const basic = basicAuthorization(url);
  if (basic && !headers.has("authorization")) headers.set("authorization", basic);
  url.username = "";
  url.password = "";
  const options = {
    requestInit: { headers },
    fetch: exactFetch(boundedFetch(fail)),
    redirectPolicy: "same-origin",
  } as const;
  return new (config.transport === "sse" ? SSEClientTransport : StreamableHTTPClientTransport)(url, options);
}

/** Limits the size of a body, or in an event stream of each event. */
function boundedFetch(fail: (reason: Error) => void): FetchLike {
  return async (url, init) => {
    const response = await fetch(url, init);
    if (!response.body) return response;
    const isEvents = response.status === 200 && /^text\/event-stream/i.test(response.headers.get("content-type") ?? "");
    let size = 0;
    const meter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
        size = isEvents && (bytes.includes("\n\n") || bytes.includes("\n\r\n")) ? 0 : size + chunk.length;
        if (size <= bounds.messageBytes) return stream.enqueue(chunk);
        const error = new Error(`the server sent a message of over ${bounds.messageBytes} bytes`);
        fail(error);
        stream.error(error);
      },
    });
    return new Response(response.body.pipeThrough(meter), response);
  };
}
