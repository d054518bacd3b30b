import { Failure } from "./failure.js";

/** All of an input, or nothing as soon as it passes `mostBytes`. */
export async function readAtMost(input: AsyncIterable<Uint8Array>, mostBytes: number): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of input) {
    bytes += chunk.length;
    if (bytes > mostBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readText(input: AsyncIterable<Uint8Array>, mostBytes: number, what: string): Promise<string> {
  const bytes = await readAtMost(input, mostBytes);
  if (!bytes) throw new Failure("too_large", `${what} is over ${mostBytes} bytes.`, "Check that it is the right one.");
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Failure("not_text", `${what} is not UTF-8 text.`, "Save it as UTF-8; encode binary data in base64.");
  }
}
