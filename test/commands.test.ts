import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventsOf, send } from "./support/rest.js";
import { eventually, inEachMode, sh, startServer } from "./support/server.js";

const listener = (port) => `node -e 'require("net").createServer().listen(${port}, () => console.log("up"))'`;

inEachMode("commands", (as, testOnce) => {
  let server;
  let app;
  beforeAll(async () => {
    server = await startServer({ as, env: { COPPICE_JOB_LOG_BYTES: String(2 ** 20), COPPICE_KEEPALIVE_MS: "50" } });
    app = await server.client.create({ name: "app" });
  });
  afterAll(() => server.close());

  testOnce("each of 500 quick commands gets exactly its own output", async () => {
    const numbers = Array.from({ length: 500 }, (_, index) => index);
    const queue = [...numbers];
    const answers = [];
    const worker = async () => {
      while (queue.length > 0) {
        const number = queue.shift();
        const { stdout, stderr, exit_code } = await app.run(["echo", String(number)]);
        answers[number] = [stdout, stderr, exit_code];
      }
    };
    await Promise.all(Array.from({ length: 10 }, worker));
    expect(answers).toEqual(numbers.map((number) => [`${number}\n`, "", 0]));
  });

  test("writing to /dev/stderr keeps what was written before", async () => {
    expect((await app.run(["sh", "-c", "echo one >&2; echo two >/dev/stderr"])).stderr).toBe("one\ntwo\n");
  });

  test("exit 137 is an exit code, and kill -9 a signal", async () => {
    expect(await app.run(["sh", "-c", "exit 137"])).toMatchObject({ exit_code: 137, signal: null });
    const killed = await app.run(["sh", "-c", "kill -9 $$"]);
    expect(killed).toMatchObject({ exit_code: null, signal: "SIGKILL", timed_out: false, stderr: "" });
  });

  test("cat sees the end of its input, and a broken pipe ends its writer quietly", async () => {
    expect(await app.run(["cat"])).toMatchObject({ exit_code: 0, stdout: "" });
    expect(await app.run(["sh", "-c", "yes | head -1"])).toMatchObject({ stdout: "y\n", stderr: "" });
  });

  testOnce("arguments and variables arrive byte for byte", async () => {
    const odd = `cat <<'EOF'\n"a" 'b' $(id) \`id\` \\ \t é😀 %s\r\nEOF\n`;
    expect((await app.run(["printf", "%s|%s", odd, ""])).stdout).toBe(`${odd}|`);
    expect((await app.run(["printenv", "ODD"], { env: { ODD: odd } })).stdout).toBe(`${odd}\n`);
    const long = "x".repeat(131_071);
    expect((await app.run(["printf", "%s", long])).stdout).toBe(long);
  });

  test("a background child neither holds the reply nor dies, even when it writes on", async () => {
    const script = "(while :; do echo noise; echo tick >>/tmp/ticks; sleep 0.02; done) & sleep 300 & echo ok";
    const fork = await app.fork();
    expect((await fork.run(["sh", "-c", script])).stdout).toContain("ok\n");
    await eventually(async () => expect(Number(await sh(fork, "cat /tmp/ticks | wc -l"))).toBeGreaterThan(10));
    expect(await sh(fork, "pgrep -c -f '^sleep 300'")).toBe("1");
    await fork.pause();
  });

  test("a timeout kills the whole tree, daemons included, frees its port, and spares other jobs' processes", async () => {
    const fork = await app.fork();
    await sh(fork, "sleep 301 >/dev/null 2>&1 &");
    const escapes = "(setsid env -i sleep 302 &); (bash -c 'ulimit -x 5; exec sleep 303' &)";
    const result = await fork.run(["sh", "-c", `${escapes}; ${listener(3000)} & wait`], { timeoutMs: 2500 });
    expect(result).toMatchObject({ stdout: "up\n", timed_out: true, exit_code: null, signal: "SIGKILL" });
    expect(result.stderr).toContain("timeout of 2500 ms");
    expect((await fork.checkPort(3000)).listening).toBe(false);
    expect(await sh(fork, "pgrep -a sleep | cut -d' ' -f2-")).toBe("sleep 301");
  });

  test("a cancel kills a tree that keeps forking", async () => {
    const fork = await app.fork();
    const cancel = new AbortController();
    const script = "for i in 1 2 3; do (while :; do sleep 5 & sleep 0.01; done) & done; sleep 0.2; echo go; wait";
    const result = await fork.run(["sh", "-c", script], { signal: cancel.signal, onOutput: () => cancel.abort() });
    expect(result).toMatchObject({ ended_by: "cancel", exit_code: null, timed_out: false });
    expect(await sh(fork, "pgrep -c sleep || true")).toBe("0");
  });

  test("a pause ends a command and says so, even one that exits 0 on SIGTERM", async () => {
    const fork = await app.fork();
    const script = "trap 'echo saved >note; exit 0' TERM; echo ready; sleep 300 & wait";
    let pausing;
    const result = await fork.run(["sh", "-c", script], {
      onOutput: () => {
        pausing ??= fork.pause();
      },
    });
    expect(result).toMatchObject({ ended_by: "pause", exit_code: null, signal: "SIGTERM" });
    expect(result.stderr).toContain("pause");
    await pausing;
    expect(await sh(fork, "cat note")).toBe("saved");
  });

  testOnce(
    "a dropped stream kills nothing, and the job's output and outcome can be fetched after its end",
    async () => {
      const drop = new AbortController();
      const argv = ["sh", "-c", "echo first; until [ -e /tmp/go ]; do sleep 0.02; done; echo last >&2; exit 7"];
      const response = await send(server, "POST", "/workspaces/app/exec", { argv }, { signal: drop.signal });
      await response.body.getReader().read();
      drop.abort();
      const job = app.job(response.headers.get("x-coppice-exec-id"));
      await sh(app, "touch /tmp/go");
      await eventually(async () => expect((await job.status()).outcome).toMatchObject({ exit_code: 7 }));
      const output = [];
      const outcome = await job.follow({ onOutput: (fd, data) => output.push([fd, Buffer.from(data).toString()]) });
      expect(outcome).toMatchObject({ exit_code: 7, truncated: false });
      expect(output).toEqual([
        [1, "first\n"],
        [2, "last\n"],
      ]);
    },
  );

  testOnce("a silent command's stream is kept alive", async () => {
    const events = await eventsOf(await send(server, "POST", "/workspaces/app/exec", { argv: ["sleep", "1"] }));
    expect(new Set(events.slice(0, -1).map(({ ev }) => ev))).toEqual(new Set(["exec.keepalive"]));
    expect(events.at(-1)).toMatchObject({ ev: "exec.end", exit_code: 0 });
  });

  test("a program or a cwd that does not exist is named", async () => {
    const program = await app.run(["no-such-program", "x"]);
    expect(program).toMatchObject({ exit_code: 127, stderr: expect.stringContaining("no-such-program") });
    const directory = await app.run(["true"], { cwd: "/no/such/dir" });
    expect(directory).toMatchObject({ exit_code: 126, stderr: expect.stringContaining("/no/such/dir") });
    expect((await app.run(["/etc/passwd"])).stderr).toMatch(/"\/etc\/passwd"/);
  });

  test("commands start in $HOME, then in $HOME/work once it exists, and cwd is relative to that", async () => {
    const fork = await app.fork();
    expect(await sh(fork, "pwd; mkdir -p work/src")).toBe("/root");
    const pwd = async (cwd) => (await fork.run(["pwd"], { cwd })).stdout.trim();
    expect(await Promise.all([undefined, "src", "~", "$HOME/work/src", "/tmp"].map(pwd))).toEqual([
      "/root/work",
      "/root/work/src",
      "/root",
      "/root/work/src",
      "/tmp",
    ]);
  });

  testOnce(
    "a stalled reader holds the command back and loses nothing, while the log keeps its start and end",
    async () => {
      const fork = await app.fork();
      const script = "seq 6000000 | tee /tmp/numbers; touch /tmp/done";
      const job = await fork.start(["sh", "-c", script]);
      const size = async () => Number(await sh(fork, "cat /tmp/numbers 2>/dev/null | wc -c"));
      await eventually(async () => {
        const before = await size();
        await sh(fork, "sleep 0.3");
        expect([before > 2 ** 20, await size()]).toEqual([true, before]);
      });
      expect(await sh(fork, "ls /tmp")).not.toContain("done");
      expect(readdirSync(join(server.home, "jobs", job.id)).length).toBeLessThanOrEqual(20);

      const hash = createHash("sha256");
      expect(await job.follow({ onOutput: (_fd, data) => hash.update(data) })).toMatchObject({ truncated: false });
      expect(hash.digest("hex")).toBe(await sh(fork, "sha256sum </tmp/numbers | cut -c-64"));

      let kept = "";
      const replay = await job.follow({
        onOutput: (_fd, data) => {
          kept += Buffer.from(data);
        },
      });
      expect(replay).toMatchObject({ exit_code: 0, truncated: true });
      expect([kept.slice(0, 4), kept.slice(-8), kept.length < 2 ** 21]).toEqual(["1\n2\n", "6000000\n", true]);
    },
  );

  testOnce("a reader that leaves no longer holds the command back", async () => {
    const drop = new AbortController();
    const argv = ["head", "-c", "50M", "/dev/zero"];
    const response = await send(server, "POST", "/workspaces/app/exec", { argv }, { signal: drop.signal });
    await response.body.getReader().read();
    drop.abort();
    const job = app.job(response.headers.get("x-coppice-exec-id"));
    await eventually(async () => expect((await job.status()).outcome).toMatchObject({ exit_code: 0 }));
  });
});
