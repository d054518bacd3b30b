import type { Reply } from "./transport.js";

/** An answer's bytes. If they are cut short it throws the reason for an abort, or else what `brokeOff` makes. */
export async function* chunksOf(
  { body }: Reply,
  signal: AbortSignal | undefined,
  brokeOff: (cause: unknown) => Error,
): AsyncGenerator<Uint8Array> {
  // Safari cannot iterate over a stream.
  const reader = (body as ReadableStream<Uint8Array>).getReader();
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
  } catch (cause) {
    signal?.throwIfAborted();
    throw brokeOff(cause);
  } finally {
    await reader.cancel().catch(() => {});
  }
}
