import { headers } from "../contract/headers.js";
import type { ExecEvent } from "../contract/jobs.js";
import { clientMarginMs, defaults } from "../contract/limits.js";
import { OutcomeUnknown } from "./errors.js";
import type { Reply } from "./transport.js";

/** How long a client waits on a stream, from the two numbers that the server sent with it. */
export function patienceMs(stream: Reply): number {
  const timeout = Number(stream.headers.get(headers.timeoutMs) ?? defaults.execTimeoutMs);
  return timeout + Number(stream.headers.get(headers.graceMs) ?? defaults.execGraceMs) + clientMarginMs;
}

/** A job's events, until the stream ends or `until` aborts. */
export async function* execEvents(stream: Reply, id: string, until?: AbortSignal): AsyncGenerator<ExecEvent> {
  const reader = (stream.body as ReadableStream<Uint8Array>).getReader();
  const decoder = new TextDecoder();
  const patience = patienceMs(stream);
  let waited = 0;
  let late = false;
  let rest = "";
  const leave = () => void reader.cancel().catch(() => {});
  if (until?.aborted) leave();
  until?.addEventListener("abort", leave);
  try {
    for (;;) {
      // Only time spent waiting for the server counts: a slow consumer must not use up the deadline.
      const since = performance.now();
      const timer = setTimeout(() => {
        late = true;
        leave();
      }, patience - waited);
      const { done, value } = await reader.read().finally(() => clearTimeout(timer));
      waited += performance.now() - since;
      if (done) break;
      const lines = (rest + decoder.decode(value, { stream: true })).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) if (line.trim()) yield JSON.parse(line) as ExecEvent;
    }
  } catch (cause) {
    throw new OutcomeUnknown(id, "the connection broke before the command's result", { cause });
  } finally {
    until?.removeEventListener("abort", leave);
    // Reading to the end, where it is near, keeps the connection for the next request.
    const timer = setTimeout(leave, 100);
    await reader
      .read()
      .then(({ done }) => (done ? undefined : reader.cancel()))
      .catch(() => {});
    clearTimeout(timer);
  }
  if (late) throw new OutcomeUnknown(id, `the server gave no result within ${Math.round(patience / 1000)} s`);
}
