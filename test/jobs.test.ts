import { createHash, randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectStdio, gate, shell } from "./support/mcp.js";
import { call, eventsOf, send } from "./support/rest.js";
import { eventually, inEachMode, sh, startServer } from "./support/server.js";
import { hasOneUser } from "./support/subordinate.js";

let server;
let agent;
beforeAll(async () => {
  server = await startServer();
  agent = await connectStdio(server);
});
afterAll(() => agent.close().then(() => server.close()));

const jobIn = (text) => /job_\w+/.exec(text)[0];

test("a long command gives a handle, and its result can be awaited through a restart and read after a pause", async () => {
  const app = await server.client.create();
  const command = gate(app);
  const first = await agent.call("run_command", { ...command.args, wait_ms: 1000 });
  expect(first).toMatchObject({ isError: false, text: expect.stringMatching(/^STILL RUNNING.*get_job.*waiting/s) });
  const asked = { environment: app.name, job: jobIn(first.text) };
  expect((await agent.call("get_job", { ...asked, wait_ms: 0 })).text).toMatch(/^STILL RUNNING.*waiting/s);
  await server.kill();
  await server.start();
  const waiting = agent.call("get_job", asked);
  await command.release();
  expect((await waiting).text).toMatch(/^exit code 0.*waiting\ndone/s);
  await app.pause();
  expect((await agent.call("get_job", { ...asked, search: "DONE" })).text).toMatch(/1 of 2 lines; 1 match:\n2: done$/);
  expect((await app.status()).state).toBe("paused");
});

test("run_command waits 50 s unless told otherwise, and kill_job ends what it left running", async () => {
  const { tools } = await agent.client.listTools();
  expect(tools.find(({ name }) => name === "run_command").inputSchema.properties.wait_ms.default).toBe(50_000);
  const { name: environment } = await server.client.create();
  const job = jobIn((await agent.call("run_command", { environment, argv: ["sleep", "300"], wait_ms: 0 })).text);
  expect((await agent.call("kill_job", { environment, job })).text).toContain("cancelled");
});

test("a log is read by range, from its end, by stream and by search, whatever its lines are like", async () => {
  const app = await server.client.create();
  const script = "seq 30000; sleep 0.1; printf 'Érror: a\\r\\n' >&2; sleep 0.1; head -c 10000 /dev/zero | tr '\\0' x";
  const job = app.job((await app.run(shell(script))).exec_id);
  const texts = async (query) => (await job.log(query)).lines.map(({ text }) => text);
  expect(await texts({ from_line: 12_345, lines: 2 })).toEqual(["12345", "12346"]);
  expect((await texts({ from_line: -3 })).map(({ length }) => length)).toEqual([4096, 4096, 1808]);
  expect(await job.log({ search: "éRROR" })).toEqual({
    lines: [{ n: 30_001, fd: 2, text: "Érror: a" }],
    total_lines: 30_004,
    matches: 1,
    truncated: false,
  });
  expect([await texts({ fd: 2 }), await texts({ search: "999", from_line: -1 })]).toEqual([["Érror: a"], ["29999"]]);
  expect((await server.cli(["logs", app.name, job.id, "--search", "29999"])).stdout).toBe("29999:29999\n");
  const page = (await agent.call("get_job", { environment: app.name, job: job.id, from_line: 1 })).text;
  const [, last, next] = /(\d+): \d+\n\d+ more follow. Go on with from_line (\d+)/.exec(page);
  expect(Number(next)).toBe(Number(last) + 1);
});

test("a search of a log finds text across the cut in a long line, and across a change of colour", async () => {
  const app = await server.client.create();
  const stdin = `${"x".repeat(4093)}needle${"x".repeat(3000)}pin\n\x1b[31mneed\x1b[0mle\n${"x".repeat(4093)}nee\ndle\n`;
  const job = app.job((await app.run(["cat"], { stdin })).exec_id);
  expect((await job.log({ search: "needle" })).lines.map(({ n }) => n)).toEqual([2, 3]);
  expect((await agent.call("get_job", { environment: app.name, job: job.id, search: "pin" })).text).toContain("xpin");
});

test("a long argument, line or name is cut between characters", async () => {
  const app = await server.client.create();
  for (const long of ["😀".repeat(1500), `a${"😀".repeat(1500)}`]) {
    const { exec_id: job } = await app.run(["echo", long], { snapshot: true });
    const told = [
      await app.jobs(),
      await app.snapshots(),
      (await call(server, "GET", `/workspaces/${app.id}/jobs/${encodeURIComponent([...long].slice(0, 99).join(""))}`))
        .body,
      await agent.call("get_job", { environment: app.name, job, from_line: 1 }),
      await agent.call("get_environment", { environment: app.name }),
    ];
    // JSON spells out only those surrogates that stand alone.
    for (const answer of told) expect(JSON.stringify(answer)).not.toMatch(/\\ud[89a-f]|\uFFFD/);
    for (const answer of told.slice(0, 4)) expect(JSON.stringify(answer)).toContain("😀");
  }
});

test("an idempotency key runs a command once, however it is retried, and finds its outcome", async () => {
  const app = await server.client.create();
  const run = (script = "echo ran >>count; echo hi; exit 3") => app.run(shell(script), { idempotencyKey: "k1" });
  const results = await Promise.all([run(), run(), run()]);
  await server.kill();
  await server.start();
  results.push(await run());
  expect(results).toEqual(Array(4).fill({ ...results[0], exit_code: 3, stdout: "hi\n" }));
  expect([await sh(app, "cat count"), (await app.jobByKey("k1")).id, await app.jobByKey("k2")]).toEqual([
    "ran",
    results[0].exec_id,
    undefined,
  ]);
  await expect(run("true")).rejects.toMatchObject({ code: "idempotency_conflict" });
});

