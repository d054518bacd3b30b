import { once } from "node:events";
import { readdirSync } from "node:fs";
import { request } from "node:http";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  answerOf,
  ask,
  eventsPath,
  gather,
  inSession,
  openSocket,
  textOf,
  toolCall,
  toolList,
} from "./support/gateway.js";
import { gate, shell } from "./support/mcp.js";
import { visit } from "./support/rest.js";
import { eventually, startServer } from "./support/server.js";

let server;
let app;
let other;
beforeAll(async () => {
  const env = {
    REVKA_GATEWAY_TIMEOUT_SECS: "1",
    COPPICE_GATEWAY_CALL_TIMEOUT_SECS: "4",
    COPPICE_MCP_ALLOWED_ORIGINS: "https://app.example",
  };
  server = await startServer({ env });
  [app, other] = [await server.client.create({ name: "app" }), await server.client.create({ name: "other" })];
});
afterAll(() => server.close());

const api = (path, body, { bearer = server.token, headers = {} } = {}) =>
  ask(`${server.url}/api/mcp/${path}`, bearer, body, headers);
const open = async (body = {}, bearer = server.token) => (await answerOf(api("session", body, { bearer }))).body;
const call = ({ session_id }, message, { bearer, headers } = {}) =>
  api("call", message, { bearer, headers: { "x-revka-session": session_id, ...headers } });

test("every route needs a bearer, and takes at most 64 KiB", async () => {
  const routes = [
    ["discovery"],
    ["health"],
    ["session", {}],
    ["call", toolList],
    ["session/x/events"],
    ["servers/test", {}],
  ];
  for (const [path, body] of routes) {
    for (const bearer of [null, "cpd_wrong"]) expect((await api(path, body, { bearer })).status, path).toBe(401);
    if (body) expect((await api(path, " ".repeat(65_537))).status, path).toBe(413);
  }
  expect((await api("call", JSON.stringify(toolList).padEnd(65_536))).status).toBe(200);
  expect((await answerOf(api("session", "{"))).body.error).toBe("invalid_json");
});

test("a session of the gateway works on the listener too, and a bare POST gets JSON", async () => {
  const session = await open({ cwd: "/home/me/code", label: "tab" });
  expect(session).toEqual({ session_id: expect.any(String), token: expect.any(String), cwd: "/home/me/code" });
  expect(textOf(await inSession(server, session, toolCall("list_environments")))).toContain("app");
  const headers = { authorization: `Bearer ${server.token}`, "x-revka-session": session.session_id };
  const bare = await visit(`${server.url}/api/mcp/call`, {
    method: "POST",
    headers,
    body: JSON.stringify(toolCall("list_environments", {}, { progressToken: 1 })),
  });
  expect([bare.headers["content-type"], JSON.parse(bare.body).result.isError]).toEqual(["application/json", false]);
  expect((await call(session, { jsonrpc: "2.0", method: "notifications/initialized" })).status).toBe(202);
  expect((await call({ session_id: "ses_absent" }, toolList)).status).toBe(404);
});

test("a call may do only what both its bearer and its session may", async () => {
  const biscuit = await app.token();
  const [wide, narrow, elsewhere] = [await open(), await open({}, biscuit), await open({ workspace: "other" })];
  const run = (environment) => toolCall("run_command", { environment, argv: ["true"] });
  for (const [session, bearer] of [
    [wide, biscuit],
    [narrow, server.token],
  ]) {
    const text = async (message) => textOf(await answerOf(call(session, message, { bearer })));
    expect(await text(run("app"))).toMatch(/^exit code 0/);
    expect(await text(run("other"))).toMatch(/^not_authorized/);
    expect(await text(toolCall("create_environment"))).toMatch(/^not_authorized/);
  }
  expect((await call(elsewhere, run("other"), { bearer: biscuit })).status).toBe(404);
  expect((await api(`session/${wide.session_id}/events`, undefined, { bearer: biscuit })).status).toBe(403);
  expect((await api("servers/test", {}, { bearer: biscuit })).status).toBe(403);
  expect((await api("servers/test", { url: { toString: 1 } })).status).toBe(200);
  expect(await other.jobs()).toEqual([]);
});

test("the general timeout cuts a stalled request, but neither a longer call nor an event stream", async () => {
  const session = await open();
  const response = await api(`session/${session.session_id}/events`);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
  });
  const stream = gather(response);
  const stalled = request(`${server.url}/api/mcp/session`, {
    method: "POST",
    headers: { authorization: `Bearer ${server.token}`, "content-length": 10 },
  });
  onTestFinished(() => stalled.destroy());
  stalled.on("error", () => {}).write("{");
  const [[cut], long] = await Promise.all([
    once(stalled, "response"),
    answerOf(call(session, toolCall("run_command", { environment: "app", argv: shell("sleep 2") }))),
  ]);
  expect([cut.statusCode, textOf(long)]).toEqual([504, expect.stringMatching(/^exit code 0/)]);
  await eventually(() => expect(stream.events().at(-1).message).toBe("Finished"));
});

