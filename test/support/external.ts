import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const require = createRequire(import.meta.url);

export const fixture = (name) => resolve("test/fixtures/mcp-servers", name);
export const everything = require.resolve("@modelcontextprotocol/server-everything/dist/index.js");
export const stdio = (name, ...args) => ({ name, transport: "stdio", command: process.execPath, args });
export const shell = (name, script) => ({ name, transport: "stdio", command: "sh", args: ["-c", script] });

/** The fixture plain.mjs, from a copy that a normal user can read. */
export function plain(server, name, ...args) {
  const copy = join(server.dir, "plain.mjs");
  copyFileSync(fixture("plain.mjs"), copy);
  return stdio(name, copy, ...args);
}

export const textOf = (result) => result.content[0].text;

/** Every process of the machine whose command line holds `mark`, since one that escaped could be anywhere. */
export function marked(mark) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(mark);
    } catch {
      return false;
    }
  });
}

/** Runs a Node program that serves HTTP, until the test ends. */
export async function listening(args, port = 0) {
  const options = { env: { PORT: String(port) }, stdio: ["ignore", "pipe", "ignore"] };
  const child = spawn(process.execPath, ["--import", fixture("on-loopback.mjs"), ...args], options);
  const exited = once(child, "exit");
  const stop = () => {
    child.kill("SIGKILL");
    return exited;
  };
  onTestFinished(stop);
  const said = await new Promise((found) =>
    createInterface(child.stdout).on("line", (line) => line.startsWith("port ") && found(line)),
  );
  return { origin: `http://127.0.0.1:${said.slice(5)}`, port: said.slice(5), stop };
}

/** A Streamable HTTP server that notes each request. `intercept` answers in its place by returning something. */
export async function httpServer(intercept = () => undefined) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const message = request.method === "POST" ? await json(request) : {};
    requests.push({ url: request.url, headers: request.headers, method: message.method ?? request.method });
    if (intercept(request, response, message)) return;
    if (message.id === undefined) return response.writeHead(request.method === "POST" ? 202 : 405).end();
    const result = {
      initialize: {
        protocolVersion: "2025-03-26",
        capabilities: { tools: {} },
        serverInfo: { name: "web", version: "1" },
      },
      "tools/list": { tools: [{ name: "hello", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: "hello" }] },
    }[message.method];
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": `s${requests.length}` });
    response.end(JSON.stringify({ jsonrpc: "2.0", id: message.id, result }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, requests };
}
