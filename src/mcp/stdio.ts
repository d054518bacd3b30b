import { type PassThrough, Transform } from "node:stream";
import { setImmediate, setTimeout } from "node:timers/promises";
import { SdkError } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio as serveConnection } from "@modelcontextprotocol/server/stdio";
import { hasStandIn, withDigits } from "../contract/exact-json.js";
import { withStandIns } from "../contract/exact-messages.js";
import type { Environment } from "../contract/settings.js";
import type { Caller } from "./caller.js";
import { replayId } from "./opening.js";
import { rootsFinder } from "./roots.js";
import { type Channel, createServer } from "./server.js";

/** How long requests in flight may still take once the input has ended. */
const drainMs = 5000;
/** The official clients report an error for a notification that they read together with its result. */
const settleMs = 10;
/** The SDK's own limit on a message. */
const longestLine = 10 * 2 ** 20;

interface Input {
  input: PassThrough;
  /** Resolves when nothing more will be written to `input`. */
  ended: Promise<void>;
  listed: Channel["listed"];
  env: Environment;
}

/** Serves this process's standard streams until the client goes. Commands that it leaves behind run on. */
export async function serveStdio(caller: Caller, { input, ended, listed, env }: Input): Promise<void> {
  const pending = new Set<Promise<unknown>>();
  const channel: Channel = {
    streams: true,
    listed,
    findRoots: rootsFinder(env),
    settle: () => setTimeout(settleMs),
    supervise({ signal }, work) {
      const call = new AbortController();
      // The SDK also aborts when the connection closes, with an error of its own as the reason.
      const forward = () => signal.reason instanceof SdkError || call.abort();
      if (signal.aborted) forward();
      signal.addEventListener("abort", forward);
      const result = work(call.signal).finally(() => pending.delete(result));
      pending.add(result);
      return result;
    },
  };

  const transport = new StdioServerTransport(input.setEncoding("utf8").pipe(exactLines()), process.stdout);
  const send = transport.send.bind(transport);
  transport.send = async (message) => {
    if ("id" in message && message.id === replayId) return;
    const json = JSON.stringify(message);
    if (!hasStandIn(json)) return send(message);
    await new Promise((written) => process.stdout.write(`${withDigits(json)}\n`, written));
  };
  const connection = serveConnection(() => createServer(caller, channel), {
    transport,
    onerror: (error) => console.error(`coppice mcp: ${error.message}`),
  });

  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
    // The newline completes a last message that has none.
    void ended.then(() => input.write("\n", () => resolve()));
  });

  // Messages reach their handlers, and answers the output, a few promises later.
  await setImmediate();
  await Promise.race([Promise.allSettled(pending), setTimeout(drainMs, undefined, { ref: false })]);
  await setImmediate();
  await connection.close();
}

/** Keeps the digits of the numbers in each line. One that is too long is passed on, for the SDK to refuse. */
function exactLines(): Transform {
  let rest = "";
  return new Transform({
    decodeStrings: false,
    transform(text: string, _encoding, done) {
      const lines = text.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() as string;
      for (const line of lines) this.push(`${withStandIns(line)}\n`);
      if (rest.length > longestLine) {
        this.push(rest);
        rest = "";
      }
      done();
    },
  });
}
