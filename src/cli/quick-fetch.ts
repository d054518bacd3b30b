import type { IncomingMessage } from "node:http";
import type { Fetch, Reply } from "../sdk/transport.js";

/** As long as Node's own `fetch` waits for an answer's headers. */
const headersMs = 300_000;

/**
 * `fetch` for a process that must start quickly. Loading Node's own, or only its `Response`, takes longer than all the
 * rest of a command. Plain http means loopback, so only that is done here.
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
    const isUpload = typeof init.body === "object" && !(init.body instanceof Uint8Array);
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

  return replyOf(answer);
};

function replyOf(answer: IncomingMessage): Reply {
  const status = answer.statusCode as number;
  let body: ReadableStream<Uint8Array<ArrayBuffer>> | undefined;
  return {
    ok: status >= 200 && status < 300,
    status,
    headers: { get: (name) => answer.headers[name.toLowerCase()]?.toString() ?? null },
    json: () =>
      new Promise<string>((resolve, reject) => {
        if (answer.destroyed) return reject(answer.errored);
        let text = "";
        answer.setEncoding("utf8").on("data", (more) => (text += more));
        answer.on("error", reject).on("end", () => resolve(text));
      }).then(JSON.parse),
    get body() {
      body ??= bodyOf(answer);
      return body;
    },
  };
}

/** `Readable.toWeb` on Node 20 queues thousands of chunks, which would undo the backpressure. */
function bodyOf(answer: IncomingMessage): ReadableStream<Uint8Array<ArrayBuffer>> {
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
