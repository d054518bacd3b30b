import { type Refusal, refusal } from "../../contract/errors.js";

function overdue(ms: number): Refusal {
  return refusal("gateway_timeout", { detail: `UNKNOWN: there was no answer within ${ms / 1000} s.`, timeout_ms: ms });
}

/** Gives up on the answer after `ms`. The work itself goes on. */
export async function within<Answer>(ms: number, work: Promise<Answer>): Promise<Answer> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(overdue(ms)), ms);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/** The same for an MCP call, whose answer may be an event stream. At the deadline that ends with an error for `id`. */
export async function callWithin(ms: number, id: unknown, call: Promise<Response>): Promise<Response> {
  const began = Date.now();
  const answer = await within(ms, call);
  if (!answer.body || !answer.headers.get("content-type")?.startsWith("text/event-stream")) return answer;

  let timer: NodeJS.Timeout | undefined;
  const cut = new TransformStream<Uint8Array, Uint8Array>({
    start(stream) {
      const giveUp = () => {
        const { message, body } = overdue(ms);
        const error = { jsonrpc: "2.0", id, error: { code: -32000, message, data: body } };
        stream.enqueue(Buffer.from(`event: message\ndata: ${JSON.stringify(error)}\n\n`));
        stream.terminate();
      };
      timer = setTimeout(giveUp, began + ms - Date.now());
    },
  });
  // Cancelling the source could cancel the call. Unread, it holds a bounded number of events.
  const stop = () => clearTimeout(timer);
  answer.body.pipeTo(cut.writable, { preventCancel: true }).then(stop, stop);
  return new Response(cut.readable, answer);
}
