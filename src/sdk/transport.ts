import { Refusal, type RefusalBody } from "../contract/errors.js";
import { stringifyExact } from "../contract/exact-json.js";
import { headers } from "../contract/headers.js";
import type { RegistryCredentials } from "../contract/images.js";
import { isLoopback } from "../contract/settings.js";
import { ConnectionError } from "./errors.js";

export interface Connection {
  endpoint: string;
  token?: string | undefined;
  /** The remedy, should the server not accept the token. */
  renewal?: string | undefined;
}

/** Asked before every request, so that a client follows a server that has restarted on another port. */
export type Connect = () => Connection | Promise<Connection>;

/** What to log in to an image registry with. */
export type CredentialsFor = (registry: string) => Promise<RegistryCredentials | undefined>;

export type Bytes = Uint8Array | AsyncIterable<Uint8Array>;

/** `?a=1&b=2`, without what is undefined. */
export function queryOf(fields: Record<string, string | number | boolean | undefined>): string {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))}`;
}

/** What the client needs of a `Response`. */
export type Reply = Pick<Response, "ok" | "status" | "body" | "json"> & { headers: Pick<Headers, "get"> };

export type Fetch = (url: string, init: RequestInit) => Reply | Promise<Reply>;

/** A bare host means https. Plain http would show the credential to the network, so it is for loopback alone. */
export function parseEndpoint(endpoint: string): string {
  const text = endpoint.includes("://") ? endpoint : `https://${endpoint}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new ConnectionError(`The endpoint "${endpoint}" is no http(s) URL. Give one like https://coppice.example.`);
  }
  if (url.protocol === "http:" && !isLoopback(url.hostname)) {
    throw new ConnectionError(
      `Refusing plain http to ${url.host}: it would show your credential to the network. Use https, or a tunnel to loopback.`,
    );
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

const neverConnected = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT|TLS|SSL/;

/** The request failed on its way, and the server may or may not have acted on it. */
export class Interrupted extends ConnectionError {}

function refusalOf(status: number, body: Partial<RefusalBody>, renewal: string | undefined): Refusal {
  const remedy = [body.remedy, status === 401 && renewal].filter(Boolean).join(" ");
  return new Refusal(status, { ...body, remedy } as RefusalBody);
}

export class Transport {
  constructor(
    private readonly connect: Connect,
    private readonly fetcher: Fetch = (url, init) => fetch(url, init),
    readonly credentialsFor?: CredentialsFor,
  ) {}

  /** A GET, or a POST when there is a body. Resolves only to a successful response. */
  async send(path: string, body?: object, signal?: AbortSignal): Promise<Reply> {
    // JSON would make it null, which for an expiry means never.
    const [mistaken] = Object.entries(body ?? {}).find(([, value]) => Number.isNaN(value)) ?? [];
    if (mistaken) throw new TypeError(`${mistaken} is NaN. Give a number, or leave it out.`);
    return this.request(`/v1${path}`, body && { type: "application/json", body: stringifyExact(body) }, signal);
  }

  /** A POST of bytes, which are read only as fast as they are sent. If the source fails, that error is thrown. */
  async upload(path: string, bytes: Bytes, signal?: AbortSignal): Promise<Reply> {
    const type = "application/octet-stream";
    if (bytes instanceof Uint8Array)
      return this.request(`/v1${path}`, { type, body: bytes as Uint8Array<ArrayBuffer> }, signal);
    const chunks = bytes[Symbol.asyncIterator]();
    let failure: unknown;
    const body = new ReadableStream<Uint8Array>({
      async pull(stream) {
        const { done, value } = await chunks.next().catch((error) => {
          failure = error;
          throw error;
        });
        if (done) stream.close();
        else stream.enqueue(value);
      },
      cancel: () => void chunks.return?.().catch(() => {}),
    });
    return this.request(`/v1${path}`, { type, body }, signal).catch((error) => Promise.reject(failure ?? error));
  }

  /** Trades a pairing code for a device's token. The list of devices shows `label`. */
  async pair(code: string, label: string): Promise<string> {
    const more = { [headers.pairingCode]: code, "user-agent": label };
    const response = await this.request("/pair", { type: "application/json", body: "{}", more });
    return ((await response.json()) as { token: string }).token;
  }

  private async request(
    path: string,
    sent: { type: string; body: RequestInit["body"]; more?: Record<string, string> } | undefined,
    signal?: AbortSignal,
  ): Promise<Reply> {
    const { endpoint, token, renewal } = await this.connect();
    const base = parseEndpoint(endpoint);
    if (token && !/^[!-~]+$/.test(token)) {
      throw new ConnectionError("The credential holds white space or other stray characters. Copy it again.");
    }
    let response: Reply;
    try {
      response = await this.fetcher(`${base}${path}`, {
        method: sent ? "POST" : "GET",
        headers: {
          ...(token && { authorization: `Bearer ${token}` }),
          ...(sent && { "content-type": sent.type, ...sent.more }),
        },
        body: sent?.body,
        // Spread, since a browser's types do not know it.
        ...{ duplex: "half" as const },
        // Unless redirects are errors, fetch keeps a copy of the whole body, to send again.
        redirect: "error",
        window: null,
        signal,
      });
    } catch (error) {
      signal?.throwIfAborted();
      // The server did not prove itself, so nothing was sent.
      if (error instanceof Refusal) throw refusalOf(error.status, error.body, renewal);
      if (error instanceof ConnectionError) throw error;
      const cause = ((error as Error).cause ?? error) as Error & { code?: string };
      const why = cause.message || cause.code;
      if (why === "unexpected redirect")
        throw new ConnectionError(`${base} answered with a redirect. Check the endpoint.`);
      if (neverConnected.test(cause.code ?? "")) {
        throw new ConnectionError(`Cannot reach Coppice at ${base} (${why}). Is the server running?`, { cause });
      }
      throw new Interrupted(`The connection to Coppice at ${base} broke before it answered (${why}).`, { cause });
    }
    if (response.ok) return response;

    const answer = (await response.json().catch(() => undefined)) as Partial<RefusalBody> | undefined;
    if (typeof answer?.error === "string") throw refusalOf(response.status, answer, renewal);
    // A proxy in front of the server answers so when it has lost the server, perhaps after passing the request on.
    const foreign = `${base} answered HTTP ${response.status}, and not as Coppice does.`;
    if (response.status >= 500) throw new Interrupted(`${foreign} The server behind it may be restarting.`);
    throw new ConnectionError(`${foreign} Check the endpoint.`);
  }

  async json<Answer>(path: string, body?: object): Promise<Answer> {
    const reply = await this.send(path, body);
    return (await reply.json().catch((cause) => {
      if (cause instanceof SyntaxError) throw cause;
      throw new Interrupted("The connection to Coppice broke in the middle of its answer.", { cause });
    })) as Answer;
  }
}
