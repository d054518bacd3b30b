import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { clientWith } from "./support/accounts.js";
import { plain } from "./support/external.js";
import { ask, listenerOf, openSocket, toolCall, toolList } from "./support/gateway.js";
import { eventually, sh, startServer } from "./support/server.js";

let server;
let app;
beforeAll(async () => {
  server = await startServer({ env: { COPPICE_TERMINAL_KEEP_SECS: "3", COPPICE_TERMINAL_STALL_SECS: "1" } });
  app = await server.client.create({ name: "app" });
  await app.files.write("/agent.mjs", readFileSync("test/fixtures/terminal-agent.mjs", "utf8"));
});
afterAll(() => server.close());

const pathOf = (id) => `/ws/terminal?workspace=app&terminal=${id}`;

async function attach(id, bearer = server.token) {
  const socket = await openSocket(server, pathOf(id), { bearer });
  const shows = (pattern) => eventually(() => expect(socket.frames.join("")).toMatch(pattern));
  return Object.assign(socket, { shows });
}

/** A terminal for agents, with the variables that it was given. */
async function withAgent(bearer = server.token) {
  const { terminal_id: id } = await clientWith(server, bearer).workspace("app").terminals.open({ mcp: true });
  const socket = await attach(id, bearer);
  socket.send('echo "<$COPPICE_MCP_URL $COPPICE_MCP_TOKEN>"\r');
  await socket.shows(/<http\S+ \S+>/);
  const [, url, token] = /<(http\S+) (\S+)>/.exec(socket.frames.join(""));
  const env = { COPPICE_MCP_URL: url, COPPICE_MCP_TOKEN: token };
  const agent = async (tool = undefined, given = {}, within = app) =>
    (await within.run(["node", "/agent.mjs", ...(tool ? [tool, JSON.stringify(given)] : [])], { env })).stdout;
  return { id, socket, url, token, agent };
}

describe("a kept terminal", () => {
  test("runs on between sockets, replays its end, and belongs to the last one that attached", async () => {
    const { terminal_id: id } = await app.terminals.open({ cols: 100, rows: 30 });
    const first = await attach(id);
    first.send('kept=yes; echo "[$COPPICE_MCP_TOKEN]"; stty size; read; seq 200000; echo "$kept $((6 * 7))"\r');
    await first.shows(/\[\]\r\n30 100/);
    const second = await attach(id);
    expect((await first.closed)[0]).toBe(4000);
    await second.shows(/30 100/);
    second.send("\r");
    await second.shows(/yes 42/);
    second.close();
    await eventually(async () => expect(await app.terminals.list()).toMatchObject([{ attached: false }]));

    const chunks = [];
    const third = await server.client.terminal("app", { attach: id, onOutput: (data) => chunks.push(data) });
    await third.write("stty size; exit 5\r");
    expect(await third.ended).toEqual({ exit_code: 5, signal: null });
    expect(String(chunks[0])).toMatch(/\n200000\r\nyes 42/);
    expect(chunks[0].length).toBeLessThanOrEqual(513 * 1024);
    expect(chunks.slice(1).join("")).toContain("30 100");
    expect(await openSocket(server, pathOf(id))).toBe(404);
  });

  test("drops a socket that reads nothing, and ends once none has been attached for its time", async () => {
    const { terminal_id: id, keep_ms } = await app.terminals.open();
    const socket = await attach(id);
    socket.send("while head -c 1000000 /dev/zero; do sleep 0.01; done\r");
    socket.pause();
    expect(keep_ms).toBe(3000);
    expect(await app.job(id).follow()).toMatchObject({ signal: "SIGHUP" });
    socket.resume();
    expect((await socket.closed)[0]).toBe(4001);
    expect(await app.terminals.list()).toEqual([]);
  });
});

