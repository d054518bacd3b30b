import { ProtocolError, SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/server";
import { z } from "zod";
import { stringifyExact } from "../contract/exact-json.js";
import { runCall } from "./call.js";
import type { CallsInFlight } from "./calls-in-flight.js";
import type { Exchange } from "./exchange.js";

/** Anything more in `_meta` may be a newer revision's envelope, which the SDK has to judge. */
const PlainCall = z.strictObject({
  jsonrpc: z.literal("2.0"),
  id: z.union([z.string(), z.int()]),
  method: z.literal("tools/call"),
  params: z.strictObject({
    name: z.string(),
    arguments: z.record(z.string(), z.unknown()).optional(),
    _meta: z.strictObject({ progressToken: z.union([z.string(), z.number()]).optional() }).optional(),
  }),
});

/**
 * Answers a plain call of a tool in JSON, and gives nothing for any other request. Making an SDK server for the
 * request would cost several times as much as a quick call does.
 */
export function answerPlainCall(
  { request, body, caller, nameOf }: Exchange,
  calls: CallsInFlight,
): Promise<Response> | undefined {
  const revision = request.headers.get("mcp-protocol-version");
  if (revision !== null && !SUPPORTED_PROTOCOL_VERSIONS.includes(revision)) return undefined;
  if (!request.headers.get("content-type")?.startsWith("application/json")) return undefined;
  const { data } = PlainCall.safeParse(body);
  if (!data) return undefined;

  const { id, params } = data;
  const call = new AbortController();
  const reply = (answer: object) =>
    new Response(stringifyExact({ jsonrpc: "2.0", id, ...answer }), {
      headers: { "content-type": "application/json" },
    });
  return calls
    .run(nameOf(id), call, () => runCall(caller, params, call.signal))
    .then(
      (result) => reply({ result }),
      (error) => {
        if (!(error instanceof ProtocolError)) throw error;
        return reply({ error: { code: error.code, message: error.message } });
      },
    );
}
