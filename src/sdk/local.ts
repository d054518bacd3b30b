import { readFileSync } from "node:fs";
import { localHome, offLinuxRemedy, type ServerFile } from "../contract/local-home.js";
import { type Environment, setting } from "../contract/settings.js";
import { ConnectionError } from "./errors.js";
import { type Login, savedLogin } from "./login/saved.js";
import { type Connect, type CredentialsFor, parseEndpoint } from "./transport.js";

export interface ConnectOptions {
  /** Default: `COPPICE_ENDPOINT`, or else the saved login's server, or else the one on this machine. */
  endpoint?: string | undefined;
  /** Default: the narrowest configured credential, or else the login's or the owner's, each for its own server only. */
  token?: string | undefined;
  /** Where settings are read. Default: `process.env`. */
  env?: Environment | undefined;
  /** False leaves what `coppice login` saved aside. */
  login?: boolean | undefined;
  /** True starts no server at the other end of an ssh login. */
  passive?: boolean | undefined;
  /** Called when no endpoint is configured and no server runs on this machine. */
  startServer?: (() => Promise<ServerFile>) | undefined;
}

/** The server that runs on this machine's home, if any. */
export function runningServer(env: Environment): ServerFile | undefined {
  try {
    const server = JSON.parse(readFileSync(localHome(env).serverFile, "utf8")) as ServerFile;
    // A killed server leaves its file behind. Its pid may by now be a zombie's, which has no command line, or
    // another program's.
    return readFileSync(`/proc/${server.pid}/cmdline`, "utf8").split("\0").includes("serve") ? server : undefined;
  } catch {
    return undefined;
  }
}

export const localCredentials =
  (env: Environment = process.env): CredentialsFor =>
  async (registry) =>
    (await import("./docker-credentials.js")).dockerCredentials(env, registry);

export function configuredToken(env: Environment): string | undefined {
  return setting(env, "API_KEY") ?? setting(env, "IDENTITY_CREDENTIAL") ?? setting(env, "OPERATOR_TOKEN");
}

/** Where a login's server is reached just now. */
export async function endpointOf({ url, tunnel }: Login, env: Environment, verb: "find" | "start"): Promise<string> {
  if (!tunnel) return url;
  return (await (await import("./login/tunnel.js")).reachTunnel({ url, tunnel }, env, verb)).endpoint;
}

export function configuredConnection({ env = process.env, startServer, ...given }: ConnectOptions = {}): Connect {
  const endpoint = given.endpoint ?? setting(env, "ENDPOINT");
  const token = given.token ?? configuredToken(env);
  const readLogin = () => (given.login === false ? undefined : savedLogin(env));
  if (endpoint) {
    return () => {
      const login = token === undefined ? readLogin() : undefined;
      return { endpoint, ...(login?.url === parseEndpoint(endpoint) ? tokenOf(login) : { token }) };
    };
  }

  let loggedInTo: string | undefined;
  return async () => {
    const login = readLogin();
    if (login) {
      loggedInTo = login.url;
      const endpoint = await endpointOf(login, env, given.passive ? "find" : "start");
      return { endpoint, ...(token === undefined ? tokenOf(login) : { token }) };
    }
    // An agent that is at work must not find itself the owner of another server.
    if (loggedInTo) {
      throw new ConnectionError(
        `This machine has logged out of ${loggedInTo}. Run \`coppice login ${loggedInTo}\`, or restart this program.`,
      );
    }
    const home = localHome(env);
    const server = runningServer(env) ?? (await startServer?.());
    if (!server) {
      throw new ConnectionError(
        process.platform === "linux"
          ? `No Coppice server runs on ${home.dir}. Start one with \`coppice serve\`, or use another: \`coppice login URL\`, or COPPICE_ENDPOINT.`
          : `Coppice's server needs Linux, and this machine is not logged in to one. ${offLinuxRemedy}`,
      );
    }
    return { endpoint: server.url, token: token ?? readFileSync(home.ownerToken, "utf8").trim() };
  };
}

function tokenOf({ token, url }: Login) {
  return { token, renewal: `This machine's login is no longer accepted. Run \`coppice login ${url}\`.` };
}
