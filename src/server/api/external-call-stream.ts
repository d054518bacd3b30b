import type { CallEvent, ExternalCallOptions, ExternalResult } from "../../contract/external.js";
import { headers } from "../../contract/headers.js";
import type { Settings } from "../settings/settings.js";
import { eventStream } from "./event-stream.js";

/** A call of an external tool, as NDJSON. */
export function callStream(
  call: (options: ExternalCallOptions) => Promise<ExternalResult | undefined>,
  timeoutMs: number,
  settings: Settings,
): Response {
  return eventStream<CallEvent>(
    async (send, signal) => ({
      ev: "call.end",
      result: await call({ signal, onProgress: (progress) => send({ ev: "call.progress", ...progress }) }),
    }),
    { ev: "call.keepalive" },
    settings,
    { [headers.timeoutMs]: String(timeoutMs) },
  );
}