test("a command gets its input: inline, as bytes, streamed, or piped into the CLI", async () => {
  const app = await server.client.create();
  expect(
    (await agent.call("run_command", { environment: app.name, argv: ["cat", "/dev/stdin"], stdin: "é\n" })).text,
  ).toContain("é");
  const [out] = await eventsOf(
    await send(server, "POST", `/workspaces/${app.id}/exec`, { argv: ["cat"], stdin_b64: "/wA=" }),
  );
  expect(out.data_b64).toBe("/wA=");
  expect(
    (await call(server, "POST", `/workspaces/${app.id}/exec`, { argv: ["cat"], stdin: "a", stdin_b64: "YQ==" })).status,
  ).toBe(400);
  const data = randomBytes(10_000_000);
  const digest = createHash("sha256").update(data).digest("hex");
  expect((await app.run(["sha256sum"], { stdin: data })).stdout).toContain(digest);
  expect((await server.cli(["run", app.name, "--", "sha256sum"], { input: data })).stdout).toContain(digest);
  expect(
    await server.cli(["run", app.name, "--", "sh", "-c", "head -c1 | wc -c; exec <&-; sleep 0.3"], { input: data }),
  ).toMatchObject({ code: 0, stdout: "1\n" });
  expect((await server.cli(["run", app.name, "-n", "--", "cat"], { input: "unsent" })).stdout).toBe("");
  const neverClosed = server.spawn(["run", app.name, "--", "cat"]);
  await eventually(() => expect(neverClosed.exitCode).toBe(0));
});

test("input that is cut short kills the command, which must not take it for whole", async () => {
  const app = await server.client.create();
  async function* stdin() {
    yield Buffer.from("half");
    await eventually(() => sh(app, "grep half part"));
    throw new Error("the source failed");
  }
  expect(await app.run(shell("cat >part; touch whole"), { stdin: stdin() })).toMatchObject({ signal: "SIGKILL" });
  expect(await sh(app, "ls")).toBe("part");
});

test("a client that goes half way through the input kills the job; before the first byte, it can try again", async () => {
  const app = await server.client.create();
  const headers = { authorization: `Bearer ${server.token}` };
  async function dropAfter(text) {
    const body = { argv: ["tee", "part"], stdin_follows: true };
    const started = await send(server, "POST", `/workspaces/${app.id}/exec`, body);
    const url = `${server.url}/v1/workspaces/${app.id}/jobs/${(await app.jobs())[0].exec_id}/stdin`;
    const dropped = request(url, { method: "POST", headers }).on("error", () => {});
    dropped.flushHeaders();
    dropped.write(text);
    await eventually(async () => expect(await sh(app, "cat part")).toBe(text));
    dropped.destroy();
    return { url, events: eventsOf(started) };
  }
  const { url, events } = await dropAfter("");
  await eventually(async () => expect((await fetch(url, { method: "POST", headers, body: "all" })).status).toBe(200));
  expect(await events).toMatchObject([{ data_b64: btoa("all") }, { exit_code: 0 }]);
  expect((await (await dropAfter("half")).events).at(-1)).toMatchObject({ exit_code: null, ended_by: "input_cut" });
});

test("input whose source cannot be read kills the command", async () => {
  const app = await server.client.create();
  const stdin = { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new Error("no such file")) }) };
  expect(await app.run(["cat"], { stdin, timeoutMs: 20_000 })).toMatchObject({ ended_by: "cancel" });
});

test("the CLI detaches a command, and waits for it", async () => {
  const app = await server.client.create();
  const id = (
    await server.cli(["run", app.name, "--detach", "--", "sh", "-c", "until [ -e go ]; do sleep 0.02; done; exit 4"])
  ).stdout.trim();
  expect(await server.cli(["wait", app.name, id, "--timeout", "50ms"])).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("still running"),
  });
  await sh(app, "touch go");
  expect(await server.cli(["wait", app.name, id])).toMatchObject({ code: 4, stdout: "exit 4\n" });
});

test("a log goes when its retention is over, and the outcome stays", async () => {
  const brief = await startServer({ env: { COPPICE_JOB_LOG_RETENTION_SECS: "1" } });
  onTestFinished(() => brief.close());
  const app = await brief.client.create();
  const job = app.job((await app.run(shell("echo hi; exit 2"))).exec_id);
  await eventually(() => expect(readdirSync(join(brief.home, "jobs"))).toEqual([]));
  expect([await job.log(), await job.follow()]).toMatchObject([
    { lines: [], truncated: true },
    { exit_code: 2, truncated: true },
  ]);
});

inEachMode("a command's user", (as) => {
  test("is one of the workspace's, with its groups and no capabilities, or the result says why not", async () => {
    const own = as === server.mode ? server : await startServer({ as });
    if (own !== server) onTestFinished(() => own.close());
    const app = await own.client.create();
    expect(await app.run(["id"], { user: "absent" })).toMatchObject({
      exit_code: 126,
      stderr: expect.stringContaining('no user "absent"'),
    });
    if (await hasOneUser(own)) return expect((await app.run(["id"], { user: "nobody" })).stderr).toContain("only root");
    await sh(app, "useradd -m -G audio dev");
    const { stdout } = await app.run(
      shell("id -Gn; echo $HOME; cat; grep CapEff /proc/self/status; touch /etc/x || echo denied"),
      { user: "dev", stdin: "in\n" },
    );
    expect(stdout).toBe("dev audio\n/home/dev\nin\nCapEff:\t0000000000000000\ndenied\n");
    await sh(app, "rm /etc/passwd; mkfifo /etc/passwd");
    expect((await app.run(["true"], { user: "dev" })).stderr).toContain("no user");
  });
});
