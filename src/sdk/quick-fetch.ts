import type { IncomingMessage } from "node:http";
import type { Fetch, Reply } from "./transport.js";

/** As long as Node's own `fetch` waits for an answer's headers. */
const headersMs = 300_000;
const ignore = () => {};

/**
 * `fetch` for Node's clients. Plain http means loopback, and is done here: Node's own cannot have the server prove itself
 * on a connection, and loading it, or only its `Response`, takes longer than all the rest of a command.
 */
export const quickFetch: Fetch = async (url, init) => {
  if (!url.startsWith("http:")) return fetch(url, init);
  const [{ request }, { provedOptions }] = await Promise.all([import("node:http"), import("./proved-connections.js")]);
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const sent = request(url, {
      method: init.method,
      headers: init.headers as Record<string, string>,
      signal: init.signal ?? undefined,
      ...provedOptions(url, bearerIn(init), init.signal),
    });
    const giveUp = () => sent.destroy(new Error(`silent for ${headersMs / 1000} s`));
    const isUpload = typeof init.body === "object" && !(init.body instanceof Uint8Array);
    const timer = isUpload ? undefined : setTimeout(giveUp, headersMs).unref();
    sent.on("error", reject).on("response", (response) => {
      clearTimeout(timer);
      resolve(response);
    });
    // When a refusal comes before a large body is sent, Node lets go of the socket just before that write fails on it.
    sent.on("socket", (socket) => socket.off("error", ignore).on("error", ignore));
    if (!isUpload) return void sent.end(init.body ?? undefined);
    sent.flushHeaders();
    import("node:stream/promises")
      .then(({ pipeline }) => pipeline(init.body as AsyncIterable<Uint8Array>, sent))
      .catch(reject);
  });

  return replyOf(answer);
};

/** A caller's own `fetch`, which is given a credential only when the server has just proved itself. */
export const provingFirst =
  (own: Fetch): Fetch =>
  async (url, init) => {
    await (await import("./proved-connections.js")).proveBefore(url, bearerIn(init), init.signal);
    return own(url, init);
  };

const bearerIn = ({ headers }: RequestInit) =>
  (headers as Record<string, string> | undefined)?.authorization?.replace("Bearer ", "");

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
