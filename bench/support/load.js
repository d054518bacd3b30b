import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";

const clients = 32;
const roundMs = 2000;
const protocolVersion = "2025-06-18";

export async function post(url, message, headers, agent = undefined) {
  const all = { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers };
  const [response] = await once(
    request(url, { method: "POST", headers: all, agent }).end(JSON.stringify(message)),
    "response",
  );
  return { headers: response.headers, body: await text(response) };
}

const connections = new Map();

async function connect(url, given) {
  const agent = new Agent({ keepAlive: true, timeout: 1000 });
  const params = { protocolVersion, capabilities: {}, clientInfo: { name: "bench", version: "1" } };
  const answer = await post(url, { jsonrpc: "2.0", id: 0, method: "initialize", params }, given, agent);
  const session = answer.headers["mcp-session-id"];
  const headers = { ...given, "mcp-protocol-version": protocolVersion, ...(session && { "mcp-session-id": session }) };
  await post(url, { jsonrpc: "2.0", method: "notifications/initialized" }, headers, agent);
  return { agent, headers };
}

let id = 0;

/** Each client has a connection and a session, and one call in flight. Only right answers count. */
export async function callsPerSecond(url, name, given = {}) {
  if (!connections.has(url))
    connections.set(url, await Promise.all(Array.from({ length: clients }, () => connect(url, given))));
  const began = performance.now();
  let calls = 0;
  const run = async ({ agent, headers }) => {
    for (; performance.now() - began < roundMs; calls++) {
      const message = `message ${++id}.`;
      const call = { jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: { message } } };
      const { body } = await post(url, call, headers, agent);
      if (!body.includes(message)) throw new Error(`${url} answered: ${body}`);
    }
  };
  await Promise.all(connections.get(url).map(run));
  return (calls * 1000) / (performance.now() - began);
}
