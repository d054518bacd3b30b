import { Refusal } from "../contract/errors.js";
import { fromBigInts, mayRound, parseExact, toBigInts } from "../contract/exact-json.js";
import type { CallEvent, ExternalCallOptions, ExternalTool, ExternalTools } from "../contract/external.js";
import { cancelledCall, unknownCall } from "../contract/external-results.js";
import { patienceMs } from "./exec-events.js";
import { Interrupted, type Reply, type Transport } from "./transport.js";

const isNotOffered = (error: unknown) =>
  error instanceof Refusal && ["tool_not_found", "not_authorized"].includes(error.code);

/** A schema's bounds are often those of a 64-bit integer, and programs hand schemas to `JSON.stringify`. */
const bounds = /^(exclusive)?(minimum|maximum)$/i;

export function withBigInts(tools: ExternalTools): ExternalTools {
  return {
    list: async () => toBigInts(await tools.list(), bounds),
    call: async (name, args, options) => toBigInts(await tools.call(name, args && fromBigInts(args), options)),
  };
}

export function externalTools(transport: Transport): ExternalTools {
  return {
    async list() {
      try {
        const { body } = await transport.send("/external-tools");
        const text = await new Response(body).text().catch((cause) => {
          throw new Interrupted("The connection to Coppice broke in the middle of the list of tools.", { cause });
        });
        return (parseExact(text) as { tools: ExternalTool[] }).tools;
      } catch (error) {
        if (isNotOffered(error)) return [];
        throw error;
      }
    },

    async call(tool, args, { signal, onProgress } = {}) {
      try {
        const stream = await transport.send("/external-tools/call", { tool, arguments: args }, signal);
        const end = await follow(stream, { signal, onProgress });
        if (end) return end.result;
      } catch (error) {
        if (isNotOffered(error)) return undefined;
        if (!signal?.aborted && !(error instanceof Interrupted)) throw error;
      }
      return signal?.aborted ? cancelledCall() : unknownCall("the connection to Coppice ended before the result");
    },
  };
}

/** Resolves to the last event, unless the stream ends before it. */
async function follow(stream: Reply, { signal, onProgress }: ExternalCallOptions) {
  const reader = (stream.body as ReadableStream<Uint8Array<ArrayBuffer>>)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  const drop = () => void reader.cancel().catch(() => {});
  const timer = setTimeout(drop, patienceMs(stream));
  signal?.addEventListener("abort", drop);
  let end: Extract<CallEvent, { ev: "call.end" }> | undefined;
  let rest = "";
  try {
    while (!signal?.aborted) {
      const { value } = await reader.read().catch(() => ({ value: undefined }));
      if (value === undefined) break;
      const lines = value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() as string;
      for (const event of lines.map((line) => eventIn(line))) {
        if (event.ev === "call.end") end = event;
        if (event.ev !== "call.progress") continue;
        const { ev: _ev, ...progress } = event;
        onProgress?.(progress);
      }
    }
    return end;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", drop);
    drop();
  }
}

/** Only a result holds numbers that are another program's. */
function eventIn(line: string): CallEvent {
  const event = JSON.parse(line) as CallEvent;
  return event.ev === "call.end" && mayRound(line) ? (parseExact(line) as CallEvent) : event;
}
