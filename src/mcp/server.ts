import { type ListToolsResult, Server, type ServerContext } from "@modelcontextprotocol/server";
import { version } from "../contract/version.js";
import { runCall } from "./call.js";
import type { Caller } from "./caller.js";
import { feedLength } from "./feed.js";
import { watchTools } from "./list-watch.js";
import type { ProgressEvent } from "./progress.js";
import { listTools } from "./toolbox.js";

const instructions = `Coppice gives you Linux environments whose files persist and that fork in milliseconds. The loop:
1. push_code brings the local working tree to /root/work, if that tool is listed. Or create_environment, with \`repo\` to clone.
2. run_command to install and build, once. It has no shell unless you pass ["sh", "-c", "..."]. After 50 s it gives a job for get_job.
3. checkpoint_environment with \`count\` forks it for several attempts. Change each with edit_file and write_file; see it with read_file and search_files.
4. run_many tests them all, as in environments "app-*", and gives one table. diff_environment shows what one changed.
5. pull_code brings the winner home. delete_environment archives the rest, and takes the same patterns.
To show an app: set_service, then expose_port. Services come back after a pause; plain processes do not. Idle environments pause by themselves, and keep their files.
snapshot_environment and rewind_environment undo a risky change.
UNKNOWN and STILL RUNNING are neither success nor failure. Do not run the command again: get_job has its real outcome.`;

/** What differs between transports. */
export interface Channel {
  /** Runs a request's work, with a signal that aborts at whatever this transport counts as a cancellation. */
  supervise<Result>(request: ServerContext["mcpReq"], work: (signal: AbortSignal) => Promise<Result>): Promise<Result>;
  /** Whether notifications can reach the caller before the answer. */
  streams: boolean;
  /** Awaited between a call's last notification and its result. */
  settle?(): Promise<void>;
}

/** Cheap enough to make for each request. The SDK's `McpServer` would convert every schema each time. */
export function createServer(caller: Caller, channel: Channel): Server {
  const server = new Server(
    { name: "coppice", title: "Coppice", version },
    { capabilities: { tools: caller.watched ? { listChanged: true } : {} }, instructions },
  );

  let isWatching = false;
  server.setRequestHandler("tools/list", (_request, { mcpReq }) =>
    channel.supervise(mcpReq, async () => {
      const reach = await caller.reach();
      const external = reach.actions.includes("external.use") ? await caller.external.list() : [];
      if (caller.watched && !isWatching) void watchTools(caller.watched, external, () => server.sendToolListChanged());
      isWatching = true;
      return { tools: [...listTools(reach, caller.roots !== undefined), ...external] } as ListToolsResult;
    }),
  );

  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) =>
    channel.supervise(mcpReq, async (signal) => {
      const progressToken = params._meta?.progressToken;
      if (progressToken === undefined || !channel.streams) return runCall(caller, params, signal);
      let unsent = 0;
      const notify = async (event: ProgressEvent) => {
        if (unsent >= feedLength) return;
        unsent++;
        // This fails only when the caller has gone, which is no reason to disturb the call.
        await mcpReq.notify({ method: "notifications/progress", params: { progressToken, ...event } }).catch(() => {});
        unsent--;
      };
      return runCall(caller, params, signal, notify).finally(channel.settle);
    }),
  );

  return server;
}
