import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { textEnd } from "../../contract/cut.js";
import { stringifyExact } from "../../contract/exact-json.js";
import { keepNumbers } from "../../contract/exact-messages.js";
import { stopChild } from "./child.js";
import { bounds } from "./limits.js";

const keptLength = 16_384;
/** How long the pipes may stay open after the exit. Only a process outside the namespace can hold them. */
const drainMs = 500;

/** The cut may fall inside a secret, whose rest no mask would know, so the first word goes too. */
const endOf = (text: string) => (text.length > keptLength ? textEnd(text, keptLength / 2).replace(/^\S*/, "") : text);

/** MCP over a child's pipes. The SDK's own transport tells neither the exit code nor what else was on stdout. */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** The end of stderr, and of what was no message on stdout. */
  readonly printed = { stdout: "", stderr: "" };
  private readonly closed: Promise<void>;
  private line = "";
  private noiseLength = 0;

  constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    private readonly fail: (reason: Error) => void,
  ) {
    child.on("error", fail);
    // A broken pipe is followed by the exit, which says more.
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.printed.stderr = endOf(this.printed.stderr + text);
    });
    child.stdout.setEncoding("utf8").on("data", (text: string) => this.read(text));
    child.on("exit", () => setTimeout(() => [child.stdout.destroy(), child.stderr.destroy()], drainMs));
    this.closed = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        this.take(this.line);
        fail(new Error(signal ? `the server was killed by ${signal}` : `the server exited with code ${code}`));
        this.onclose?.();
        resolve();
      });
    });
  }

  async start(): Promise<void> {}

  async send(message: JSONRPCMessage): Promise<void> {
    const { stdin } = this.child;
    if (stdin.writableLength > 2 * bounds.messageBytes) {
      return this.fail(new Error("the server does not read its stdin"));
    }
    // The calls of one turn of the loop go out together, and wake the child once.
    if (!stdin.writableCorked) {
      stdin.cork();
      setImmediate(() => stdin.uncork());
    }
    stdin.write(`${stringifyExact(message)}\n`);
  }

  close(): Promise<void> {
    stopChild(this.child);
    return this.closed;
  }

  private read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.line + lines[0];
    this.line = lines.pop() as string;
    for (const line of lines) this.take(line);
    if (this.line.length <= bounds.messageBytes && this.noiseLength <= bounds.noiseLength) return;
    const what = this.noiseLength > bounds.noiseLength ? "text that is not MCP" : "a message";
    const limit = this.noiseLength > bounds.noiseLength ? bounds.noiseLength : bounds.messageBytes;
    this.line = "";
    this.child.stdout.destroy();
    this.fail(new Error(`the server sent ${what} of over ${limit} bytes`));
  }

  private take(line: string): void {
    const message = messageIn(line);
    this.noiseLength = message ? 0 : this.noiseLength + line.length + 1;
    if (!message) this.printed.stdout = endOf(`${this.printed.stdout}${line}\n`);
    try {
      if (message) this.onmessage?.(message);
    } catch (error) {
      this.fail(error as Error);
    }
  }
}

/** A banner with no newline shares its line with the first message. The client checks the rest of the shape. */
function messageIn(line: string): JSONRPCMessage | undefined {
  const start = line.indexOf("{");
  if (start < 0) return undefined;
  try {
    const message = JSON.parse(line.slice(start));
    return message.jsonrpc === "2.0" ? keepNumbers(message, line.slice(start)) : undefined;
  } catch {
    return undefined;
  }
}
