import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { everything, fixture, listening, marked, plain, stdio } from "./support/external.js";
import { eventsPath, inSession, listenerOf, openSocket, textOf, toolCall, toolList } from "./support/gateway.js";
import { connectHttp, connectStdio, listenHttp, modernRevision } from "./support/mcp.js";
import { eventually, startServer } from "./support/server.js";
import { storedBy } from "./support/stored.js";

let server;
beforeAll(async () => {
  server = await startServer();
  await server.client.servers.add(stdio("ev", everything, "stdio"));
});
afterAll(() => server.close());

test.each([
  ["stdio", () => connectStdio(server)],
  ["/mcp", () => connectHttp(`${server.url}/mcp`, server.token)],
  [
    "the listener, in the newest revision",
    () => connectHttp(`${listenerOf(server)}/mcp`, server.token, { revision: modernRevision }),
  ],
  ["the gateway", () => connectHttp(`${server.url}/api/mcp/call`, server.token)],
])("a saved server's tools are listed and called, with their progress, over %s", async (_transport, connect) => {
  const agent = await connect();
  onTestFinished(agent.close);
  expect((await agent.client.listTools()).tools.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["run_command", "ev__echo"]),
  );
  expect((await agent.call("ev__echo", { message: "hello" })).text).toContain("hello");
  const steps = [];
  await agent.call(
    "ev__trigger-long-running-operation",
    { duration: 0.3, steps: 3 },
    { onprogress: (event) => steps.push(event) },
  );
  expect(steps.slice(1, 3)).toMatchObject([1, 2].map((progress) => ({ progress, total: 3 })));
  await expect(agent.call("ev__absent")).rejects.toThrow("Unknown tool");
});

test("a session sees an external call's events, unless it is confined, when it sees no such tool", async () => {
  const session = await server.client.openSession();
  const socket = await openSocket(server, eventsPath(session));
  expect(textOf(await inSession(server, session, toolCall("ev__echo", { message: "hi" })))).toContain("hi");
  await eventually(() =>
    expect(socket.frames.map((frame) => JSON.parse(frame))).toMatchObject([
      { tool: "ev__echo" },
      { message: "Finished" },
    ]),
  );
  const confined = await server.client.openSession({ workspace: (await server.client.create()).name });
  expect(JSON.stringify(await inSession(server, confined, toolList))).not.toContain("ev__");
  expect((await inSession(server, confined, toolCall("ev__echo", { message: "hi" }))).body.error.code).toBe(-32602);
});

test("a client on stdio is told when a server's tools arrive", async () => {
  const agent = await connectStdio(server);
  onTestFinished(agent.close);
  const told = new Promise((resolve) =>
    agent.client.setNotificationHandler("notifications/tools/list_changed", resolve),
  );
  await agent.client.listTools();
  await server.client.servers.add(stdio("later", everything, "stdio"));
  await told;
  expect((await agent.client.listTools()).tools.map(({ name }) => name)).toContain("later__echo");
});

