import { ProtocolErrorCode } from "@modelcontextprotocol/server";
import { Refusal, refusal } from "../contract/errors.js";
import { keepNumbers } from "../contract/exact-messages.js";
import { defaults, limits } from "../contract/limits.js";
import { parseBody, readText } from "../contract/request-body.js";
import { ConnectionError } from "../sdk/errors.js";
import { answer, type Pace } from "./answer.js";
import type { Caller } from "./caller.js";
import { CallsInFlight } from "./calls-in-flight.js";

/** Says whom a request with this bearer acts as. @throws a refusal for one that it does not accept. */
export type Admit = (bearer: string) => Promise<Caller>;

export type Endpoint = (request: Request, admit: Admit, pace?: Pace) => Promise<Response>;

/**
 * Stateless Streamable HTTP.
 * @param allowedOrigins Origins whose pages may call. A request with no `Origin` is not from a page.
 */
export function createEndpoint(allowedOrigins: string[]): Endpoint {
  const calls = new CallsInFlight();

  async function serve(request: Request, admit: Admit, pace: Pace): Promise<Response> {
    if (request.method !== "POST") {
      return rpcError(405, "This endpoint takes only POST.", { headers: { allow: "POST" } });
    }
    const bearer = /^Bearer +([!-~]+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
    if (!bearer) throw refusal("no_authority", { detail: "The request has no bearer token." });
    const caller = await admit(bearer);
    const body = parseBody(await readText(request, limits.bodyBytes), (text) => keepNumbers(JSON.parse(text), text));
    // Some clients send null for no arguments, which the SDK would make a protocol error.
    for (const message of [body].flat() as ({ params?: { arguments?: unknown } } | null)[]) {
      if (message?.params?.arguments === null) delete message.params.arguments;
    }
    const nameOf = (id: unknown) =>
      JSON.stringify([bearer, caller.session?.id, request.headers.get("mcp-session-id"), id]);
    return answer({ request, body, caller, nameOf }, calls, pace);
  }

  return async (request, admit, pace = { keepAliveMs: defaults.keepAliveMs, padsJson: true }) => {
    const origin = request.headers.get("origin");
    if (origin === null) return serve(request, admit, pace).catch(turnAway);
    if (!allowedOrigins.includes(origin)) {
      return turnAway(refusal("origin_not_allowed", { detail: `${origin} is not among the allowed origins.` }));
    }
    const response =
      request.method === "OPTIONS" ? preflight(request) : await serve(request, admit, pace).catch(turnAway);
    response.headers.set("access-control-allow-origin", origin);
    response.headers.set("access-control-expose-headers", "www-authenticate");
    response.headers.append("vary", "origin");
    return response;
  };
}

function preflight(request: Request): Response {
  const headers = {
    "access-control-allow-methods": "POST",
    "access-control-allow-headers": request.headers.get("access-control-request-headers") ?? "",
  };
  return new Response(null, { status: 204, headers });
}

function turnAway(error: unknown): Response {
  if (error instanceof ConnectionError) return rpcError(503, error.message);
  if (!(error instanceof Refusal)) throw error;
  return rpcError(error.status, error.message, {
    data: error.body,
    ...(error.code === "invalid_json" && { code: ProtocolErrorCode.ParseError }),
    ...(error.status === 401 && { headers: { "www-authenticate": 'Bearer realm="coppice"' } }),
  });
}

function rpcError(
  status: number,
  message: string,
  { code = -32000, data, headers }: { code?: number; data?: object; headers?: Record<string, string> } = {},
): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code, message, data } }, { status, headers });
}
