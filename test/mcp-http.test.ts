import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { callerOf } from "../src/mcp/caller.js";
import { createEndpoint } from "../src/mcp/http.js";
import { connectHttp, gate, listenHttp, shell } from "./support/mcp.js";
import { startServer } from "./support/server.js";

const server = await startServer();
const listener = await listenHttp(server, { env: { COPPICE_MCP_ALLOWED_ORIGINS: "https://app.example" } });
const app = await server.client.create({ name: "app" });

afterAll(async () => {
  await listener.close();
  await server.close();
});

const both = "application/json, text/event-stream";
const list = { jsonrpc: "2.0", id: 1, method: "tools/list" };
const cancel = (requestId) => ({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } });
const runCommand = (args, _meta = undefined) => ({
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: { name: "run_command", arguments: args, _meta },
});

function request(url, body, headers = {}, signal = undefined) {
  const all = { authorization: `Bearer ${server.token}`, "content-type": "application/json", accept: both, ...headers };
  return new Request(url, {
    method: "POST",
    headers: Object.entries(all).filter(([, value]) => value !== undefined),
    body: typeof body === "string" ? body : JSON.stringify(body),
    signal,
  });
}

async function messagesOf(response) {
  const text = await response.text();
  if (!response.headers.get("content-type").startsWith("text/event-stream")) return [JSON.parse(text)];
  return [...text.matchAll(/^data: (.+)$/gm)].map(([, json]) => JSON.parse(json));
}
const resultOf = async (response) => (await messagesOf(await response)).at(-1).result.content[0].text;

describe.each([
  ["coppice mcp --port", listener.url],
  ["the server's /mcp", `${server.url}/mcp`],
])("%s", (_endpoint, url) => {
  const post = (body, headers = {}, signal = undefined) => fetch(request(url, body, headers, signal));

  test.each([
    ["application/json", "application/json"],
    ["*/*", "application/json"],
    ["", "application/json"],
    [both, "application/json"],
    ["text/event-stream", "text/event-stream"],
  ])("answers Accept: '%s' with %s, with no initialize and no session", async (accept, type) => {
    const response = await post(list, { accept });
    expect(response.headers.get("content-type")).toContain(type);
    expect(response.headers.has("mcp-session-id")).toBe(false);
    expect((await messagesOf(response))[0].result.tools[0].name).toBe("create_environment");
  });

  test("answers 405 to a GET and 202 to a notification", async () => {
    const get = await fetch(url, { headers: { authorization: `Bearer ${server.token}` } });
    expect([get.status, get.headers.get("allow")]).toEqual([405, "POST"]);
    const notified = await post({ jsonrpc: "2.0", method: "notifications/initialized" });
    expect([notified.status, await notified.text()]).toEqual([202, ""]);
  });

  test("takes 1 MiB and answers 413 to a byte more", async () => {
    const padded = (bytes) => JSON.stringify(list).padEnd(bytes);
    expect((await post(padded(2 ** 20))).status).toBe(200);
    expect((await post(padded(2 ** 20 + 1))).status).toBe(413);
  });

  test.each([
    ['{"jsonrpc":', -32700],
    ["", -32700],
    ["null", -32600],
    ["[]", -32600],
    ['{"hello": 1}', -32600],
  ])("answers 400 to the body '%s'", async (body, code) => {
    const response = await post(body);
    expect([response.status, (await response.json()).error.code]).toEqual([400, code]);
  });

  test("does not quote a body that is not JSON, which may hold a secret", async () => {
    const { error } = await (await post('{"key": hunter2}')).json();
    expect(error.code).toBe(-32700);
    expect(JSON.stringify(error)).not.toContain("hunter2");
  });

  test.each([undefined, "Bearer wrong", "Basic d3Jvbmc="])(
    "answers 401 to Authorization: %s",
    async (authorization) => {
      const response = await post(list, { authorization });
      expect(response.status).toBe(401);
      expect(response.headers.get("www-authenticate")).toMatch(/^Bearer/);
    },
  );

  test.each(["https://other.example", "null"])("answers 403 to Origin: %s", async (origin) => {
    expect((await post(list, { origin })).status).toBe(403);
  });

  test("acts with the bearer's authority and no more", async () => {
    const narrow = await connectHttp(url, await app.token());
    onTestFinished(narrow.close);
    expect((await narrow.client.listTools()).tools.map(({ name }) => name)).not.toContain("create_environment");
    expect((await narrow.call("create_environment")).isError).toBe(true);
    expect((await narrow.call("run_command", { environment: "app", argv: ["true"] })).text).toMatch(/^exit code 0/);
  });

  test("callers that share a request id each get their own reply, and progress only under their own token", async () => {
    await app.run(["true"]);
    const tokens = ["abc", "7", 7, 0, undefined];
    const replies = await Promise.all(
      tokens.map(async (progressToken, caller) => {
        const args = { environment: "app", argv: shell(`echo caller ${caller}; sleep 0.2`) };
        return messagesOf(await post(runCommand(args, { progressToken })));
      }),
    );
    for (const [caller, progressToken] of tokens.entries()) {
      const reply = replies[caller].pop();
      expect(reply.result.content[0].text).toContain(`caller ${caller}`);
      expect(replies[caller].map(({ params }) => params)).toEqual(
        progressToken === undefined
          ? []
          : ["Started", `caller ${caller}`, "Finished"].map((message, progress) => ({
              progressToken,
              progress,
              message,
            })),
      );
    }
  });

  test("a cancellation that fits two calls stops neither", async () => {
    const commands = [gate(app), gate(app)];
    const results = commands.map(({ args }) => resultOf(post(runCommand(args))));
    for (const command of commands) await command.started();
    expect((await post(cancel(1))).status).toBe(202);
    for (const command of commands) await command.release();
    for (const result of results) expect(await result).toMatch(/^exit code 0/);
  });

  test("a cancellation stops only the call with its credential, session and id", async () => {
    const [target, otherSession, otherCredential] = [gate(app), gate(app), gate(app)];
    const session = { "mcp-session-id": "a" };
    const results = [
      post(runCommand(target.args), session),
      post(runCommand(otherSession.args), { "mcp-session-id": "b" }),
      post(runCommand(otherCredential.args), { ...session, authorization: `Bearer ${await app.token()}` }),
    ].map(resultOf);
    for (const command of [target, otherSession, otherCredential]) await command.started();
    await post(cancel("1"), { "mcp-session-id": "b" });
    await post(cancel(1), session);
    expect(await results[0]).toMatch(/^cancelled/);
    await otherSession.release();
    await otherCredential.release();
    for (const result of results.slice(1)) expect(await result).toMatch(/^exit code 0/);
  });

  test.each([
    ["JSON", undefined],
    ["an event stream", { progressToken: 1 }],
  ])("a client that drops while waiting for %s kills nothing, and its id is free again", async (_type, meta) => {
    const dropped = gate(app);
    const connection = new AbortController();
    const reply = resultOf(post(runCommand(dropped.args, meta), {}, connection.signal));
    await dropped.started();
    connection.abort();
    await expect(reply).rejects.toThrow();
    await dropped.release();
    expect(await dropped.outcome()).toMatchObject({ exit_code: 0 });

    const next = gate(app);
    const result = resultOf(post(runCommand(next.args)));
    await next.started();
    await post(cancel(1));
    expect(await result).toMatch(/^cancelled/);
  });
});