const post = (url, body, headers = {}) =>
  fetch(new URL(url, server.url), {
    method: "POST",
    headers: { authorization: `Bearer ${server.token}`, "content-type": "application/json", ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });

describe("numbers that a double cannot hold", () => {
  const given = '{"id":7205759403792793607,"more":[-9007199254740993,0.12345678901234567890123,1e400,1.5]}';
  const call = (meta = "") =>
    `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"exact__echo","arguments":${given}${meta}}}`;
  const list = '{"jsonrpc":"2.0","id":2,"method":"tools/list"}';
  const envelope = {
    "io.modelcontextprotocol/protocolVersion": modernRevision,
    "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const modern = { "mcp-protocol-version": modernRevision, "mcp-method": "tools/call", "mcp-name": "exact__echo" };
  const over = async (...request) => (await post(...request)).text();
  const overStdio = (line) => {
    const child = server.spawn(["mcp"]);
    child.stdout.once("data", () => child.stdin.end());
    child.stdin.write(`${line}\n`);
    return text(child.stdout);
  };
  async function overOwnPort(body) {
    const { url, close } = await listenHttp(server);
    return over(url, body).finally(close);
  }
  beforeAll(() => server.client.servers.add(stdio("exact", fixture("verbatim.mjs"))));

  test.each([
    ["REST", () => over("/v1/external-tools/call", `{"tool":"exact__echo","arguments":${given}}`)],
    ["/mcp", () => over("/mcp", call())],
    ["/mcp, as events", () => over("/mcp", call(), { accept: "text/event-stream" })],
    ["/mcp, in a batch", () => over("/mcp", `[${call()}]`)],
    ["/mcp, in the newest revision", () => over("/mcp", call(`,"_meta":${JSON.stringify(envelope)}`), modern)],
    ["the listener", () => over(`${listenerOf(server)}/mcp`, call())],
    ["the gateway", () => over("/api/mcp/call", call())],
    ["coppice mcp", () => overStdio(call())],
    ["coppice mcp --port", () => overOwnPort(call())],
  ])("keep their digits both ways over %s", async (_, ask) => {
    const answer = await ask();
    expect(answer).toContain(`"text":${JSON.stringify(given)}`);
    expect(answer).toContain(`"structuredContent":${given}`);
  });

  test("keep them in a tool's schema", async () => {
    for (const answer of [await over("/mcp", list), await overStdio(list)])
      expect(answer).toContain('"default":7205759403792793607');
  });

  test.each(["json", "events", "sse"])("are bigints in the SDK, with a server that answers in %s", async (mode) => {
    const { origin } = await listening([fixture("verbatim.mjs"), mode]);
    const { servers } = server.client;
    await servers.add({ name: mode, transport: mode === "sse" ? "sse" : "http", url: origin });
    onTestFinished(() => servers.remove(mode));
    expect(await servers.tools.call(`${mode}__echo`, { id: 7205759403792793607n, small: 1n })).toEqual({
      content: [{ type: "text", text: '{"id":7205759403792793607,"small":1}', annotations: { priority: 0.1 } }],
      structuredContent: { id: 7205759403792793607n, small: 1 },
    });
  });
});

test("a tool that its server has not marked is marked for the worst", async () => {
  await server.client.servers.add(plain(server, "unmarked"));
  const marks = Object.fromEntries(
    (await server.client.servers.tools.list()).map((each) => [each.name, each.annotations]),
  );
  expect(marks.unmarked__crash).toEqual({ readOnlyHint: false, destructiveHint: true, openWorldHint: true });
  expect(marks.ev__echo).toMatchObject({ readOnlyHint: true, destructiveHint: false });
});

test("a credential in a command line is in no log, error, list, feed or file", async () => {
  const value = randomUUID();
  const { servers } = server.client;
  const said = [];
  for (const command of [`TOKEN=${value} npx thing`, `TOKEN=${value}`, `npx thing --with ${value}`]) {
    const config = { name: "slip", transport: "stdio", command };
    const results = [await servers.test(config), await (await post("/api/mcp/servers/test", config)).json()];
    for (const { error } of results) expect(error).toMatch(/^TOKEN/.test(command) ? /variables in env/ : /in args/);
    said.push(results);
  }
  const refused = await server.cli(["servers", "add", "slip", "--", `TOKEN=${value}`, "npx"]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("--env") });

  const script = `echo "bad key $2" >&2; [ "$2" = $(echo ${btoa(value)} | base64 -d) ] && exit 7`;
  const args = ["-c", script, "sh", "--api-key", value];
  const saved = await servers.add({ name: "flag", transport: "stdio", command: "sh", args });
  onTestFinished(() => servers.remove("flag"));
  const sentBack = await servers.edit("flag", { args: [...saved.args, "--more"] });
  expect(sentBack.error, "it still gets the value").toMatch(/code 7\nstderr: bad key \*\*\*/);

  const { name } = await server.client.create();
  const feed = await openSocket(server, `/ws/mcp/events?workspace=${name}`);
  await post("/mcp", toolCall("run_command", { environment: name, argv: ["env", `TOKEN=${value}`], unknown: 1 }));
  await eventually(() => expect(feed.frames.join()).toContain("TOKEN=***"));
  expect((await post("/v1/secrets", { name: `KEY=${value}`, value: "x" })).ok).toBe(false);

  const audit = await server.cli(["audit", "--json"]);
  expect(audit.stdout).toContain("KEY=***");
  const everywhere = [said, refused, saved, sentBack, feed.frames, audit, server.log, await storedBy(server)];
  expect(JSON.stringify(everywhere)).not.toContain(value);
});

test("a call is in the audit log even if the server is killed before it ends", async () => {
  await server.client.servers.add(plain(server, "noted"));
  const agent = await connectHttp(`${server.url}/mcp`, server.token);
  await new Promise((onprogress) => agent.call("noted__wait", {}, { onprogress }).catch(() => {}));
  await server.kill();
  await agent.close();
  await server.start();
  const { entries } = await server.client.audit({ action: "external-tools.call", limit: 1 });
  expect(entries).toMatchObject([{ detail: { tool: "noted__wait" } }]);
  await server.client.servers.remove("noted");
});

test("the emergency stop ends external servers and their calls, and refuses them until it is lifted", async () => {
  const { servers, plans } = server.client;
  const mark = randomUUID();
  await servers.add(plain(server, "kid", mark));
  const working = new EventTarget();
  const waiting = servers.tools.call("kid__wait", {}, { onProgress: () => working.dispatchEvent(new Event("step")) });
  await once(working, "step");
  await plans.engageEstop("a key has leaked");
  onTestFinished(() => plans.liftEstop());
  expect(marked(mark)).toEqual([]);
  expect((await waiting).content[0].text).toMatch(/^UNKNOWN.*emergency stop/);

  await server.kill();
  await server.start();
  await expect(servers.tools.call("kid__echo", {})).rejects.toMatchObject({ code: "emergency_stop" });
  for (const url of ["/mcp", "/api/mcp/call", `${listenerOf(server)}/mcp`])
    expect(await (await post(url, toolCall("kid__echo", {}))).text()).toContain("emergency_stop");
  for (const url of ["/v1/external-servers", "/v1/external-servers/test", "/api/mcp/servers/test"])
    expect(await (await post(url, plain(server, "other", mark))).json()).toMatchObject({ error: "emergency_stop" });
  expect(await servers.edit("kid", { env: { KEY: "new" } })).toMatchObject({
    state: "down",
    error: expect.stringContaining("emergency stop"),
  });
  expect(marked(mark)).toEqual([]);

  await plans.liftEstop();
  expect(await servers.tools.call("kid__echo", { content: [] })).toEqual({ content: [] });
});
