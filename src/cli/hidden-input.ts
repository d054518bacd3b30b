import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { limits } from "../contract/limits.js";
import { Failure } from "./failure.js";

/** A value from standard input: typed without an echo on a terminal, and otherwise all of the input. */
export async function readHidden(prompt: string): Promise<string> {
  const { stdin, stderr } = process;
  if (!stdin.isTTY) return readText(stdin, limits.secretBytes, "The value");
  const nowhere = new Writable({ write: (_data, _encoding, done) => done() });
  const lines = createInterface({ input: stdin, output: nowhere, terminal: true, historySize: 0 });
  // Only now, when the terminal has stopped echoing.
  stderr.write(prompt);
  const { value = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  stderr.write("\n");
  return value;
}

export async function readText(input: AsyncIterable<Buffer>, mostBytes: number, what: string): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of input) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > mostBytes)
      throw new Failure("too_large", `${what} is over ${mostBytes} bytes.`, "Check that it is the right one.");
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new Failure("not_text", `${what} is not UTF-8 text.`, "Save it as UTF-8; encode binary data in base64.");
  }
}