describe("an agent in a terminal", () => {
  test("reaches its workspace and nothing else, and only while the terminal lasts", async () => {
    await server.client.servers.add(plain(server, "outside"));
    const fork = await app.fork("twin");
    const { id, url, token, agent } = await withAgent();
    expect(await agent("run_command", { argv: ["echo", "inside"] })).toContain("inside");
    const tools = await agent();
    expect(tools).toContain("edit_file");
    expect(tools).not.toMatch(/outside|create_env|list_env|checkpoint|run_many|credit/);
    expect(await agent("read_file", { environment: fork.id, path: "/agent.mjs" })).toContain("not_authorized");
    expect(await agent("checkpoint_environment")).toContain("not_authorized");
    const [{ name: external }] = await server.client.servers.tools.list();
    expect(await agent(external)).toContain("Unknown tool");
    expect(await sh(app, `echo ${token}`)).toBe("[COPPICE_MCP_TOKEN]");

    const status = (path, bearer) =>
      `curl -s -o /dev/null -w '%{http_code} ' -H 'authorization: Bearer ${bearer}' -d {} ${new URL(path, url)}`;
    const tries = ["/v1/workspaces", "/session", "/pair", "/"].map((path) => status(path, token));
    expect(await sh(app, [...tries, status("/mcp", await app.token())].join(";"))).toBe("404 404 404 404 401");
    for (const outside of [`${server.url}/mcp`, `${listenerOf(server)}/mcp`, `${server.url}/api/mcp/call`]) {
      expect((await ask(outside, token, toolList)).status).toBe(401);
    }
    await expect(app.expose(Number(new URL(url).port))).rejects.toMatchObject({ code: "invalid_port" });

    // A terminal of its own opens the fork's door.
    await fork.terminals.open({ mcp: true });
    expect(await agent(undefined, {}, fork)).toContain("HTTP 401");
    await fork.pause();
    await app.terminals.end(id);
    expect(await agent()).toContain("HTTP 401");
    await eventually(async () => expect(await server.client.sessions()).toEqual([]));
  });

  test("opens links, but makes none public and widens none", async () => {
    const { id, agent } = await withAgent();
    const link = await app.expose(8001, { access: "private", expiresInMs: 3_600_000 });
    const expose = (port, terms) => agent("expose_port", { port, check: false, ...terms });
    for (const [port, terms] of [
      [8002, { access: "public" }],
      [8001, { access: "signed_in" }],
      [8001, { expires_in_ms: 0 }],
    ])
      expect(await expose(port, terms)).toContain("not_authorized");
    expect(await expose(8001, { access: "private" })).toContain(link.url);
    expect(await expose(8002)).toContain("signed in");
    expect(await app.ports()).toEqual([link, expect.objectContaining({ port: 8002, access: "signed_in" })]);
    await app.terminals.end(id);
  });

  test("may do no more than the key that opened it, and ends with that key", async () => {
    const { key, key_id } = await server.client.keys.create({ role: "collaborator" });
    const { id, socket, agent } = await withAgent(key);
    expect(await agent("expose_port", { port: 80 })).toContain("not_owner");
    expect(await app.terminals.list()).toEqual([]);
    expect(await openSocket(server, pathOf(id))).toBe(404);
    await server.client.keys.revoke(key_id);
    expect((await socket.closed)[0]).toBe(1008);
    expect(await agent()).toContain("HTTP 401");
    expect(await app.job(id).follow()).toMatchObject({ signal: "SIGHUP" });
  });

  test("is served by coppice shell --mcp, and shows in the workspace's feed among other callers", async () => {
    const feed = await openSocket(server, "/ws/mcp/events?workspace=app");
    const input = `node /agent.mjs write_file '{"path": "/note", "content": "private"}'; exit\n`;
    expect((await server.cli(["shell", "app", "--mcp"], { input })).code).toBe(0);
    expect(await sh(app, "cat /note")).toBe("private");
    for (const environment of ["twin", "app"]) {
      await (await ask(`${server.url}/mcp`, server.token, toolCall("read_file", { environment, path: "/no" }))).text();
    }
    const events = () => feed.frames.map((frame) => JSON.parse(frame));
    await eventually(() =>
      expect(events().map(({ by, tool, subject, message }) => [by, tool, subject, message].join(" "))).toEqual([
        "terminal write_file /note Started",
        "terminal write_file /note Finished",
        "credential read_file /no Started",
        "credential read_file /no Failed",
      ]),
    );
    expect(new Set(events().map(({ call_id }) => call_id)).size).toBe(2);
    expect(feed.frames.join()).not.toContain("private");
  });

  test("needs a new token after the server has crashed", async () => {
    const before = await withAgent();
    await server.kill();
    await server.start();
    expect(await app.terminals.list()).toEqual([]);
    expect(await (await withAgent()).agent()).toContain("run_command");
    expect(await before.agent()).toContain("HTTP 401");
  });
});
