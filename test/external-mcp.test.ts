import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { everything, stdio } from "./support/external.js";
import { eventsPath, inSession, listenerOf, openSocket, textOf, toolCall, toolList } from "./support/gateway.js";
import { connectHttp, connectStdio, modernRevision } from "./support/mcp.js";
import { eventually, startServer } from "./support/server.js";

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
