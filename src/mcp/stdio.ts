import { PassThrough } from "node:stream";
import { setImmediate, setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { SdkError, type Server } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio as serveConnection } from "@modelcontextprotocol/server/stdio";
import type { ExternalTools } from "../contract/external.js";
import type { Client } from "../sdk/client.js";
import { callerOf } from "./caller.js";
import { type Channel, createServer } from "./server.js";

/** How long requests in flight may still take once the input has ended. */
const drainMs = 5000;
/** The official clients report an error for a notification that they read together with its result. */
const settleMs = 10;

/** Serves this process's standard streams until the client goes. Commands that it leaves behind run on. */
export async function serveStdio(client: Client, watched: ExternalTools): Promise<void> {
  const pending = new Set<Promise<unknown>>();
  const channel: Channel = {
    streams: true,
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

  // At the end of its input the SDK drops what it has not answered, which would leave `echo ... | coppice mcp` mute.
  const input = process.stdin.pipe(new PassThrough(), { end: false });
  const transport = new StdioServerTransport(input, process.stdout);
  const serve = () => {
    const server: Server = createServer({ ...callerOf(client), watched, roots: () => rootsOf(server) }, channel);
    return server;
  };
  const connection = serveConnection(serve, {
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
    process.stdin.once("end", () => input.write("\n", () => resolve())).once("error", () => resolve());
  });

  // Messages reach their handlers, and answers the output, a few promises later.
  await setImmediate();
  await Promise.race([Promise.allSettled(pending), setTimeout(drainMs, undefined, { ref: false })]);
  await setImmediate();
  await connection.close();
}

/** Asked at each call, since they can change. From revision 2026-07-28 a server has no way to send this request. */
async function rootsOf(server: Server): Promise<string[]> {
  const canAsk = server.getClientCapabilities()?.roots && (server.getNegotiatedProtocolVersion() ?? "") < "2026-07-28";
  const roots = canAsk ? (await server.listRoots()).roots : [];
  return roots.length > 0 ? roots.map(({ uri }) => fileURLToPath(uri)) : [process.cwd()];
}
