import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  announcement,
  answerOf,
  ask,
  eventsPath,
  gather,
  inSession,
  listenerOf,
  openSocket,
  textOf,
  toolCall,
  toolList,
} from "./support/gateway.js";
import { connectHttp, connectStdio, shell } from "./support/mcp.js";
import { visit } from "./support/rest.js";
import { freshHome, sh, startServer } from "./support/server.js";

let server;
let app;
beforeAll(async () => {
  server = await startServer();
  app = await server.client.create({ name: "app" });
  await server.client.create({ name: "other" });
});
afterAll(() => server.close());

const open = async (body = {}, on = server, bearer = on.token) =>
  (await answerOf(ask(`${listenerOf(on)}/session`, bearer, body))).body;
async function another(env) {
  const started = await startServer({ env });
  onTestFinished(() => started.close());
  return started;
}

test("the discovery file names the listener, whose health needs no token", async () => {
  const file = announcement(server);
  expect(file).toEqual({
    url: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/),
    pid: server.pid,
    started_at: expect.any(String),
  });
  const health = {
    status: "ok",
    pid: server.pid,
    uptime_seconds: expect.any(Number),
    started_at: file.started_at,
    protocol_version: "2024-11-05",
  };
  expect((await answerOf(ask(`${listenerOf(server)}/health`))).body).toEqual(health);
  expect((await answerOf(ask(`${server.url}/api/mcp/discovery`, server.token))).body).toEqual({
    available: true,
    url: file.url,
    health,
  });
});

test("the listener serves the same tools as coppice mcp, to a credential alone too", async () => {
  const clients = [await connectStdio(server), await connectHttp(announcement(server).url, server.token)];
  const [stdio, http] = await Promise.all(
    clients.map(({ client }) => client.listTools().finally(() => client.close())),
  );
  expect(http.tools).toEqual(stdio.tools.filter(({ name }) => !/^(push|pull)_code$/.test(name)));
  expect((await inSession(server, await open(), toolList)).body.result.tools).toEqual(http.tools);
});

test("a session needs a credential, and only its own token works in it", async () => {
  const refused = await answerOf(ask(`${listenerOf(server)}/session`, null, {}));
  expect([refused.status, refused.body.remedy]).toEqual([401, expect.stringContaining("owner.token")]);
  const [mine, theirs] = [await open(), await open()];
  for (const token of [theirs.token, server.token, "wrong", null]) {
    expect((await inSession(server, { ...mine, token }, toolList)).status).toBe(401);
    expect((await ask(`${listenerOf(server)}/session/${mine.session_id}/events`, token)).status).toBe(401);
  }
  for (const url of [`${server.url}/v1/workspaces`, `${server.url}/api/mcp/health`])
    expect((await ask(url, mine.token)).status).toBe(401);
  expect((await open({}, server, mine.token)).error).toBe("no_authority");
});

test("the listener refuses foreign hosts and pages", async () => {
  for (const headers of [{ host: "rebound.example" }, { origin: "https://example.com" }]) {
    expect((await visit(`${listenerOf(server)}/health`, { headers })).status).toBe(403);
  }
});

test("a session's cwd is echoed, and is where commands start only if the workspace has it", async () => {
  await sh(app, "mkdir -p /srv/project/src");
  const pwd = async (cwd, more = {}) => {
    const session = await open({ cwd });
    expect(session.cwd).toBe(cwd);
    return textOf(
      await inSession(server, session, toolCall("run_command", { environment: "app", argv: ["pwd"], ...more })),
    )
      .trim()
      .split("\n")
      .at(-1);
  };
  const found = [
    await pwd("/srv/project"),
    await pwd("/srv/project", { cwd: "src" }),
    await pwd(server.dir),
    await pwd("C:\\code"),
  ];
  expect(found).toEqual(["/srv/project", "/srv/project/src", "/root", "/root"]);
});

test("a session that names a workspace has it as its default, and can touch no other", async () => {
  const session = await open({ workspace: "app" });
  const { tools } = (await inSession(server, session, toolList)).body.result;
  expect(tools.map(({ name }) => name).join()).not.toMatch(/create_environment|list_environments|checkpoint/);
  expect(tools.find(({ name }) => name === "run_command").inputSchema.required).toEqual(["argv"]);
  const call = async (...args) => textOf(await inSession(server, session, toolCall(...args)));
  expect(await call("get_environment")).toContain(app.id);
  expect(await call("run_command", { environment: "other", argv: ["true"] })).toMatch(/^not_authorized/);
  expect(await call("create_environment")).toMatch(/^not_authorized/);
  expect((await open({ workspace: "absent" })).error).toBe("workspace_not_found");
  expect((await open({ workspace: "other" }, server, await app.token())).error).toBe("not_authorized");
});

