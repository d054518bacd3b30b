import { Refusal } from "../contract/errors.js";
import type { CallEvent, ExternalCallOptions, ExternalTool, ExternalTools } from "../contract/external.js";
import { cancelledCall, unknownCall } from "../contract/external-results.js";
import { patienceMs } from "./exec-events.js";
import { Interrupted, type Reply, type Transport } from "./transport.js";

const isNotOffered = (error: unknown) =>
  error instanceof Refusal && ["tool_not_found", "not_authorized"].includes(error.code);

export function externalTools(transport: Transport): ExternalTools {
  return {
    async list() {
      try {
        return (await transport.json<{ tools: ExternalTool[] }>("/external-tools")).tools;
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
      for (const event of lines.map((line) => JSON.parse(line) as CallEvent)) {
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
