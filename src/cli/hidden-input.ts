import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { limits } from "../contract/limits.js";
import { readText } from "./whole-input.js";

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
