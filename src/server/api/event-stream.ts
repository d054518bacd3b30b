import { stringifyExact } from "../../contract/exact-json.js";
import type { Settings } from "../settings/settings.js";

/** A reader that is this many lines behind misses events, and never the last. */
const highWaterMark = 256;

/** Work in progress, as NDJSON. `work` resolves to the last event. Its signal aborts when the reader has left. */
export function eventStream<Event>(
  work: (send: (event: Event) => void, signal: AbortSignal) => Promise<Event>,
  keepAlive: Event,
  { keepAliveMs }: Settings,
  headers: Record<string, string> = {},
): Response {
  const left = new AbortController();
  const relay = async (stream: ReadableStreamDefaultController<Uint8Array>) => {
    const write = (event: Event) => stream.enqueue(Buffer.from(`${stringifyExact(event)}\n`));
    let isOver = false;
    const send = (event: Event) =>
      void (isOver || left.signal.aborted || Number(stream.desiredSize) <= 0 || write(event));
    const timer = setInterval(send, keepAliveMs, keepAlive);
    const last = await work(send, left.signal).finally(() => {
      clearInterval(timer);
      isOver = true;
    });
    if (left.signal.aborted) return;
    write(last);
    stream.close();
  };
  const body = new ReadableStream<Uint8Array>(
    { start: (stream) => void relay(stream).catch((error) => stream.error(error)), cancel: () => left.abort() },
    { highWaterMark },
  );
  return new Response(body, {
    headers: { ...headers, "x-accel-buffering": "no", "content-type": "application/x-ndjson" },
  });
}
