/**
 * Keeps the connection alive while a JSON answer is slow to come, by sending the white space that JSON allows in
 * front of a value. Node's `fetch` gives up after 300 s of silence, and many proxies after 60.
 */
export async function keepAliveUntil(answer: Promise<Response>, intervalMs: number): Promise<Response> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, intervalMs, undefined);
  });
  const prompt = await Promise.race([answer, late]).finally(() => clearTimeout(timer));
  if (prompt) return prompt;

  const space = Uint8Array.of(0x20);
  const body = new ReadableStream<Uint8Array>({
    start(stream) {
      stream.enqueue(space);
      timer = setInterval(() => stream.enqueue(space), intervalMs);
      answer
        .then((response) => response.arrayBuffer())
        .finally(() => clearInterval(timer))
        .then((json) => {
          stream.enqueue(new Uint8Array(json));
          stream.close();
        })
        .catch((error) => stream.error(error));
    },
    cancel: () => clearInterval(timer),
  });
  return new Response(body, { headers: { "content-type": "application/json", "x-accel-buffering": "no" } });
}