test("sessions are listed and ended, which ends their streams, and they outlast a restart", async () => {
  const [kept, ended] = [await open({ label: "kept" }), await open({ label: "ended" })];
  const stream = gather(await ask(`${listenerOf(server)}/session/${ended.session_id}/events`, ended.token));
  const socket = await openSocket(server, eventsPath(ended));
  expect((await server.cli(["sessions", "list"])).stdout).toMatch(new RegExp(`${ended.session_id}.*ended`));
  expect((await server.cli(["sessions", "end", ended.session_id])).code).toBe(0);
  expect([await stream.ended, (await socket.closed)[0]]).toEqual([undefined, 1000]);
  await server.kill();
  await server.start();
  expect([(await inSession(server, kept, toolList)).status, (await inSession(server, ended, toolList)).status]).toEqual(
    [200, 401],
  );
});

test("sessions are capped, and expire when idle, but not under a call or a reader", async () => {
  const small = await another({
    COPPICE_MAX_SESSIONS: "3",
    COPPICE_SESSION_IDLE_SECS: "2",
    COPPICE_KEEPALIVE_MS: "100",
  });
  const { name: environment } = await small.client.create();
  const opened = await Promise.all(Array.from({ length: 6 }, () => open({}, small)));
  expect(opened.filter(({ error }) => error)).toMatchObject(
    Array(3).fill({ error: "session_limit", max_sessions: 3, sessions: 3 }),
  );
  const [idle, busy, watched] = opened.filter(({ token }) => token);
  const stream = gather(await ask(`${listenerOf(small)}/session/${watched.session_id}/events`, watched.token));
  const socket = await openSocket(small, eventsPath(watched));
  await once(socket, "ping");
  await inSession(small, busy, toolCall("run_command", { environment, argv: shell("sleep 2.5") }));
  const statuses = await Promise.all(
    [idle, busy, watched].map(async (session) => (await inSession(small, session, toolList)).status),
  );
  expect([statuses, socket.readyState]).toEqual([[401, 200, 200], socket.OPEN]);
  expect(stream.text).toMatch(/^(: keep-alive\n\n){5,}$/);
  expect(await open({}, small)).toHaveProperty("token");
});

test("discovery follows its file, which can be moved, and which goes at shutdown", async () => {
  const moved = await freshHome();
  onTestFinished(() => moved.close());
  const file = join(moved.dir, ".revka/mcp.json");
  moved.env.COPPICE_DISCOVERY_FILE = "~/.revka/mcp.json";
  await moved.startSeeded();
  const discover = async () => (await answerOf(ask(`${moved.url}/api/mcp/discovery`, moved.token))).body;
  const own = readFileSync(file, "utf8");
  expect([existsSync(join(moved.home, "mcp.json")), (await discover()).available]).toEqual([false, true]);

  const silent = createServer(() => {}).listen(0, "127.0.0.1");
  onTestFinished(() => silent.close());
  await once(silent, "listening");
  writeFileSync(file, JSON.stringify({ url: `http://127.0.0.1:${silent.address().port}/mcp` }));
  expect(await discover()).toEqual({ available: false, reason: "health check failed" });
  writeFileSync(file, JSON.stringify({ url: announcement(server).url }));
  expect((await discover()).health.pid).toBe(server.pid);
  writeFileSync(file, "{");
  expect(await discover()).toEqual({ available: false, reason: "discovery file missing" });

  writeFileSync(file, own);
  await moved.kill("SIGTERM");
  expect(existsSync(file)).toBe(false);
});

test("when the listener cannot bind, the gateway says so and the rest works", async () => {
  const deaf = await another({});
  await deaf.kill();
  deaf.env.COPPICE_MCP_LISTEN = new URL(listenerOf(server)).host;
  await deaf.start();
  expect(await sh(await deaf.client.create(), "echo works")).toBe("works");
  expect(deaf.log).toContain("COPPICE_MCP_LISTEN");
  const api = (path, body) => answerOf(ask(`${deaf.url}/api/mcp/${path}`, deaf.token, body));
  expect((await api("discovery")).body).toEqual({ available: false, reason: "discovery file missing" });
  const answers = await Promise.all([
    api("health"),
    api("session", {}),
    api("call", toolList),
    api("session/x/events"),
  ]);
  expect(answers).toEqual(Array(4).fill({ status: 503, body: { available: false, reason: "mcp server not bound" } }));
  const socket = await openSocket(deaf, eventsPath({ session_id: "a", token: "b" }));
  await socket.closed;
  expect(socket.frames.map((frame) => JSON.parse(frame))).toEqual([
    { error: "daemon-unreachable", detail: expect.any(String) },
  ]);
});
