import {
  createMcpHandler,
  isLegacyRequest,
  type Server,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { withDigits } from "../contract/exact-json.js";
import type { CallsInFlight } from "./calls-in-flight.js";
import type { Exchange } from "./exchange.js";
import { bodyOf, Feed } from "./feed.js";
import { answerPlainCall } from "./plain-call.js";
import { createServer } from "./server.js";
import { keepAliveUntil } from "./slow-json.js";

/** How a slow answer keeps its connection alive. */
export interface Pace {
  keepAliveMs: number;
  /** Whether a JSON answer gets white space meanwhile, which fixes its status at 200. */
  padsJson: boolean;
}

export function answer(exchange: Exchange, calls: CallsInFlight, { keepAliveMs, padsJson }: Pace): Promise<Response> {
  if (wantsStream(exchange)) return throughServer(exchange, calls, true, keepAliveMs).then(bounded);
  const response = answerPlainCall(exchange, calls) ?? throughServer(exchange, calls, false, keepAliveMs);
  return padsJson ? keepAliveUntil(response, keepAliveMs) : response;
}

async function throughServer(exchange: Exchange, calls: CallsInFlight, streams: boolean, keepAliveMs: number) {
  const { request, body, caller, nameOf } = exchange;
  const legacy = await isLegacyRequest(request, body);
  const server = createServer(caller, {
    streams,
    supervise({ id, signal }, work) {
      const call = new AbortController();
      // Since revision 2026-07-28, closing the request is how a client cancels. Before it, that must cancel nothing.
      if (!legacy) {
        if (signal.aborted) call.abort();
        signal.addEventListener("abort", () => call.abort());
      }
      return calls.run(nameOf(id), call, () => work(call.signal));
    },
  });
  server.setNotificationHandler("notifications/cancelled", ({ params }) => calls.cancel(nameOf(params.requestId)));

  const response = legacy
    ? answerLegacy(server, exchange, streams, keepAliveMs)
    : createMcpHandler(() => server, { responseMode: streams ? "sse" : "auto", keepAliveMs }).fetch(request, {
        parsedBody: body,
      });
  return response.then(exact);
}

/** The SDK writes a JSON body, or an event, as one chunk, so no stand-in is split between two. */
function exact(response: Response): Response {
  if (!response.body) return response;
  const restore = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, stream) => stream.enqueue(Buffer.from(withDigits(Buffer.from(chunk).toString()))),
  });
  return new Response(response.body.pipeThrough(restore), response);
}

/** The SDK queues events without limit. Here a reader that has stalled loses old progress, and never a result. */
function bounded(response: Response): Response {
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) return response;
  const passing = /^(:|event: message\ndata: \{("jsonrpc":"2.0",)?"method":"notifications\/progress")/;
  const feed = new Feed<Uint8Array>((event) => passing.test(Buffer.from(event.subarray(0, 100)).toString()));
  const reader = response.body.getReader();
  const pump = async () => {
    for (let next = await reader.read(); !next.done; next = await reader.read()) feed.push(next.value);
  };
  const end = () => feed.end();
  pump().then(end, end);
  return new Response(
    bodyOf(feed, () => reader.cancel().catch(end)),
    response,
  );
}

/** Every client reads JSON, so an event stream is only for one that wants progress or accepts nothing else. */
function wantsStream({ request, body }: Exchange): boolean {
  const accept = request.headers.get("accept")?.toLowerCase() ?? "";
  if (!accept.includes("text/event-stream")) return false;
  if (!/application\/json|\/\*/.test(accept)) return true;
  const messages = [body].flat() as ({ params?: { _meta?: { progressToken?: unknown } } } | null)[];
  return messages.some((message) => message?.params?._meta?.progressToken !== undefined);
}

/** The SDK's own entry always streams to these revisions, and answers 406 unless both types are accepted. */
async function answerLegacy(server: Server, { request, body }: Exchange, streams: boolean, keepAliveMs: number) {
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: !streams, keepAliveMs });
  await server.connect(transport);
  const headers = new Headers(request.headers);
  headers.set("accept", "application/json, text/event-stream");
  return transport.handleRequest(new Request(request.url, { method: "POST", headers }), { parsedBody: body });
}
