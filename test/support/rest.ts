import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";

/** A request to /v1 as any client would make it. `bearer: null` sends no Authorization header. */
export function send(server, method, path, body = undefined, { bearer = server.token, signal = undefined } = {}) {
  return fetch(`${server.url}/v1${path}`, {
    method,
    headers: { "content-type": "application/json", ...(bearer && { authorization: `Bearer ${bearer}` }) },
    body: typeof body === "object" ? JSON.stringify(body) : body,
    signal,
  });
}

export async function call(...args) {
  const response = await send(...args);
  return { status: response.status, body: await response.json() };
}

export async function eventsOf(response) {
  return (await response.text())
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** A request with a Host header of its own, sent to loopback: Node does not resolve *.localhost. */
export async function visit(url, { method = "GET", headers = {}, body = undefined } = {}) {
  const { host, port, pathname, search } = new URL(url);
  const options = { host: "127.0.0.1", port, path: pathname + search, method, headers: { host, ...headers } };
  const [response] = await once(request({ ...options, agent: false }).end(body), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}
