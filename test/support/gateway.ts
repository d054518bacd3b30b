import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import WebSocket from "ws";

export const announcement = (server) => JSON.parse(readFileSync(join(server.home, "mcp.json"), "utf8"));
export const listenerOf = (server) => new URL(announcement(server).url).origin;

/** A GET, or a POST when there is a body. */
export function ask(url, bearer, body = undefined, headers = {}) {
  return fetch(url, {
    method: body === undefined ? "GET" : "POST",
    headers: { "content-type": "application/json", ...(bearer && { authorization: `Bearer ${bearer}` }), ...headers },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
}

export async function answerOf(asked) {
  const response = await asked;
  return { status: response.status, body: await response.json() };
}

export const toolCall = (name, args = {}, _meta = undefined) => ({
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: { name, arguments: args, _meta },
});
export const toolList = { jsonrpc: "2.0", id: 1, method: "tools/list" };

/** A message in a session, on the listener. */
export function inSession(server, { session_id, token }, message) {
  return answerOf(ask(`${listenerOf(server)}/mcp`, token, message, { "x-revka-session": session_id }));
}

export const textOf = ({ body }) => body.result.content[0].text;

export async function pair(server, headers = {}) {
  const { code } = await server.client.pairingCode();
  return (await answerOf(ask(`${server.url}/pair`, null, "", { "x-pairing-code": code, ...headers }))).body.token;
}

/** Gathers an event stream in the background. */
export function gather(response) {
  const stream = {
    text: "",
    events: () => [...stream.text.matchAll(/^data: (.+)\n/gm)].map(([, json]) => JSON.parse(json)),
  };
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = async () => {
    for (let next = await reader.read(); !next.done; next = await reader.read()) stream.text += next.value;
  };
  stream.ended = read().catch(() => "broke");
  onTestFinished(() => reader.cancel().catch(() => {}));
  return stream;
}

/** Resolves to the open socket, which gathers its `frames`; or to the status with which it was refused. */
export function openSocket(server, path, { bearer = server.token, protocols = [], headers = {} } = {}) {
  const options = { headers: { ...(bearer && { authorization: `Bearer ${bearer}` }), ...headers } };
  const socket = new WebSocket(server.url + path, protocols, options);
  Object.assign(socket, { frames: [], closed: once(socket, "close").catch(() => {}) });
  socket.on("message", (data, binary) => socket.frames.push(binary ? data : String(data)));
  onTestFinished(() => socket.terminate());
  return new Promise((resolve, reject) => {
    socket.on("open", () => resolve(socket)).on("error", reject);
    socket.on("unexpected-response", (_request, { statusCode }) => resolve(statusCode));
  });
}

export const eventsPath = ({ session_id, token }) => `/ws/mcp/events?session_id=${session_id}&mcp_token=${token}`;
