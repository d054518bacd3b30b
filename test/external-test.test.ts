import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { everything, fixture, httpServer, listening, plain, shell, stdio, textOf } from "./support/external.js";
import { call } from "./support/rest.js";
import { eventually, startServer } from "./support/server.js";

let server;
let servers;
beforeAll(async () => {
  server = await startServer({ env: { COPPICE_EXTERNAL_CHECK_MS: "6000" } });
  servers = server.client.servers;
});
afterAll(() => server.close());

const errorOf = async (config) => (await servers.test(config)).error;
const web = (url, more = {}) => ({ name: "web", transport: "http", url, ...more });

test.each([["stdio"], ["http", "streamableHttp", "/mcp"], ["sse", "sse", "/sse"]])(
  "server-everything passes the test over %s, and is callable once saved",
  async (transport, mode, path) => {
    const remote = mode && (await listening([everything, mode]));
    const config = remote ? { name: "all", transport, url: remote.origin + path } : stdio("all", everything);
    const tested = await servers.test({ command: null, args: null, env: null, url: null, headers: null, ...config });
    expect(tested).toEqual({
      ok: true,
      tool_count: tested.tools.length,
      tools: expect.arrayContaining(["echo", "get-tiny-image"]),
      latency_ms: expect.any(Number),
    });

    const saved = await servers.add(config);
    onTestFinished(() => servers.remove("all"));
    expect(saved).toMatchObject({ state: "up", left_out: ["simulate-research-query: it runs only as an MCP task"] });
    const echo = async () => textOf(await servers.tools.call("all__echo", { message: "grüß" }));
    expect(await echo()).toBe("Echo: grüß");
    const image = await servers.tools.call("all__get-tiny-image", {});
    expect(image.content[1]).toEqual({ type: "image", mimeType: "image/png", data: expect.stringMatching(/^iVBOR/) });
    const steps = [];
    const onProgress = ({ progress, total }) => steps.push(`${progress}/${total}`);
    await servers.tools.call("all__trigger-long-running-operation", { duration: 0.2, steps: 2 }, { onProgress });
    expect(steps).toEqual(["1/2", "2/2"]);
    const structured = (await servers.tools.list()).find(({ name }) => name === "all__get-structured-content");
    expect(structured).toMatchObject({ outputSchema: { type: "object" }, annotations: { readOnlyHint: true } });
    if (!remote) return;

    await remote.stop();
    await eventually(async () => expect(await servers.tools.list()).toEqual([]));
    await listening([everything, mode], remote.port);
    await eventually(async () => expect(await echo()).toBe("Echo: grüß"));
  },
);

test.each(["stdio", "http"])("a server of only the newest revision works over %s", async (transport) => {
  const program = fixture("modern.mjs");
  const config = transport === "http" ? web((await listening([program, "http"])).origin) : stdio("web", program);
  expect(await servers.add(config)).toMatchObject({ state: "up", tool_count: 1 });
  onTestFinished(() => servers.remove("web"));
  expect(textOf(await servers.tools.call("web__where", { region: "north" }))).toBe("north");
});

test.each([
  [{ name: " ", transport: "x" }, "name is required"],
  [{ name: "a", transport: "x" }, "unknown transport `x`"],
  [{ name: "a", transport: "stdio", command: null }, "command is required for stdio transport"],
  [{ name: "a", transport: "http" }, "url is required for http/sse transport"],
  [{ name: "a", transport: "sse", url: "" }, "url is required for http/sse transport"],
  [web("localhost:80"), "url must be a valid http:// or https:// URL"],
  [web("http://127.0.0.1", { headers: { Key: "a\nb" } }), "headers.Key: the value must be one line of Latin-1"],
  [{ ...shell("a", ""), env: { PORT: 80 } }, "env.PORT: Invalid input: expected string, received number"],
])("the body %j fails with: %s", async (body, error) => {
  const answer = await call(server, "POST", "/external-servers/test", body);
  expect(answer).toEqual({ status: 200, body: { ok: false, error, latency_ms: 0 } });
});