test("a page of a listed origin may call, preflight included", async () => {
  const origin = "https://app.example";
  const headers = { origin, "access-control-request-headers": "authorization" };
  const preflight = await fetch(listener.url, { method: "OPTIONS", headers });
  expect([preflight.status, preflight.headers.get("access-control-allow-headers")]).toEqual([204, "authorization"]);
  const response = await fetch(request(listener.url, list, { origin }));
  expect([response.status, response.headers.get("access-control-allow-origin")]).toEqual([200, origin]);
});

test("with MCP_HTTP_TOKEN, that token acts with the configured credential and no other bearer gets in", async () => {
  const env = { REACHPAD_MCP_HTTP_PORT: "0", COPPICE_MCP_HTTP_TOKEN: "sesame" };
  const guarded = await listenHttp(server, { args: [], env });
  onTestFinished(guarded.close);
  const mcp = await connectHttp(guarded.url, "sesame");
  onTestFinished(mcp.close);
  expect((await mcp.call("list_environments")).text).toContain("app (ws_");
  for (const authorization of [undefined, "Bearer sesam", `Bearer ${server.token}`]) {
    expect((await fetch(request(guarded.url, list, { authorization }))).status).toBe(401);
  }
});

test("a port that is taken is named", async () => {
  const { port } = new URL(listener.url);
  const { code, stderr } = await server.cli(["mcp", "--port", port]);
  expect(code).not.toBe(0);
  expect(stderr).toContain(`Cannot serve MCP on 127.0.0.1:${port}`);
});

test.each([
  ["JSON", undefined, "   "],
  ["an event stream", { progressToken: 1 }, ": keepalive\n\n".repeat(3)],
])("a silent command's connection is kept alive in %s, and the result still parses", async (_type, meta, beats) => {
  const handle = (sent) =>
    createEndpoint([])(sent, async () => callerOf(server.client), { keepAliveMs: 20, padsJson: true });
  const command = gate(app);
  const response = await handle(
    request("http://localhost/mcp", runCommand(command.args, meta), { accept: meta && both }),
  );
  let received = "";
  for await (const text of response.clone().body.pipeThrough(new TextDecoderStream()).values({ preventCancel: true })) {
    received += text;
    if (received.includes(beats)) break;
  }
  expect(received).toContain(beats);
  await command.release();
  expect(await resultOf(response)).toMatch(/^exit code 0/);
});
