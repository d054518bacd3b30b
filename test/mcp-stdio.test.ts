import { once } from "node:events";
import { text as readAll } from "node:stream/consumers";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { connectStdio, gate } from "./support/mcp.js";
import { freshHome, startServer } from "./support/server.js";

const server = await startServer();
const app = await server.client.create({ name: "app" });
afterAll(() => server.close());

async function connect(home, env = {}) {
  const mcp = await connectStdio(home, { env });
  onTestFinished(mcp.close);
  return mcp;
}

const line = (id, name, args) =>
  JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: args } });

test("the first calls start a server when none runs", async () => {
  const idle = await freshHome();
  onTestFinished(() => idle.close());
  idle.seed();
  const { call } = await connect(idle);
  const results = await Promise.all(["a", "b", "c"].map((name) => call("create_environment", { name })));
  for (const { text } of results) expect(text).toMatch(/^Created/);
  expect((await call("list_environments")).text).toMatch(/^3 environments/);
});

test("a server killed under a command gives UNKNOWN, and after a restart get_environment has the outcome", async () => {
  const { call } = await connect(server);
  const command = gate(app);
  const lines = [];
  const result = call("run_command", command.args, { onprogress: ({ message }) => lines.push(message) });
  await vi.waitFor(() => expect(lines).toContain("waiting"), 20_000);
  const { exec_id } = await command.started();
  await server.kill("SIGKILL");
  const { text } = await result;
  expect(text).toMatch(new RegExp(`^UNKNOWN.*no ground.*${exec_id}.*\n.*get_environment.*\n--- stdout ---\nwaiting`));

  await server.start();
  const show = async () => (await call("get_environment", { environment: "app" })).text;
  expect(await show()).toMatch(new RegExp(`${exec_id} .*: still running`));
  await command.release();
  await command.outcome();
  expect(await show()).toMatch(new RegExp(`${exec_id} .*: exit code 0`));
});

test("requests piped in are answered after the input ends, past a stray line, with nothing else on stdout", async () => {
  const child = server.spawn(["mcp"]);
  const exited = once(child, "exit");
  child.stdin.end(`not json\r\n${line(1, "run_command", { environment: "app", argv: ["echo", "piped"] })}`);
  const reply = JSON.parse(await readAll(child.stdout));
  expect(reply).toMatchObject({ id: 1, result: { content: [{ text: expect.stringContaining("piped") }] } });
  expect(await exited).toEqual([0, null]);
});

test("the opening is answered as the SDK answers it, and what follows it too", async () => {
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "piped", version: "1" } };
  const opening = [
    { id: 0, method: "initialize", params },
    { method: "notifications/initialized" },
    { id: "list", method: "tools/list" },
  ].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n`);
  const answers = async (first) => {
    const input = `${first}${opening.join("")}${line(1, "list_ports", { environment: "app" })}`;
    const lines = (await server.cli(["mcp"], { input })).stdout.trim().split("\n");
    return lines.map((text) => JSON.parse(text)).sort((a, b) => `${a.id}`.localeCompare(b.id));
  };
  // A stray line leaves everything to the SDK.
  const [quick, bySdk] = await Promise.all([answers(""), answers("stray\n")]);
  expect(quick.map(({ id }) => id)).toEqual([0, 1, "list"]);
  expect(quick).toEqual(bySdk);
});

test("a client that goes away ends coppice mcp, kills what it cancelled, and leaves the rest running", async () => {
  const [left, cancelled] = [gate(app), gate(app)];
  const child = server.spawn(["mcp"]);
  const exited = once(child, "exit");
  child.stdin.write(`${line(1, "run_command", left.args)}\n${line(2, "run_command", cancelled.args)}\n`);
  await left.started();
  await cancelled.started();
  child.stdin.end(JSON.stringify({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 2 } }));
  expect(await exited).toEqual([0, null]);
  expect(await cancelled.outcome()).toMatchObject({ ended_by: "cancel" });
  await left.release();
  expect(await left.outcome()).toMatchObject({ exit_code: 0 });
});

test("a refused credential is reported, and no broader one is tried", async () => {
  const { client, call } = await connect(server, { COPPICE_API_KEY: "wrong", COPPICE_OPERATOR_TOKEN: server.token });
  const refused = /no_authority|api_key_unknown/;
  expect(await call("list_environments")).toMatchObject({ isError: true, text: expect.stringMatching(refused) });
  await expect(client.listTools()).rejects.toThrow(refused);
});

test("plain http to another machine is refused as a result", async () => {
  const { call } = await connect(server, { REACHPAD_ENDPOINT: "http://coppice.invalid" });
  expect(await call("list_environments")).toMatchObject({
    isError: true,
    text: expect.stringContaining("Refusing plain http"),
  });
});
