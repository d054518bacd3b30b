import type { CallEvent, ExternalCallOptions, ExternalResult } from "../../contract/external.js";
import { headers } from "../../contract/headers.js";
import type { Settings } from "../settings/settings.js";

/** A reader that is this many lines behind misses progress, and never the result. */
const highWaterMark = 256;

/** A call of an external tool, as NDJSON. */
export function callStream(
  call: (options: ExternalCallOptions) => Promise<ExternalResult | undefined>,
  timeoutMs: number,
  settings: Settings,
): Response {
  const left = new AbortController();
  const relay = async (stream: ReadableStreamDefaultController<Uint8Array>) => {
    const send = (event: CallEvent) => {
      if (left.signal.aborted || (event.ev !== "call.end" && Number(stream.desiredSize) <= 0)) return;
      stream.enqueue(Buffer.from(`${JSON.stringify(event)}\n`));
    };
    const timer = setInterval(send, settings.keepAliveMs, { ev: "call.keepalive" });
    const onProgress: ExternalCallOptions["onProgress"] = (progress) => send({ ev: "call.progress", ...progress });
    const result = await call({ signal: left.signal, onProgress }).finally(() => clearInterval(timer));
    send({ ev: "call.end", result });
    if (!left.signal.aborted) stream.close();
  };
  const body = new ReadableStream<Uint8Array>(
    { start: (stream) => void relay(stream).catch((error) => stream.error(error)), cancel: () => left.abort() },
    { highWaterMark },
  );
  return new Response(body, {
    headers: {
      [headers.timeoutMs]: String(timeoutMs),
      "x-accel-buffering": "no",
      "content-type": "application/x-ndjson",
    },
  });
}
