import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchBrowser } from "./support/browser.js";
import { ask, eventsPath, gather, inSession, listenerOf, openSocket, toolCall } from "./support/gateway.js";
import { serveRepo } from "./support/git-server.js";
import { connectHttp, connectStdio, modernRevision, shell } from "./support/mcp.js";
import { eventually, startServer } from "./support/server.js";

let server;
let repo;
beforeAll(async () => {
  repo = await serveRepo({ "README.md": "hello" });
  server = await startServer({ env: { COPPICE_EGRESS_ALLOW: repo.allow } });
  await server.client.create({ name: "app" });
});
afterAll(() => Promise.all([server.close(), repo.close()]));

const messages = (events) => events.map(({ message }) => message);

test("each call's start, work and end reach both event streams and the WebSocket, and no other session", async () => {
  const [session, bystander] = [await server.client.openSession(), await server.client.openSession()];
  const path = `/session/${session.session_id}/events`;
  const streams = [
    gather(await ask(listenerOf(server) + path, session.token)),
    gather(await ask(`${server.url}/api/mcp${path}`, server.token)),
  ];
  const [socket, quiet] = [
    await openSocket(server, eventsPath(session)),
    await openSocket(server, eventsPath(bystander)),
  ];
  socket.send("ignored");

  await inSession(server, session, toolCall("create_environment", { name: "cloned", repo: repo.url }));
  await inSession(
    server,
    session,
    toolCall("checkpoint_environment", { environment: "cloned", count: 20 }, { progressToken: 7 }),
  );
  await inSession(server, session, toolCall("get_environment", { environment: "absent" }, { progressToken: "text" }));
  const frames = () => socket.frames.map((frame) => JSON.parse(frame));
  await eventually(() => expect(messages(frames()).at(-1)).toBe("Failed"));
  for (const stream of streams) await eventually(() => expect(stream.events()).toEqual(frames()));

  const of = (tool) => frames().filter((event) => event.tool === tool);
  expect(messages(of("create_environment")).join("|")).toMatch(/^Started\|.*Cloning.*\|Finished$/);
  expect(of("checkpoint_environment").filter(({ message }) => message.startsWith("Fork "))).toHaveLength(20);
  expect(frames()).toContainEqual({
    token: 7,
    progress: 7,
    total: 20,
    message: "Fork 7 of 20: cloned-7",
    tool: "checkpoint_environment",
    timestamp: expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/),
  });
  expect([...new Set(frames().map(({ token }) => token))]).toEqual([expect.any(Number), 7, expect.any(Number)]);
  expect(quiet.frames).toEqual([]);
});

test.each([
  ["stdio", () => connectStdio(server)],
  ["HTTP", () => connectHttp(`${server.url}/mcp`, server.token)],
  ["the listener", () => connectHttp(`${listenerOf(server)}/mcp`, server.token, { revision: modernRevision })],
  ["the gateway", () => connectHttp(`${server.url}/api/mcp/call`, server.token)],
])("a caller with a progressToken gets notifications over %s", async (_transport, connect) => {
  const agent = await connect();
  onTestFinished(agent.close);
  const seen = [];
  await agent.call(
    "run_command",
    { environment: "app", argv: shell("echo compiling; sleep 0.5") },
    { onprogress: (event) => seen.push(event) },
  );
  expect(messages(seen).join("|")).toMatch(/^Started\|.*compiling/);
  expect(seen.every(({ progress }, at) => at === 0 || progress > seen[at - 1].progress)).toBe(true);
});

test("a reader that has stalled delays nobody, and later gets the newest events", async () => {
  const session = await server.client.openSession();
  const [stalled, quick] = [
    await openSocket(server, eventsPath(session)),
    await openSocket(server, eventsPath(session)),
  ];
  stalled.pause();
  // Enough to fill the kernel's buffers: an unknown external tool's name is in each of its two events.
  const batch = Array.from({ length: 100 }, (_, id) => ({ ...toolCall(`absent__${"x".repeat(190)}`), id }));
  const largest = (name, column) => Number(readFileSync(`/proc/sys/net/ipv4/${name}`, "utf8").split(/\s+/)[column]);
  // A socket that is not read keeps its first size. The margin is for the server's own queue.
  const buffered = largest("tcp_wmem", 2) + largest("tcp_rmem", 1) + 2 ** 20;
  while (quick.frames.length * (quick.frames[0]?.length ?? 0) < buffered) await inSession(server, session, batch);
  await inSession(server, session, toolCall("list_environments"));
  const last = (socket) =>
    expect(JSON.parse(socket.frames.at(-1))).toMatchObject({ tool: "list_environments", message: "Finished" });
  await eventually(() => last(quick));
  stalled.resume();
  await eventually(() => last(stalled));
  expect(stalled.frames.length).toBeLessThan(quick.frames.length);
});

test("a page pairs, opens a session and its WebSocket, and watches a 40-second build to its result", async () => {
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(server.url);
  const code = (await server.cli(["pair", "-q"])).stdout.trim();
  const build = toolCall("run_command", {
    environment: "app",
    argv: shell("for step in $(seq 40); do echo step $step; sleep 1; done; echo built"),
  });

  const { seen, result } = await page.evaluate(
    async ([code, build]) => {
      const post = async (path, headers, body) =>
        (await fetch(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
      const { token } = await post("/pair", { "x-pairing-code": code });
      const authorization = `Bearer ${token}`;
      const session = await post("/api/mcp/session", { authorization }, {});
      const url = `ws://${location.host}/ws/mcp/events?session_id=${session.session_id}&mcp_token=${session.token}`;
      const socket = new WebSocket(url, ["revka.v1", `bearer.${token}`]);
      const seen = [];
      socket.onmessage = ({ data }) => seen.push(JSON.parse(data));
      await new Promise((resolve) => socket.addEventListener("open", resolve));
      const { result } = await post("/api/mcp/call", { authorization, "x-revka-session": session.session_id }, build);
      return { seen, result };
    },
    [code, build],
  );
  expect(result.content[0].text).toMatch(/^exit code 0 .*built/s);
  const steps = seen.filter(({ message }) => message.startsWith("step"));
  expect(steps.length).toBeGreaterThan(30);
  expect(Date.parse(steps.at(-1).timestamp) - Date.parse(steps[0].timestamp)).toBeGreaterThan(30_000);
});
