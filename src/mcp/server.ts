import { type ListToolsResult, Server, type ServerContext } from "@modelcontextprotocol/server";
import { runCall } from "./call.js";
import type { Caller } from "./caller.js";
import { feedLength } from "./feed.js";
import { introduction, toolsOf } from "./introduction.js";
import { watchTools } from "./list-watch.js";
import type { ProgressEvent } from "./progress.js";
import type { FindRoots } from "./roots.js";
import { findTool } from "./toolbox.js";

/** What differs between transports. */
export interface Channel {
  /** Runs a request's work, with a signal that aborts at whatever this transport counts as a cancellation. */
  supervise<Result>(request: ServerContext["mcpReq"], work: (signal: AbortSignal) => Promise<Result>): Promise<Result>;
  /** Whether notifications can reach the caller before the answer. */
  streams: boolean;
  /** The external tools that the client has been told of already. */
  listed?: object[] | undefined;
  /** On stdio only, where tools may work on local files. */
  findRoots?: FindRoots;
  /** Awaited between a call's last notification and its result. */
  settle?(): Promise<void>;
}

/** Cheap enough to make for each request. The SDK's `McpServer` would convert every schema each time. */
export function createServer(caller: Caller, channel: Channel): Server {
  const { serverInfo, ...options } = introduction(caller);
  const server = new Server(serverInfo, options);

  let isWatching = false;
  const watch = (external: object[]) => {
    if (caller.watched && !isWatching) void watchTools(caller.watched, external, () => server.sendToolListChanged());
    isWatching = true;
  };
  if (channel.listed) watch(channel.listed);
  server.setRequestHandler("tools/list", (_request, { mcpReq }) =>
    channel.supervise(mcpReq, async () => {
      const { tools, external } = await toolsOf(caller, channel.findRoots !== undefined);
      watch(external);
      return { tools } as ListToolsResult;
    }),
  );

  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) =>
    channel.supervise(mcpReq, async (signal) => {
      // Asked at each call, since they can change.
      const roots = findTool(params.name)?.local && channel.findRoots?.(server, mcpReq);
      if (roots && !Array.isArray(roots)) return roots;
      const acting = roots ? { ...caller, roots: async () => roots } : caller;
      const progressToken = params._meta?.progressToken;
      if (progressToken === undefined || !channel.streams) return runCall(acting, params, signal);
      let unsent = 0;
      const notify = async (event: ProgressEvent) => {
        if (unsent >= feedLength) return;
        unsent++;
        // This fails only when the caller has gone, which is no reason to disturb the call.
        await mcpReq.notify({ method: "notifications/progress", params: { progressToken, ...event } }).catch(() => {});
        unsent--;
      };
      return runCall(acting, params, signal, notify).finally(channel.settle);
    }),
  );

  return server;
}
