import { Refusal } from "../../src/contract/errors.js";
import { parseExact, stringifyExact } from "../../src/contract/exact-json.js";
import type { PageToken } from "../../src/contract/sign-in.js";
import { sessionKey } from "../../src/contract/sign-in-terms.js";
import { Client } from "../../src/sdk/client.js";
import type { TaskOptions } from "../../src/sdk/task.js";

let held: { token: Promise<string>; renewAtMs: number } | undefined;

/** The page's bearer, which the session's cookie and key are traded for. It is short-lived, and kept only in memory. */
function bearer(): Promise<string> {
  if (held && held.renewAtMs > Date.now()) return held.token;
  const asked = { token: trade(), renewAtMs: Infinity };
  held = asked;
  return asked.token;

  async function trade() {
    try {
      const headers = { [sessionKey.header]: localStorage.getItem(sessionKey.item) ?? "" };
      const response = await reach("/signin/token", { method: "POST", headers });
      if (response.status === 401) return await signIn();
      const { token, expires_at_ms } = await answerOf<PageToken>(response);
      // By the server's clock, since the browser's may be wrong.
      const leftMs = expires_at_ms - Date.parse(response.headers.get("date") ?? "");
      asked.renewAtMs = Date.now() + leftMs / 2;
      return token;
    } catch (error) {
      held = undefined;
      throw error;
    }
  }
}

function signIn(): Promise<never> {
  location.assign(`/signin?${new URLSearchParams({ next: location.pathname + location.search })}`);
  return new Promise(() => {});
}

/** A refused bearer is not sent again. If the sign-in itself is over, the next trade finds that out. */
async function reach(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init).catch((cause) => {
    init.signal?.throwIfAborted();
    throw new Error("The server is not answering.", { cause });
  });
  if (response.status === 401) held = undefined;
  return response;
}

async function answerOf<Answer>(response: Response): Promise<Answer> {
  const body = (await response
    .text()
    .then(parseExact)
    .catch(() => undefined)) as Awaited<ReturnType<Response["json"]>>;
  if (response.ok && body) return body;
  if (typeof body?.error === "string") throw new Refusal(response.status, body);
  throw new Error(body?.reason ?? body?.error?.message ?? `The server answered HTTP ${response.status}.`);
}

// The SDK refuses plain http beyond loopback. A page that came that way is past such care, so it is sent paths alone.
const clientWith = (more: RequestInit) =>
  new Client(
    async () => ({ endpoint: "https://coppice", token: await bearer() }),
    (url, init) => reach(url.replace("https://coppice", ""), { ...init, ...more }),
  );

export const client = clientWith({});

/** Over HTTP/1.1 a browser sends no stream, which is what the SDK would give it. A file it reads from disk as it goes. */
export const importImage = (archive: File, name: string, options: TaskOptions) =>
  clientWith({ body: archive }).images.import(new Uint8Array(), name, options);

/** A route of the gateway: a GET, or with a body a POST. */
export async function gateway<Answer>(path: string, body?: object, more: RequestInit = {}): Promise<Answer> {
  const headers = { authorization: `Bearer ${await bearer()}`, "content-type": "application/json", ...more.headers };
  const sent = body && { method: "POST", body: stringifyExact(body) };
  return answerOf(await reach(path, { ...sent, ...more, headers }));
}

/** A socket of the gateway. */
export async function openSocket(path: string, query: Record<string, string>): Promise<WebSocket> {
  return new WebSocket(`${path}?${new URLSearchParams(query)}`, ["revka.v1", `bearer.${await bearer()}`]);
}
