import { createHash, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { Agent, type ClientRequestArgs, type IncomingMessage, request } from "node:http";
import { connect, type Socket } from "node:net";
import { json } from "node:stream/consumers";
import { refusal } from "../contract/errors.js";
import { proof, proofTls, routeOf, signatureOf, tlsKeyOf, tokenIdLength } from "../contract/proof.js";
import { ConnectionError, Unproved } from "./errors.js";

/** A server that is starting keeps its first connections waiting. */
const patienceMs = 300_000;
/** The server closes a connection after 65 s of rest. */
const idleMs = 30_000;

interface Target {
  url: URL;
  token: string;
  signal?: AbortSignal | null | undefined;
}

type Options = ClientRequestArgs & { target: Target };

/** Keeps connections for each token apart, and hands out only those on which the server has proved to know it. */
class ProvingAgent extends Agent {
  override getName(options: Options): string {
    return `${super.getName(options)} ${options.target.token}`;
  }

  override createConnection({ target }: Options, done?: (error: Error | null, socket: Socket) => void): undefined {
    provedConnection(target).then((socket) => done?.(null, socket), done as (error: Error) => void);
  }
}

const agent = new ProvingAgent({ keepAlive: true, timeout: idleMs });

/** Credentials, devices' tokens and API keys: what the server keeps a hash of. Over https its certificate is the proof. */
const needsProof = (url: string, token = "") => url.startsWith("http:") && /^cp[cdk]_[\w-]{43}$/.test(token);

/** Options of `http.request` with which a request that bears `token` goes only to the server that issued it. */
export function provedOptions(url: string, token: string | undefined, signal?: Target["signal"]): object {
  return token && needsProof(url, token) ? { agent, target: { url: new URL(url), token, signal } } : {};
}

/** For a request whose connection somebody else makes. The best to be had is a proof on the same port, just before. */
export async function proveBefore(url: string, token: string | undefined, signal?: Target["signal"]): Promise<void> {
  if (!token || !needsProof(url, token)) return;
  const socket = await provedConnection({ url: new URL(url), token, signal });
  socket.destroy();
  if (!("encrypted" in socket)) return;
  throw new ConnectionError(
    `${new URL(url).origin} leads to Coppice through another program, which a \`fetch\` of your own would show the credential to. ` +
      "Leave that option out, or use https.",
  );
}

/** See contract/proof.ts. */
async function provedConnection(target: Target): Promise<Socket> {
  const { url, signal } = target;
  signal?.throwIfAborted();
  const socket = connect({ host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || 80), noDelay: true });
  const abort = () => socket.destroy(new Error("cancelled"));
  const timer = setTimeout(() => socket.destroy(new Error(`silent for ${patienceMs / 1000} s`)), patienceMs);
  signal?.addEventListener("abort", abort);
  try {
    await once(socket, "connect");
    return await challenge(socket, target).catch((cause: Error) => {
      if (cause instanceof ConnectionError || cause.name === "Refusal") throw cause;
      throw unproved(url, cause.message);
    });
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

async function challenge(socket: Socket, target: Target): Promise<Socket> {
  const { url, token } = target;
  const hash = createHash("sha256").update(token).digest("hex");
  const text = `${hash.slice(0, tokenIdLength)} ${randomUUID()} ${routeOf(socket, "client")}`;
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const headers = { host: url.host, connection: "upgrade", upgrade: proof.protocol, [proof.header]: text };
    request({ path: proof.path, headers, createConnection: () => socket })
      .on("upgrade", resolve)
      .on("response", resolve)
      .on("error", reject)
      .end();
  });
  if (answer.statusCode !== 101) throw await failureOf(answer, target);

  const signature = answer.headers[proof.header];
  if (signature === undefined) return encrypt(socket, tlsKeyOf(hash, text));
  const [given, right] = [Buffer.from(String(signature)), Buffer.from(signatureOf(hash, text))];
  if (given.length === right.length && timingSafeEqual(given, right)) return socket;
  throw unproved(url, "its signature is wrong");
}

async function encrypt(socket: Socket, psk: Buffer): Promise<Socket> {
  // An error from here on closes the socket, which TLS then reports.
  socket.on("error", () => {});
  const secure = (await import("node:tls")).connect({
    ...proofTls,
    socket,
    pskCallback: () => ({ psk, identity: proof.protocol }),
    rejectUnauthorized: true,
    // Node asks this only of a server that has offered a certificate in place of the key.
    checkServerIdentity: () => new Error("it showed a certificate"),
  });
  await new Promise((resolve, reject) => {
    secure.on("secureConnect", resolve).on("error", reject);
    secure.on("close", () => reject(new Error("it closed the connection")));
  });
  return secure;
}

/** Whoever answered has proved nothing, so none of their words reach a person or a model. */
async function failureOf(answer: IncomingMessage, { url, token }: Target): Promise<Error> {
  const { socket, statusCode: status } = answer;
  socket.on("data", () => socket.bytesRead > 65_536 && socket.destroy());
  const code = ((await json(answer).catch(() => undefined)) as { error?: unknown } | undefined)?.error;
  if (code === "no_lead" || code === "https_required") return refusal(code);
  if (code !== "no_authority") return unproved(url, `it answered HTTP ${status}`);
  const detail = `The server at ${url.origin} does not know that token, so it was not sent.`;
  return refusal(token.startsWith("cpk_") ? "api_key_unknown" : "no_authority", { detail });
}

const unproved = ({ origin }: URL, why: string) =>
  new Unproved(
    `Nothing was sent to ${origin}, which did not prove that it is your Coppice server (${why}). ` +
      "If the server is down, start it, and see whether another program has its port. " +
      "If it is an older release, upgrade it and run `coppice stop` on its machine.",
  );