test("at its own timeout a call is UNKNOWN, in JSON or in a stream, and its command runs on", async () => {
  const session = await open();
  const [plain, streamed] = [gate(app), gate(app)];
  const stream = gather(
    await call(session, toolCall("run_command", streamed.args, { progressToken: "t" }), {
      headers: { accept: "text/event-stream" },
    }),
  );
  const late = await answerOf(call(session, toolCall("run_command", plain.args)));
  expect(late).toMatchObject({
    status: 504,
    body: { error: "gateway_timeout", detail: expect.stringContaining("UNKNOWN") },
  });
  await stream.ended;
  expect(stream.events().at(-1)).toMatchObject({ id: 1, error: { message: expect.stringContaining("UNKNOWN") } });
  for (const command of [plain, streamed]) {
    await command.release();
    expect(await command.outcome()).toMatchObject({ exit_code: 0 });
  }
});

test("a cancellation stops the call of its own session, though another has the same id", async () => {
  const [mine, theirs] = [await open(), await open()];
  const [doomed, spared] = [gate(app), gate(app)];
  const calls = [call(mine, toolCall("run_command", doomed.args)), call(theirs, toolCall("run_command", spared.args))];
  await Promise.all([doomed.started(), spared.started()]);
  await call(mine, { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } });
  await spared.release();
  expect([(await doomed.outcome()).ended_by, (await spared.outcome()).exit_code]).toEqual(["cancel", 0]);
  await Promise.all(calls);
});

test("only the server's own pages, and those of listed origins, may call", async () => {
  const from = (origin) => api("call", toolList, { headers: { origin } });
  expect([(await from("https://example.com")).status, (await from(server.url)).status]).toEqual([403, 200]);
  expect((await from("https://app.example")).headers.get("access-control-allow-origin")).toBe("https://app.example");
  expect(
    (await fetch(`${server.url}/api/mcp/call`, { method: "OPTIONS", headers: { origin: "https://app.example" } }))
      .status,
  ).toBe(204);
});

test("a WebSocket takes its bearer in three ways, and is refused with a fitting status", async () => {
  const session = await open();
  const path = eventsPath(session);
  const offered = `bearer.${server.token}`;
  const sockets = await Promise.all([
    openSocket(server, path),
    openSocket(server, `${path}&token=${server.token}`, { bearer: null }),
    openSocket(server, path, { bearer: null, protocols: [offered, "revka.v1"] }),
    openSocket(server, path, { bearer: null, protocols: [offered] }),
  ]);
  expect(sockets.map(({ protocol }) => protocol)).toEqual(["", "", "revka.v1", offered]);
  const refusals = await Promise.all([
    openSocket(server, path, { headers: { origin: "https://example.com" } }),
    openSocket(server, path, { bearer: null }),
    openSocket(server, path, { bearer: session.token }),
    openSocket(server, eventsPath({ ...session, token: "wrong" })),
    openSocket(server, `/ws/mcp/events?session_id=${session.session_id}`),
    openSocket(server, "/ws/terminal"),
    openSocket(server, "/ws/terminal?workspace=absent"),
    openSocket(server, "/ws/terminal?workspace=other", { bearer: await app.token() }),
  ]);
  expect(refusals).toEqual([403, 401, 401, 401, 400, 400, 404, 403]);
  expect(server.log).not.toMatch(/cp[a-z]_/);
});

test("clients that leave in the middle of a reply leave nothing open", async () => {
  const session = await open();
  const descriptors = () => readdirSync(`/proc/${server.pid}/fd`).length;
  await app.run(["true"]);
  const before = descriptors();
  const message = toolCall(
    "run_command",
    { environment: "app", argv: shell("echo go; sleep 0.5; seq 100000") },
    { progressToken: 1 },
  );
  const headers = {
    authorization: `Bearer ${server.token}`,
    "x-revka-session": session.session_id,
    accept: "text/event-stream",
  };
  const leave = async (path, body) => {
    const sent = request(`${server.url}/api/mcp/${path}`, { method: body ? "POST" : "GET", headers, agent: false });
    const [answer] = await once(sent.end(body), "response");
    await once(answer, "data");
    sent.destroy();
  };
  for (let client = 0; client < 10; client++) {
    await leave("call", JSON.stringify(message));
    await leave(`session/${session.session_id}/events`);
  }
  await eventually(async () =>
    expect((await app.jobs(10)).map(({ outcome }) => outcome?.exit_code)).toEqual(Array(10).fill(0)),
  );
  await eventually(() => expect(descriptors()).toBeLessThanOrEqual(before + 2));
  expect(textOf(await answerOf(call(session, toolCall("list_environments", null))))).toContain("app");
});
