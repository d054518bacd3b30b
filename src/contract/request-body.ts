import { refusal } from "./errors.js";

export function parseBody(text: string, parse: (text: string) => unknown = JSON.parse): unknown {
  try {
    return parse(text);
  } catch (error) {
    // V8 quotes the text around the fault, which may hold a token.
    const where = /at position \d+/.exec((error as Error).message)?.[0];
    throw refusal("invalid_json", { detail: `The body is not valid JSON${where ? ` ${where}` : ""}.` });
  }
}

export async function readText(request: Request, maxBytes: number): Promise<string> {
  const tooLarge = () =>
    refusal("body_too_large", { detail: `The body is over ${maxBytes} bytes.`, max_bytes: maxBytes });
  const declared = request.headers.get("content-length");
  if (Number(declared) > maxBytes) throw tooLarge();
  // A stream, which a body of unknown length needs, costs more than all the rest of a quick request.
  if (declared !== null) return request.text().catch(() => Promise.reject(refusal("upload_cut")));
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunksOf(request)) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge();
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

async function* chunksOf({ body }: Request): AsyncGenerator<Uint8Array> {
  try {
    yield* body?.values({ preventCancel: true }) ?? [];
  } catch {
    throw refusal("upload_cut");
  }
}
