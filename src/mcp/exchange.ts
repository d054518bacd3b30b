import {
  createMcpHandler,
  isLegacyRequest,
  type Server,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import type { CallsInFlight } from "./calls-in-flight.js";
import { type Caller, createServer } from "./server.js";
import { keepAliveUntil } from "./slow-json.js";

/** One POST that has been let in. */
export interface Exchange {
  request: Request;
  /** The request's JSON: a message or a batch, not yet known to be valid. */
  body: unknown;
  caller: Caller;
  /** The credential and session within which request ids name calls. */
  scope: string[];
}

export async function answer(exchange: Exchange, calls: CallsInFlight, keepAliveMs: number): Promise<Response> {
  const { request, body, caller, scope } = exchange;
  const streams = wantsStream(exchange);
  const legacy = await isLegacyRequest(request, body);
  const nameOf = (id: unknown) => JSON.stringify([...scope, id]);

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
  return streams ? response : keepAliveUntil(response, keepAliveMs);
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
