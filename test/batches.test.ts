import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectStdio, shell } from "./support/mcp.js";
import { eventually, sh, startServer } from "./support/server.js";

let server;
let agent;
beforeAll(async () => {
  server = await startServer();
  agent = await connectStdio(server);
});
afterAll(() => agent.close().then(() => server.close()));

const family = async (name, count) => (await server.client.create({ name })).forkMany(count);
const untilGo = shell("until [ -e go ]; do sleep 0.02; done; echo went");

test("one command runs in each match but the archived, a few at a time, and gives one table", async () => {
  const forks = await family("app", 7);
  await forks[6].archive();
  const script =
    'date +%s%3N >span; sleep 0.3; date +%s%3N >>span; printf "\\033[31m$COPPICE_WORKSPACE\\n\\n"; [ $COPPICE_WORKSPACE != app-2 ]';
  const { code, stdout } = await server.cli(["run", "app-*", "--concurrency", "2", "--", ...shell(script)]);
  const rows = stdout
    .trim()
    .split("\n")
    .slice(1)
    .map((row) => /^(\S+) +(exit \d).* (\S+)$/.exec(row).slice(1));
  expect([code, rows]).toEqual([
    1,
    forks.slice(0, 6).map(({ name }) => [name, name === "app-2" ? "exit 1" : "exit 0", name]),
  ]);
  const spans = await Promise.all(
    forks.slice(0, 6).map(async (fork) => (await sh(fork, "cat span")).split("\n").map(Number)),
  );
  expect(Math.max(...spans.map(([start]) => spans.filter(([from, to]) => from <= start && start < to).length))).toBe(2);
  expect((await server.cli(["run", "app-1,app-3", "--", "true"])).code).toBe(0);
});

test("a pattern that matches nothing runs nothing anywhere", async () => {
  const [fork] = await family("none", 1);
  const { text } = await agent.call("run_many", { environments: "none-*,typo-*", argv: ["true"] });
  expect([text, await fork.jobs()]).toEqual([expect.stringMatching(/^workspace_not_found.*typo-/), []]);
  expect((await agent.call("run_many", { argv: ["true"] })).text).toMatch(/^invalid_request/);
});

test("a tool runs one command for each, and gives a handle while some still run", async () => {
  const [, slow] = await family("each", 3);
  const commands = [["echo", "quick"], untilGo, ["absent"]].map((argv, at) => ({
    environment: `each-${at + 1}`,
    argv,
  }));
  const first = await agent.call("run_many", { commands, concurrency: 1, wait_ms: 2000 });
  expect(first.text).toMatch(
    /^1 of 3.*STILL RUNNING.*each-1 \| exit code 0.*quick.*each-2 \| running.*each-3 \| waiting/s,
  );
  await sh(slow, "touch go");
  const { text } = await agent.call("run_many", { batch: /batch_\w+/.exec(first.text)[0] });
  expect(text).toMatch(/^2 of 3 exited with 0.\nenvironment.*went.*each-3 \| exit code 127/s);
});

test("commands that wait for their turn never run once cancelled, or once the server has died, and say so", async () => {
  const forks = await family("queue", 3);
  const run = (options) =>
    server.client.batches.run([{ workspaces: "queue-?", argv: untilGo }], { concurrency: 1, ...options });
  const endings = ({ results }) =>
    results.map(({ outcome }) => outcome.refusal?.error ?? outcome.ended_by ?? outcome.exit_code);
  expect(endings(await run({ signal: AbortSignal.timeout(500) }))).toEqual([
    "cancel",
    "job_not_started",
    "job_not_started",
  ]);

  const { batch_id } = await run({ waitMs: 0 });
  await eventually(() => sh(forks[0], "pgrep -f '^sh -c until'"));
  await server.kill();
  await server.start();
  await sh(forks[0], "touch go");
  expect(endings(await server.client.batches.wait(batch_id))).toEqual([0, "job_not_started", "job_not_started"]);
  expect((await forks[1].status()).lease).toBeNull();
});

test("each command gets the input, and each snapshot is named", async () => {
  const forks = await family("fed", 2);
  const { stdout, stderr } = await server.cli(["run", "fed-*", "--snapshot", "--", ...shell("tee got | wc -c")], {
    input: "hi\n",
  });
  expect(stdout.match(/ 3$/gm)).toHaveLength(2);
  expect(stderr).toMatch(/rewind fed-1 snap_.*rewind fed-2 snap_/s);
  await forks[1].rewind(/fed-2 (snap_\w+)/.exec(stderr)[1]);
  expect(await sh(forks[1], "ls")).not.toContain("got");
  const large = await server.cli(["run", "fed-*", "--", "true"], { input: "x".repeat(600_000) });
  expect(large).toMatchObject({ code: 125, stderr: expect.stringContaining("over 512 KiB") });
});

test("a batch whose server is lost is UNKNOWN, with the way to its outcome", async () => {
  const forks = await family("lost", 2);
  // A client that finds no server between two of its requests would otherwise start one, and go on waiting.
  const env = { COPPICE_ENDPOINT: server.url, COPPICE_OPERATOR_TOKEN: server.token };
  const remote = await connectStdio(server, { env });
  onTestFinished(remote.close);
  const cli = server.cli(["run", "lost-1*", "--", ...untilGo], { env });
  const tool = remote.call("run_many", { environments: "lost-2", argv: untilGo });
  for (const fork of forks) await eventually(() => sh(fork, "pgrep -f '^sh -c until'"));
  await server.kill("SIGTERM");
  const [{ code, stderr }, { text }] = await Promise.all([cli, tool]);
  await server.start();
  for (const said of [stderr, text]) expect(said).toMatch(/UNKNOWN.*batch_\w+.*no ground for running/);
  for (const fork of forks) await sh(fork, "touch go");
  const advised = /coppice (wait .*)/.exec(stderr)[1].split(" ");
  expect([code, (await server.cli(advised)).code]).toEqual([125, 0]);
  expect((await agent.call("run_many", { batch: /batch_\w+/.exec(text)[0] })).text).toMatch(/^1 of 1/);
});

test("pause and archive take the same patterns", async () => {
  await family("bulk", 4);
  await server.cli(["run", "bulk*", "--", "true"]);
  const states = async () =>
    (await server.client.list()).filter(({ name }) => name.startsWith("bulk")).map(({ state }) => state);
  expect((await agent.call("pause_environment", { environment: "bulk-1,bulk-2" })).text).toMatch(
    /^bulk-1, bulk-2 are paused/,
  );
  await agent.call("delete_environment", { environment: "bulk-2,bulk-3" });
  expect(JSON.parse((await server.cli(["pause", "bulk-*", "--json"])).stdout).results).toHaveLength(2);
  expect(await states()).toEqual(["running", "paused", "archived", "archived", "paused"]);
  await server.cli(["archive", "bulk-*"]);
  expect(await states()).toEqual(["running", ...Array(4).fill("archived")]);
});
