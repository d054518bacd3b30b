import type { FetchLike } from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import { digitsOf, withDigits } from "../../contract/exact-json.js";
import { withStandIns } from "../../contract/exact-messages.js";

/** Keeps the digits of large numbers, which the SDK's HTTP transports would round as they write and read JSON. */
export function exactFetch(next: FetchLike): FetchLike {
  return async (url, init = {}) => {
    // Revision 2026-07-28 repeats some arguments in headers.
    const headers = new Headers(init.headers);
    for (const [name, value] of [...headers]) headers.set(name, digitsOf(value) ?? value);
    const body = typeof init.body === "string" ? withDigits(init.body) : init.body;
    const response = await next(url, { ...init, headers, body });
    if (response.status !== 200 || !response.body) return response;
    const type = response.headers.get("content-type") ?? "";
    if (/^application\/json/i.test(type)) return new Response(withStandIns(await response.text()), response);
    if (!/^text\/event-stream/i.test(type)) return response;
    return new Response(response.body.pipeThrough(new TextDecoderStream()).pipeThrough(exactEvents()), response);
  };
}

function exactEvents(): TransformStream<string, Uint8Array> {
  let parser: ReturnType<typeof createParser>;
  return new TransformStream({
    start(stream) {
      const send = (lines: unknown[]) => stream.enqueue(Buffer.from(`${lines.filter(Boolean).join("\n")}\n\n`));
      parser = createParser({
        onRetry: (ms) => send([`retry: ${ms}`]),
        onEvent({ id, event, data }) {
          const lines = withStandIns(data).replaceAll("\n", "\ndata: ");
          send([id !== undefined && `id: ${id}`, event && `event: ${event}`, `data: ${lines}`]);
        },
      });
    },
    transform: (text) => parser.feed(text),
  });
}
