import { ProtocolError, ProtocolErrorCode, Server, type ServerContext } from "@modelcontextprotocol/server";
import type { Action } from "../contract/accounts.js";
import { version } from "../contract/version.js";
import type { Client } from "../sdk/client.js";
import { throttleProgress } from "./progress.js";
import { clip } from "./text.js";
import { callTool, findTool, listTools } from "./toolbox.js";

const instructions = `Coppice gives you Linux environments whose files persist and that fork in milliseconds. The loop:
1. create_environment, with \`repo\` to clone into /root/work. list_environments shows those that already exist.
2. run_command to install and build, once. It has no shell unless you pass ["sh", "-c", "..."].
3. checkpoint_environment to fork before a risky change, or with \`count\` to try several things. Forks copy files, never processes.
4. To show an app, start it in the background (["sh", "-c", "npm run dev >/tmp/dev.log 2>&1 &"]), then expose_port for a link.
5. pause_environment when done: processes end, files stay, and the next command wakes it. delete_environment archives it for good.
UNKNOWN is neither success nor failure. Do not run the command again: get_environment has its real outcome.`;

/** Whom a connection or a request acts as. */
export interface Caller {
  client: Client;
  actions(): Promise<Action[]>;
}

export function callerOf(client: Client): Caller {
  return { client, actions: async () => (await client.info()).actions };
}

/** What differs between transports. */
export interface Channel {
  /** Runs a request's work, with a signal that aborts at whatever this transport counts as a cancellation. */
  supervise<Result>(request: ServerContext["mcpReq"], work: (signal: AbortSignal) => Promise<Result>): Promise<Result>;
  /** Whether notifications can reach the caller before the answer. */
  streams: boolean;
}

/** Cheap enough to make for each request. The SDK's `McpServer` would convert every schema each time. */
export function createServer({ client, actions }: Caller, channel: Channel): Server {
  const server = new Server(
    { name: "coppice", title: "Coppice", version },
    { capabilities: { tools: {} }, instructions },
  );

  server.setRequestHandler("tools/list", (_request, { mcpReq }) =>
    channel.supervise(mcpReq, async () => ({ tools: listTools(await actions()) })),
  );

  server.setRequestHandler("tools/call", async ({ params }, { mcpReq }) => {
    const tool = findTool(params.name);
    if (!tool) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `Unknown tool: ${clip(params.name, 200)}`);

    const progressToken = params._meta?.progressToken;
    const reporter =
      progressToken === undefined || !channel.streams
        ? undefined
        : throttleProgress((event) => {
            // This fails only when the caller has gone, which is no reason to disturb the call.
            mcpReq.notify({ method: "notifications/progress", params: { progressToken, ...event } }).catch(() => {});
          });
    const progress = reporter?.report ?? (() => {});
    try {
      return await channel.supervise(mcpReq, (signal) => {
        signal.addEventListener("abort", () => reporter?.stop());
        return callTool(tool, params.arguments ?? {}, { client, signal, progress });
      });
    } finally {
      reporter?.stop();
    }
  });

  return server;
}
