import type { IncomingMessage } from "node:http";
import type { Fetch } from "../sdk/transport.js";

/** As long as Node's own `fetch` waits for an answer's headers. */
const headersMs = 300_000;

/**
 * `fetch` for a process that makes a request or two and exits. Node's own first compiles an HTTP parser from
 * WebAssembly, which takes longer than all the rest of a command. Plain http means loopback, so only that is done here.
 */
export const quickFetch: Fetch = async (url, init) => {
  if (!url.startsWith("http:")) return fetch(url, init);
  const { request } = await import("node:http");
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const sent = request(url, {
      method: init.method,
      headers: init.headers as Record<string, string>,
      signal: init.signal ?? undefined,
    });
    const giveUp = () => sent.destroy(new Error(`silent for ${headersMs / 1000} s`));
    const isUpload = init.body instanceof ReadableStream;
    const timer = isUpload ? undefined : setTimeout(giveUp, headersMs).unref();
    sent.on("error", reject).on("response", (response) => {
      clearTimeout(timer);
      resolve(response);
    });
    if (!isUpload) return void sent.end(init.body ?? undefined);
    sent.flushHeaders();
    import("node:stream/promises")
      .then(({ pipeline }) => pipeline(init.body as AsyncIterable<Uint8Array>, sent))
      .catch(reject);
  });

  const status = answer.statusCode as number;
  const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
  if (![204, 205, 304].includes(status)) return new Response(bodyOf(answer), { status, headers });
  answer.resume();
  return new Response(null, { status, headers });
};

/** `Readable.toWeb` on Node 20 queues thousands of chunks, which would undo the backpressure. */
function bodyOf(answer: IncomingMessage): ReadableStream<Uint8Array> {
  const chunks = answer[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void answer.destroy(),
  });
}