test("an old server with a banner on stdout works, and all pages of its tools count", async () => {
  expect(await servers.test(plain(server, "a", "banner"))).toMatchObject({ ok: true, tool_count: 9 });
});

test("a server that exits is quoted, without its secrets", async () => {
  const script = 'echo Usage: x; seq 20000 >&2; echo "bad key $KEY" >&2; exit 7';
  const error = await errorOf({ ...shell("a", script), env: { KEY: "hunter2hunter2" } });
  expect(error).toMatch(/^the server exited with code 7\nstdout: Usage: x\nstderr: [\d\n]+20000\nbad key \*\*\*$/);
  expect(error.length).toBeLessThan(2200);
  expect(await errorOf({ ...shell("a", ""), command: "npx -y x" })).toMatch(/`npx \.\.\.` was not found.*in args/);
});

test("a server cannot make Coppice hold without end", async () => {
  expect(await errorOf(plain(server, "a", "endless"))).toContain("over 2000 tools or pages");
  expect(await errorOf(shell("a", "yes"))).toContain("text that is not MCP");
  expect(await errorOf(shell("a", "cat /dev/zero"))).toContain("a message of over 33554432 bytes");
  for (const type of ["application/json", "text/event-stream"]) {
    const { url } = await httpServer((_, response) =>
      response.writeHead(200, { "content-type": type }).end(Buffer.alloc(33 * 2 ** 20, "x")),
    );
    expect(await errorOf(web(url))).toContain("a message of over 33554432 bytes");
  }
});

test("an HTTP server gets its own Authorization header, never the caller's", async () => {
  const { url, requests } = await httpServer(
    ({ headers: { authorization } }, response) =>
      authorization !== "Bearer its-own" && response.writeHead(401).end(`refused ${authorization}`),
  );
  const throughGateway = await fetch(`${server.url}/api/mcp/servers/test`, {
    method: "POST",
    headers: { authorization: `Bearer ${server.token}` },
    body: JSON.stringify(web(url, { headers: { Authorization: "Bearer its-own" } })),
  });
  expect(await throughGateway.json()).toMatchObject({ ok: true, tools: ["hello"] });
  expect(requests.map(({ method }) => method)).toContain("DELETE");
  expect(await errorOf(web(url))).toMatch(/HTTP 401.*refused undefined/);
  expect(await errorOf(web(url, { transport: "sse" }))).toContain("HTTP 401");
  expect(await errorOf(web(url, { headers: { Authorization: "Bearer wrong-one" } }))).toMatch(/refused \*\*\*$/);
  expect(await errorOf(web(url.replace("//", "//me:p%40ss@")))).toMatch(/refused \*\*\*$/);
  expect(requests.at(-1).headers.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
  expect(JSON.stringify(requests)).not.toContain(server.token);
});

test.each(["http", "sse"])("headers follow no redirect to another origin, over %s", async (transport) => {
  const other = await httpServer();
  const { url } = await httpServer((_, response) => response.writeHead(307, { location: other.url }).end());
  expect(await errorOf(web(url, { transport, headers: { "X-Key": "secret" } }))).toMatch(/HTTP 307.*not followed/);
  expect(other.requests).toEqual([]);
});

test("a call on a session that the server has forgotten is made once, on a new one", async () => {
  let forgotten;
  const { url, requests } = await httpServer(({ headers }, response, { method }) => {
    if (method === "tools/call") forgotten ??= headers["mcp-session-id"];
    return forgotten && headers["mcp-session-id"] === forgotten && response.writeHead(404).end();
  });
  await servers.add(web(url));
  onTestFinished(() => servers.remove("web"));
  expect(textOf(await servers.tools.call("web__hello", {}))).toBe("hello");
  expect(requests.filter(({ method }) => method === "tools/call")).toHaveLength(2);
});
