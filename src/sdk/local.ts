import { readFileSync } from "node:fs";
import { localHome, type ServerFile } from "../contract/local-home.js";
import { type Environment, setting } from "../contract/settings.js";
import { ConnectionError } from "./errors.js";
import type { Connect } from "./transport.js";

export interface ConnectOptions {
  /** Default: `COPPICE_ENDPOINT`, or else the server on this machine. */
  endpoint?: string | undefined;
  /** Default: the narrowest configured credential, or else, for the server on this machine only, its owner's. */
  token?: string | undefined;
  /** Where settings are read. Default: `process.env`. */
  env?: Environment | undefined;
  /** Called when no endpoint is configured and no server runs on this machine. */
  startServer?: (() => Promise<ServerFile>) | undefined;
}

/** The server that runs on this machine's home, if any. */
export function runningServer(env: Environment): ServerFile | undefined {
  try {
    const server = JSON.parse(readFileSync(localHome(env).serverFile, "utf8")) as ServerFile;
    // A killed server leaves its file behind. Its pid may by now be a zombie's, which has no command line, or
    // another program's, and the owner's token must not go to whoever has the port now.
    return readFileSync(`/proc/${server.pid}/cmdline`, "utf8").split("\0").includes("serve") ? server : undefined;
  } catch {
    return undefined;
  }
}

export function configuredConnection({ env = process.env, startServer, ...given }: ConnectOptions = {}): Connect {
  const endpoint = given.endpoint ?? setting(env, "ENDPOINT");
  const token =
    given.token ?? setting(env, "API_KEY") ?? setting(env, "IDENTITY_CREDENTIAL") ?? setting(env, "OPERATOR_TOKEN");
  if (endpoint) return () => ({ endpoint, token });

  return async () => {
    const home = localHome(env);
    const server = runningServer(env) ?? (await startServer?.());
    if (!server) {
      throw new ConnectionError(
        `No Coppice server runs on ${home.dir}. Start one with \`coppice serve\`, or set COPPICE_ENDPOINT.`,
      );
    }
    return { endpoint: server.url, token: token ?? readFileSync(home.ownerToken, "utf8").trim() };
  };
}
