import { createHash, randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { text } from "node:stream/consumers";
import type { IdentitySession } from "../../contract/accounts.js";
import { Refusal } from "../../contract/errors.js";
import { defaults } from "../../contract/limits.js";
import { localHome } from "../../contract/local-home.js";
import { setting } from "../../contract/settings.js";
import { version } from "../../contract/version.js";
import { Client } from "../../sdk/client.js";
import { configuredToken } from "../../sdk/local.js";
import { type Login, saveLogin, type TunnelPlan } from "../../sdk/login/saved.js";
import { closeTunnel, reachTunnel } from "../../sdk/login/tunnel.js";
import { quickFetch } from "../../sdk/quick-fetch.js";
import { parseEndpoint, Transport } from "../../sdk/transport.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import { readHidden } from "../hidden-input.js";
import { standardInput } from "../input.js";
import { previousLogin, revoke } from "./log-out.js";
import { parseSshUrl } from "./ssh-url.js";

export interface SshOptions {
  port?: number | undefined;
  shared?: number | true | undefined;
  remoteCommand?: string | undefined;
  remoteHome?: string | undefined;
}

/** A login that has been checked, and where its server is reached just now. */
type Entered = { login: Login; endpoint: string };

const clientAt = (endpoint: string, token: string) => new Client(() => ({ endpoint, token }), quickFetch);

/** The login before stays as it is unless the new one works. */
export async function logIn(given: string, options: SshOptions, context: Context): Promise<void> {
  const { env, output } = context;
  const previous = previousLogin(env);
  const old = previous === "damaged" ? undefined : previous;
  const { login, endpoint } = /^ssh:/i.test(given)
    ? await enterBySsh(given, options, old, context)
    : await enterDirectly(given, options);
  const info = await clientAt(endpoint, login.token).info();
  try {
    saveLogin(env, login);
  } catch (error) {
    await leave(login, undefined, context);
    const detail = `Cannot save the login in ${localHome(env).dir} (${(error as Error).message}).`;
    throw new Failure("failed", detail, "Set COPPICE_HOME to a directory of yours.");
  }
  if (old) await leave(old, login, context);

  const { user_id, user_name, role } = info;
  output.result(
    { url: login.url, endpoint, user_id, user_name, role, device_id: login.device ?? null },
    `Logged in to ${login.url} as ${user_name}${role ? `, with a key of the role ${role}` : ""}.`,
  );
  if (login.tunnel) output.note(`The tunnel is at ${endpoint}, and stays open until \`coppice logout\`.`);
  if (setting(env, "ENDPOINT")) output.note("COPPICE_ENDPOINT is set, and wins over this login. Unset it.");
  else if (configuredToken(env)) output.note("A credential is set in the environment, and wins over this login's.");
  else output.note("Next: `coppice connect claude` adds it to an agent, and `coppice open` signs a browser in.");
}

/** Ends what the next login does not go on using. */
async function leave(old: Login, next: Login | undefined, { env, output }: Context): Promise<void> {
  if (old.device && old.token !== next?.token) {
    const warning = await revoke(next && isSameServer(old, next) ? { ...old, tunnel: next.tunnel } : old, env);
    output.note(warning ?? `The token for ${old.url} that this replaces is revoked, with all that was made with it.`);
  }
  if (old.tunnel) await closeTunnel(old.tunnel);
}

function isSameServer(one: Login, other: Pick<Login, "url" | "tunnel">): boolean {
  const place = (plan?: TunnelPlan) => (plan?.shared ? plan.address : plan?.remoteHome);
  return one.url === other.url && place(one.tunnel) === place(other.tunnel);
}

async function enterDirectly(given: string, options: SshOptions): Promise<Entered> {
  const refuse = (detail: string, remedy: string) => new Failure("invalid_usage", detail, remedy);
  if (Object.values(options).some((value) => value !== undefined)) {
    throw refuse("Those options are for an ssh:// URL.", "Leave them out, or give ssh://HOST.");
  }
  if (/^cp[a-z]_|^\d{6}$/.test(given)) {
    throw refuse("A credential is never an argument.", "Give the server's URL, and the credential when asked.");
  }
  if (/^[^/]*@/.test(given.replace(/^\w+:\/\//, ""))) {
    throw refuse("The URL holds a user's name.", "For ssh, give ssh://USER@HOST. A credential is asked for.");
  }
  const url = parseEndpoint(given);
  return { endpoint: url, login: { url, ...(await exchange(url, await askForSecret(url))) } };
}

async function enterBySsh(given: string, options: SshOptions, old: Login | undefined, context: Context) {
  const { env, output } = context;
  const { url } = parseSshUrl(given);
  const tunnel = planTunnel(url, options, old?.url === url ? old.tunnel : undefined, context);
  const input = standardInput(undefined, output);
  const piped = input && (await text(input)).trim();
  const prompts = Boolean(process.stdin.isTTY || process.stderr.isTTY);
  const reach = (verb: "find" | "start" | "pair") => reachTunnel({ url, tunnel }, env, verb, prompts);
  // It gives its port up. Should this login fail, the next call opens it again.
  if (old?.tunnel?.port === tunnel.port) await closeTunnel(old.tunnel);
  try {
    if (prompts) output.note(`Connecting to ${url} ...`);
    // Whoever brings a credential means a server that is there already.
    const {
      endpoint,
      port,
      address = tunnel.address,
      remoteHome,
      remoteProgram,
    } = await reach(piped ? "find" : "start");
    Object.assign(tunnel, { address, remoteHome, remoteProgram });
    if (port !== tunnel.port) output.note(`Another program has port ${tunnel.port}, so links hold ${port} for now.`);
    // Logging in again is how ssh gets to ask for a password, and must not cost the keys made with the token.
    if (!piped && old && isSameServer(old, { url, tunnel }) && (await isGood(endpoint, old.token))) {
      return { endpoint, login: { ...old, tunnel } };
    }
    const secret = piped || (tunnel.shared ? await askForSecret(url, input !== undefined) : (await reach("pair")).code);
    // The prompt may have taken long.
    const now = (await reach("find")).endpoint;
    return { endpoint: now, login: { url, ...(await exchange(now, secret ?? "")), tunnel } };
  } catch (error) {
    await closeTunnel(tunnel);
    throw error;
  }
}

/** With no option about the box, the same URL means the same server as before. */
function planTunnel(url: string, options: SshOptions, before: TunnelPlan | undefined, context: Context): TunnelPlan {
  const { port, shared, remoteCommand, remoteHome } = options;
  if (shared && (remoteCommand || remoteHome)) {
    throw new Failure(
      "invalid_usage",
      "--shared runs nothing on the box.",
      "Leave --remote-command and --remote-home out.",
    );
  }
  if (/[\r\n]/.test(`${remoteCommand}${remoteHome}`)) {
    throw new Failure("invalid_usage", "--remote-command and --remote-home take one line.", "Remove the line break.");
  }
  const address = `${defaults.host}:${typeof shared === "number" ? shared : defaults.port}`;
  return {
    ...((!shared && !remoteCommand && !remoteHome && before) || {
      address,
      shared: Boolean(shared),
      remoteCommand,
      remoteHome,
    }),
    // The same for a URL at every login, clear of a local server's port, and below those that systems hand out.
    port: port ?? before?.port ?? 20_000 + (createHash("sha256").update(url).digest().readUInt16BE() % 10_000),
    secret: randomBytes(32).toString("base64url"),
    program: context.programPath,
    agent: context.env.SSH_AUTH_SOCK,
  };
}

async function askForSecret(url: string, inputIsSpent = false): Promise<string> {
  const secret = inputIsSpent ? "" : (await readHidden(`Credential, API key or pairing code for ${url}: `)).trim();
  if (secret) return secret;
  throw new Failure(
    "no_credential",
    "No credential was given.",
    "An administrator makes one with `coppice user add NAME`. Where you are logged in, `coppice pair` prints a code.",
  );
}

function isGood(endpoint: string, token: string): Promise<boolean> {
  return clientAt(endpoint, token)
    .info()
    .then(
      () => true,
      (error) => (error instanceof Refusal && error.status === 401 ? false : Promise.reject(error)),
    );
}

/** Trades the secret for a token of this machine's own. An API key cannot make one, and is kept as it is. */
async function exchange(endpoint: string, secret: string): Promise<Pick<Login, "token" | "device">> {
  let code = secret.replace(/[ -]/g, "");
  const isCode = /^\d{6}$/.test(code);
  if (!isCode) {
    const client = clientAt(endpoint, secret);
    if (!(await client.info()).actions.includes("account.session")) return { token: secret };
    ({ code } = await client.pairingCode());
  }
  const label = `coppice/${version} on ${hostname().replace(/[^ -~]/g, "?")} (${process.platform})`;
  // With the credential, the code goes only to a server that has proved itself.
  const token = await new Transport(() => ({ endpoint, token: isCode ? undefined : secret }), quickFetch).pair(
    code,
    label,
  );
  const session = await new Transport(() => ({ endpoint, token }), quickFetch).json<IdentitySession>(
    "/identity/session",
    {},
  );
  return { token, device: session.principal_id };
}
