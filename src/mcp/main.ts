import { PassThrough } from "node:stream";
import type { ServerFile } from "../contract/local-home.js";
import type { Environment } from "../contract/settings.js";
import { Client } from "../sdk/client.js";
import { configuredConnection, localCredentials } from "../sdk/local.js";
import type { Fetch } from "../sdk/transport.js";
import { callerOf } from "./caller.js";
import { httpSettings } from "./http-settings.js";
import { answerOpening } from "./opening.js";

type StartServer = () => Promise<ServerFile>;

/** All of `coppice mcp`: stdio, or HTTP when a port is given or set. */
export async function runMcp(options: {
  env: Environment;
  fetch: Fetch;
  startServer?: StartServer;
  port?: number;
  host?: string;
}): Promise<void> {
  const { env, fetch, startServer } = options;
  // Someone who brings a token of their own is not lent this user's registry credentials.
  const clientFor = (token?: string) =>
    new Client(configuredConnection({ env, startServer, token }), fetch, token ? undefined : localCredentials(env));

  const http = httpSettings(env, options);
  if (http) return (await import("./listener.js")).listen(http, clientFor);

  const watched = new Client(configuredConnection({ env, passive: true }), fetch).servers.relayedTools;
  const caller = { ...callerOf(clientFor()), watched };
  // At the end of its input the SDK drops what it has not answered, which would leave `echo ... | coppice mcp` mute.
  const input = process.stdin.pipe(new PassThrough(), { end: false });
  const ended = new Promise<void>((resolve) => process.stdin.once("end", resolve).once("error", () => resolve()));
  const listed = await answerOpening(caller, input, ended);
  await (await import("./stdio.js")).serveStdio(caller, { input, ended, listed, env });
  // The streams of commands that the client left running would keep this process for as long as they run.
  await new Promise((flushed) => process.stdout.write("", flushed));
  process.exit(0);
}
