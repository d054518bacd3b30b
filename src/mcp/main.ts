import type { ServerFile } from "../contract/local-home.js";
import type { Environment } from "../contract/settings.js";
import { Client } from "../sdk/client.js";
import { configuredConnection } from "../sdk/local.js";
import { httpSettings } from "./http-settings.js";
import { serveStdio } from "./stdio.js";

type StartServer = () => Promise<ServerFile>;

/** All of `coppice mcp`: stdio, or HTTP when a port is given or set. */
export async function runMcp(options: {
  env: Environment;
  startServer?: StartServer;
  port?: number;
  host?: string;
}): Promise<void> {
  const { env } = options;
  const startServer = options.startServer && oneAtATime(options.startServer);
  const clientFor = (token?: string) => new Client(configuredConnection({ env, startServer, token }));

  const http = httpSettings(env, options);
  if (http) return (await import("./listener.js")).listen(http, clientFor);

  await serveStdio(clientFor(), new Client(configuredConnection({ env, passive: true })).servers.tools);
  // The streams of commands that the client left running would keep this process for as long as they run.
  await new Promise((flushed) => process.stdout.write("", flushed));
  process.exit(0);
}

/** Calls that find no server at the same moment share one start. */
function oneAtATime(start: StartServer): StartServer {
  let starting: Promise<ServerFile> | undefined;
  return () => {
    starting ??= start().finally(() => {
      starting = undefined;
    });
    return starting;
  };
}
