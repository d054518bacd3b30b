import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openSocket } from "./support/gateway.js";
import { connectStdio, shell } from "./support/mcp.js";
import { visit } from "./support/rest.js";
import { eventually, sh, startServer } from "./support/server.js";

/** It takes a while to listen, answers with the file `page`, and never ends an answer to /stream. */
const web = [
  "node",
  "-e",
  `setTimeout(() => require("http").createServer(({ url }, r) => url === "/stream" ? r.write("-") : r.end(require("fs").readFileSync("page"))).listen(3000, () => console.log("up")), 300)`,
];

describe("a service", () => {
  let server;
  beforeAll(async () => {
    server = await startServer();
  });
  afterAll(() => server.close());
  const open = async (workspace) =>
    visit((await workspace.expose(3000)).url, { headers: { "x-coppice-token": server.token } });

  test.each([3000, undefined])(
    "with the port %s answers a visit to a paused workspace, and to a fork, while a plain process stays dead",
    async (port) => {
      const app = await server.client.create();
      await sh(app, "echo original >page; sleep 300 >/dev/null 2>&1 &");
      await app.services.set({ name: "web", argv: web, port });
      expect((await open(app)).body).toBe("original\n");
      const fork = await app.fork();
      await app.pause();
      expect(await app.services.list()).toMatchObject([{ name: "web", state: "stopped" }]);
      expect([(await open(app)).body, await sh(app, "pgrep sleep || true")]).toEqual(["original\n", ""]);
      expect((await open(fork)).body).toBe("original\n");
      await fork.services.remove("web");
      expect([(await open(fork)).status, (await open(app)).status, await fork.services.list()]).toEqual([502, 200, []]);
    },
  );

  test("that keeps ending is restarted with growing delays, leaves no child behind, and its link says so", async () => {
    const app = await server.client.create();
    await app.services.set({
      name: "bad",
      port: 3000,
      argv: shell("date +%s%3N >>starts; sleep 300 & echo broken >&2; exit 1"),
    });
    expect((await open(app)).body).toMatch(/service logs.*bad keeps ending/);
    await eventually(async () =>
      expect(await app.services.get("bad")).toMatchObject({
        state: "restarting",
        failures: 4,
        last_outcome: { exit_code: 1 },
      }),
    );
    const starts = (await sh(app, "cat starts")).split("\n").map(Number);
    expect([250, 500, 1000].map((least, at) => starts[at + 1] - starts[at] >= least)).toEqual([true, true, true]);
    expect(await sh(app, "pgrep sleep || true")).toBe("");
    expect((await server.cli(["service", "logs", app.name, "bad"])).stdout).toBe("broken\n");
    await app.pause();
    await sleep(2200);
    expect((await app.status()).state).toBe("paused");
  });

  test("runs once through a restart of the server, is restarted after it, and gets SIGTERM first", async () => {
    const app = await server.client.create();
    const script = 'trap "echo $WORD >>ends; exit" TERM; echo $WORD >>starts; sleep 300 & wait';
    const cli = (...args) => server.cli(["service", ...args]);
    const starts = (expected) => eventually(async () => expect(await sh(app, "cat starts | xargs")).toBe(expected));
    expect((await cli("add", app.name, "worker", "--env", "WORD=a", "--", ...shell(script))).code).toBe(0);
    await starts("a");
    await server.kill();
    await server.start();
    expect([(await cli("list", app.name)).stdout, await sh(app, "pgrep -c sleep")]).toEqual([
      expect.stringMatching(/worker +running/),
      "1",
    ]);
    await sh(app, "pkill sleep");
    await starts("a a");
    await cli("restart", app.name, "worker");
    await starts("a a a");
    await app.services.set({ name: "worker", argv: shell(script), env: { WORD: "b" } });
    await starts("a a a b");
    await cli("remove", app.name, "worker");
    expect(await sh(app, "cat ends | xargs; pgrep sleep || true")).toBe("a a b");
    expect((await cli("remove", app.name, "worker")).stderr).toContain("service_not_found");
  });

  test("is set by a tool that waits for its port, or shows why it fails", async () => {
    const agent = await connectStdio(server);
    onTestFinished(agent.close);
    const { name: environment } = await server.client.create();
    const text = async (tool, args) => (await agent.call(tool, { environment, ...args })).text;
    expect(await text("set_service", { name: "web", argv: web, port: 3000 })).toMatch(
      /Port 3000 is listening.*after a pause/s,
    );
    expect(await text("expose_port", { port: 3000 })).toContain("works after a pause too");
    expect(await text("get_job", { service: "web" })).toContain("1: up");
    const failed = await agent.call("set_service", { environment, name: "bad", argv: ["absent-program"] });
    expect(failed).toMatchObject({ isError: true, text: expect.stringContaining("exit code 127") });
    expect(await text("set_service", { name: "twin", argv: web, port: 3000 })).toMatch(/^port_taken.*web/);
    expect(
      await server.cli(["service", "add", environment, "bad", "--port", "9", "--", "absent-program"]),
    ).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("exit 127"),
    });
    await text("remove_service", { name: "bad" });
    expect(await text("get_environment")).toMatch(/Services.*\n {2}web, port 3000.*running\nJobs: none/);
  });
});

test("an idle workspace pauses with its last write, services or not; but not under a job, a terminal or a visitor", async () => {
  const server = await startServer({ env: { COPPICE_IDLE_SECS: "2" } });
  onTestFinished(() => server.close());
  const idle = await server.client.create();
  await sh(idle, "echo kept >page");
  await idle.services.set({ name: "web", argv: web, port: 3000 });
  const [silent, typedIn, visited] = await idle.forkMany(3);
  const job = await silent.start(["sleep", "300"]);
  const terminal = await openSocket(server, `/ws/terminal?workspace=${typedIn.name}`);
  const { host, port } = new URL((await visited.expose(3000)).url);
  const [stream] = await once(
    get({ port, path: "/stream", headers: { host, "x-coppice-token": server.token } }),
    "response",
  );
  await sh(idle, "sleep 1; echo last >page");

  const states = async () => (await server.client.list()).map(({ state }) => state);
  await eventually(async () => expect(await states()).toEqual(["paused", "running", "running", "running"]));
  stream.destroy();
  terminal.close();
  await job.cancel();
  await job.follow();
  await eventually(async () => expect(await states()).toEqual(Array(4).fill("paused")));
  expect(await sh(idle, "cat page")).toBe("last");
});
