import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { vi } from "vitest";

export const modernRevision = "2026-07-28";

async function connect(transport, revision) {
  const choice =
    revision === modernRevision
      ? { versionNegotiation: { mode: { pin: revision } } }
      : revision && { supportedProtocolVersions: [revision] };
  const client = new Client({ name: "coppice-tests", version: "1.0.0" }, { ...choice });
  await client.connect(transport);
  return {
    client,
    /** `options` are the official client's: `signal`, `onprogress`, `timeout`. */
    async call(name, args = {}, options = {}) {
      const result = await client.callTool({ name, arguments: args }, { timeout: 600_000, ...options });
      const text = result.content.map((part) => part.text).join("\n");
      return { text, isError: result.isError ?? false, structuredContent: result.structuredContent };
    },
    close: () => client.close(),
  };
}

/** The official client, on a `coppice mcp` of its own. */
export function connectStdio(server, { revision = undefined, env = {} } = {}) {
  const command = server.command(["mcp"]);
  return connect(new StdioClientTransport({ ...command, env: { ...command.env, ...env } }), revision);
}

export function connectHttp(url, token, { revision = undefined } = {}) {
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  return connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }), revision);
}

/** `coppice mcp` on a free port. */
export async function listenHttp(server, { args = ["--port", "0"], env = {} } = {}) {
  const child = server.spawn(["mcp", ...args], env);
  const exited = once(child, "exit");
  const url = await new Promise((resolve, reject) => {
    let said = "";
    child.stderr.on("data", (data) => {
      said += data;
      const found = /http:\S+\/mcp/.exec(said);
      if (found) resolve(found[0]);
    });
    child.on("close", () => reject(new Error(`coppice mcp ended: ${said}`)));
  });
  return {
    url,
    async close() {
      child.kill();
      await exited;
    },
  };
}

export const shell = (script) => ["sh", "-c", script];

/** A command that says "waiting", waits until it is released, and then says "done". */
export function gate(workspace) {
  const tag = randomUUID();
  const find = async () => (await workspace.jobs()).find((job) => job.argv.join().includes(`until [ -e /tmp/${tag}`));
  const until = (reached) => vi.waitUntil(async () => reached(await find()), { timeout: 20_000, interval: 20 });
  return {
    args: {
      environment: workspace.name,
      argv: shell(`echo waiting; until [ -e /tmp/${tag} ]; do sleep 0.02; done; echo done`),
    },
    started: () => until((job) => job),
    release: () => workspace.run(["touch", `/tmp/${tag}`]),
    outcome: () => until((job) => job?.outcome),
  };
}
