import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { shellWords } from "../src/contract/wording.js";
import { connectStdio, gate } from "./support/mcp.js";
import { call } from "./support/rest.js";
import { startServer } from "./support/server.js";

let server: Awaited<ReturnType<typeof startServer>>;
let app: Awaited<ReturnType<typeof server.client.create>>;

beforeAll(async () => {
  server = await startServer();
  app = await server.client.create({ name: "app" });
});

afterAll(() => server?.close());

const sh = (script, ...options) => ["run", "app", ...options, "--", "sh", "-c", script];
const newestJob = async () => (await app.jobs(1))[0];

function start(args, wrap = (words) => words) {
  const { command, args: rest, env } = server.command(args);
  const [program, ...words] = wrap([command, ...rest]);
  const child = spawn(program, words, { env: { ...env, TERM: "xterm" }, stdio: ["ignore", "pipe", "pipe"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, code: once(child, "exit").then(([code, signal]) => code ?? signal), stderr: text(child.stderr) };
}

test.each([
  ["exit 0", 0],
  ["exit 42", 42],
  ["kill -TERM $$", 143],
  ["kill -KILL $$", 137],
  ["kill -40 $$", 168],
])("`%s` exits with %i", async (script, code) => {
  expect(await server.cli(sh(script))).toMatchObject({ code, stdout: "" });
});

test("a timeout exits with 124, and says so", async () => {
  const { code, stderr } = await server.cli(sh("sleep 60", "--timeout", "200ms"));
  expect(code).toBe(124);
  expect(stderr).toMatch(/time/i);
});

test("every byte arrives as it was written, on its own stream", async () => {
  const script = "b = Buffer.alloc(1e6).map((_, i) => i * 7); process.stdout.write(b); console.error('\\x1b[1mloud')";
  const { child, code, stderr } = start(["run", "app", "--", "node", "-e", script]);
  expect((await buffer(child.stdout)).equals(Buffer.alloc(1e6).map((_, index) => index * 7))).toBe(true);
  expect([await code, await stderr]).toEqual([0, "\x1b[1mloud\n"]);
});

test("--cwd and --env reach the command", async () => {
  const { stdout } = await server.cli(sh('echo "$PWD $A $B"', "--cwd", "/tmp", "--env", "A=x=y", "--env", "B=2"));
  expect(stdout).toBe("/tmp x=y 2\n");
});

test("all that follows the program's name is the program's, with or without --", async () => {
  const words = ["--json", "--help", "--", "$(id) 'a'\n\"b\"", ""];
  for (const dashes of [["--"], []]) {
    const { stdout } = await server.cli(["run", "app", ...dashes, "printf", "[%s]", ...words]);
    expect(stdout).toBe(words.map((word) => `[${word}]`).join(""));
  }
});

test("--json gives one object with the output, and keeps the exit code", async () => {
  const { code, stdout, stderr } = await server.cli(sh("echo out; echo err >&2; exit 3", "--json"));
  expect([code, stderr]).toEqual([3, ""]);
  expect(JSON.parse(stdout)).toMatchObject({
    exec_id: (await newestJob()).exec_id,
    exit_code: 3,
    stdout: "out\n",
    stderr: "err\n",
    truncated: false,
  });
});

test("a reader that stalls holds the command back, and then gets everything", async () => {
  const bytes = 100_000_000;
  const { child, code } = start(["run", "app", "--", "head", "-c", String(bytes), "/dev/zero"]);
  await once(child.stdout, "readable");
  await sleep(1500);
  expect((await newestJob()).outcome).toBeNull();
  let read = 0;
  for await (const chunk of child.stdout) read += chunk.length;
  expect([read, await code]).toEqual([bytes, 0]);
});

test("a reader that leaves, as head does, ends the job quietly", async () => {
  const { child, code, stderr } = start(["run", "app", "--", "yes"]);
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect([await code, await stderr]).toEqual([141, ""]);
  expect((await newestJob()).outcome.ended_by).toBe("cancel");
});

test("output that cannot be written is a failure, and not a success", async () => {
  const { code, stderr } = start(sh("echo kept"), (words) => ["sh", "-c", '"$@" >/dev/full', "sh", ...words]);
  expect(await code).toBe(125);
  expect(await stderr).toContain(`coppice jobs app ${(await newestJob()).exec_id}`);
});

test("Ctrl-C cancels the job", async () => {
  const { child, code } = start(sh("echo started; sleep 60"));
  await once(child.stdout, "data");
  child.kill("SIGINT");
  expect(await code).toBe(130);
  expect((await newestJob()).outcome.ended_by).toBe("cancel");
});

test("Ctrl-C on a job that is only followed leaves it running, and cancel ends it", async () => {
  const job = await app.start(["sh", "-c", "echo started; sleep 60"]);
  const outcome = job.follow();
  const { child, code } = start(["jobs", "app", job.id]);
  await once(child.stdout, "data");
  child.kill("SIGINT");
  await code;
  expect((await server.cli(["jobs", "app"])).stdout).toMatch(new RegExp(`^${job.id} +running`, "m"));

  expect(await server.cli(["cancel", "app", job.id])).toMatchObject({ code: 0, stdout: `Cancelled job ${job.id}.\n` });
  expect((await outcome).ended_by).toBe("cancel");
});

test("cancelling a job that has ended says how it ended", async () => {
  const { exec_id } = await app.run(["false"]);
  expect((await server.cli(["cancel", "app", exec_id])).stdout).toContain("had already ended: exit 1");
});

test("the list of jobs carries no escape from a command line", async () => {
  await app.run(["echo", "\x1b]0;title\x07\x9b2J\nnext"]);
  const { stdout } = await server.cli(["jobs", "app", "--limit", "1"]);
  expect(stdout).toMatch(/^JOB\P{Cc}+\n\P{Cc}+title\P{Cc}+next'\n$/u);
});

test("a silent command shows progress on a terminal, and only there", async () => {
  const args = sh("sleep 1; echo done");
  const { child } = start(args, (words) => ["script", "-qec", shellWords(words), "/dev/null"]);
  const screen = await text(child.stdout);
  expect(screen).toContain("Running in app");
  expect(screen.endsWith("\r\x1b[Kdone\r\n")).toBe(true);
  expect(await server.cli(args)).toMatchObject({ stdout: "done\n", stderr: "" });
});

test("while a balancer has no server, a running command is never said to have failed", async () => {
  const faults = {
    cut: (response) => response.destroy(),
    halfAnswer: (response) => response.writeHead(200).write("{", () => response.destroy()),
    foreign: (response) => response.writeHead(503).end("no healthy upstream"),
    refusal: (response) => response.writeHead(503).end('{"error":"node_draining","remedy":"Try again."}'),
  };
  let [fault, broken] = [faults.cut, /\/jobs\//];
  const balancer = createServer((asked, response) => {
    const { url, method } = asked;
    if (broken.test(url)) return fault(response);
    const headers = { ...asked.headers, host: new URL(server.url).host };
    const relay = (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
    };
    asked.pipe(request(server.url + url, { method, headers }, relay));
  });
  await once(balancer.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => balancer.close().closeAllConnections());
  // Under a credential, the balancer would see only an encrypted connection, and could break no single request.
  const { identity_token } = (await call(server, "POST", "/identity/session", {})).body;
  const env = {
    COPPICE_ENDPOINT: `http://127.0.0.1:${balancer.address().port}`,
    COPPICE_OPERATOR_TOKEN: identity_token,
  };
  const mcp = await connectStdio(server, { env });
  onTestFinished(mcp.close);

  const command = gate(app);
  const { text: started } = await mcp.call("run_command", { ...command.args, wait_ms: 100 });
  const { exec_id } = await command.started();
  expect(started).toContain(`STILL RUNNING (job ${exec_id})`);
  const caution = `Job ${exec_id} may be running still`;
  for (fault of Object.values(faults)) {
    expect((await mcp.call("get_job", { environment: "app", job: exec_id })).text).toContain(caution);
  }
  for (const verb of ["wait", "jobs"]) {
    const answer = await server.cli([verb, "app", exec_id], { env });
    expect(answer).toMatchObject({ code: 125, stderr: expect.stringContaining(caution) });
  }
  [fault, broken] = [faults.foreign, /\/exec$/];
  const detached = await server.cli(["run", "app", "--detach", "--json", "--", "true"], { env });
  expect(JSON.parse(detached.stdout).error).toBe("outcome_unknown");
  await command.release();
  expect((await mcp.call("get_job", { environment: "app", job: exec_id })).text).toMatch(/^exit code 0/);
});

test("a server that dies under a command gives UNKNOWN, and the line that it prints gives the real outcome", async () => {
  const { child, code, stderr } = start(sh("echo before; until [ -e go ]; do sleep 0.05; done; echo after; exit 7"));
  await once(child.stdout, "data");
  await server.kill("SIGKILL");
  expect(await code).toBe(125);
  expect(await stderr).toContain("UNKNOWN");

  await server.start();
  await app.run(["touch", "go"]);
  const [, line] = /`coppice (jobs app \S+)`/.exec(await stderr);
  expect(await server.cli(line.split(" "))).toMatchObject({ code: 7, stdout: "before\nafter\n" });
});

test("a command that missed its input does not pass for a success", async () => {
  const script = "cat; echo read; until [ -e /tmp/missed ]; do sleep 0.02; done";
  const child = server.spawn(["run", "app", "--", "sh", "-c", script]);
  const exited = once(child, "exit");
  await once(child.stdout, "data");
  child.stdin.write("late");
  expect(String(await once(child.stderr, "data"))).toContain("--stdin");
  await app.run(["touch", "/tmp/missed"]);
  expect(await exited).toEqual([125, null]);
});
