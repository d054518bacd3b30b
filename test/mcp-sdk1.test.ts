import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { gate, listenHttp, shell } from "./support/mcp.js";
import { eventually, startServer } from "./support/server.js";

const server = await startServer();
const listener = await listenHttp(server);
const app = await server.client.create({ name: "app" });

afterAll(async () => {
  await listener.close();
  await server.close();
});

const overHttp = (url) =>
  new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: { authorization: `Bearer ${server.token}` } },
  });

describe.each([
  ["stdio", () => new StdioClientTransport(server.command(["mcp"]))],
  ["coppice mcp --port", () => overHttp(listener.url)],
  ["the server's /mcp", () => overHttp(`${server.url}/mcp`)],
])("a client of SDK 1.x, on %s", (_name, transport) => {
  async function connect() {
    const client = new Client({ name: "coppice-tests", version: "1.0.0" });
    const errors = [];
    client.onerror = (error) => errors.push(error);
    await client.connect(transport());
    onTestFinished(() => client.close());
    const run = (args, options = {}) => client.callTool({ name: "run_command", arguments: args }, undefined, options);
    return { client, run, errors };
  }

  test("lists and calls tools, and tells a refusal from a protocol error", async () => {
    const { client, run, errors } = await connect();
    expect(client.getServerVersion().name).toBe("coppice");
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("run_command");
    const { content } = await run({ environment: "app", argv: shell("echo héllo") });
    expect(content[0].text).toMatch(/^exit code 0[\s\S]*héllo/);
    expect(await run({ environment: "nowhere", argv: ["true"] })).toMatchObject({ isError: true });
    await expect(client.callTool({ name: "no_such_tool" })).rejects.toMatchObject({ code: ErrorCode.InvalidParams });
    expect(errors).toEqual([]);
  });

  test("gets progress while a command runs, and then its result", async () => {
    const { run } = await connect();
    const command = gate(app);
    const lines = [];
    const result = run(command.args, { onprogress: ({ message }) => lines.push(message) });
    await eventually(() => expect(lines).toContain("waiting"));
    await command.release();
    expect((await result).content[0].text).toMatch(/^exit code 0[\s\S]*waiting\ndone/);
  });

  test("kills a command by cancelling its call", async () => {
    const { client, run } = await connect();
    const command = gate(app);
    const cancel = new AbortController();
    const result = run(command.args, { signal: cancel.signal });
    await command.started();
    cancel.abort();
    await expect(result).rejects.toThrow();
    expect(await command.outcome()).toMatchObject({ ended_by: "cancel" });
    expect(await client.ping()).toEqual({});
  });
});
