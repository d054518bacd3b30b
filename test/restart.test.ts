import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeEach, expect, test } from "vitest";
import { unless } from "../src/sync/files.js";
import { visit } from "./support/rest.js";
import { eventually, inEachMode, isAlive, sh, startServer } from "./support/server.js";

inEachMode("when the server dies", (as, testOnce) => {
  let server;
  let app;
  beforeEach(async () => {
    server ??= await startServer({ as });
    app = await server.client.create({ name: "app" });
  });
  // A server that came back serves the next test too.
  afterEach(async ({ task }) => {
    const isBack = task.result.state !== "fail" && existsSync(join(server.home, "keeper.json"));
    if (isBack) return app.delete();
    const ended = server;
    server = undefined;
    await ended.close();
  });
  afterAll(() => server?.close());

  const replay = async (job) => {
    let output = "";
    return {
      ...(await job.follow({
        onOutput: (_fd, data) => {
          output += Buffer.from(data);
        },
      })),
      output,
    };
  };

  test("the client says UNKNOWN, and after a restart has all of the job's output and its exit code", async () => {
    const script = "echo before; until [ -e /tmp/go ]; do sleep 0.02; done; echo after; exit 3";
    const { pid } = server;
    const error = await app
      .run(["sh", "-c", script], { onOutput: () => process.kill(pid, "SIGKILL") })
      .catch((error) => error);
    expect(error).toMatchObject({ name: "OutcomeUnknown", message: expect.stringContaining("UNKNOWN") });
    await eventually(() => expect(isAlive(pid)).toBe(false));
    await server.start();
    expect((await app.job(error.execId).status()).outcome).toBeNull();
    await sh(app, "touch /tmp/go");
    expect(await replay(app.job(error.execId))).toMatchObject({ output: "before\nafter\n", exit_code: 3 });
    expect(await app.status()).toMatchObject({ state: "running", lease: { fencing_token: 1 } });
  });

  async function startOnHalfAnInput() {
    async function* stdin() {
      yield Buffer.from("half");
      await new Promise(() => {});
    }
    const job = await app.start(["sh", "-c", "cat >part; touch whole"], { stdin: stdin() });
    await eventually(() => sh(app, "grep half part"));
    return job;
  }

  for (const signal of ["SIGKILL", "SIGTERM"]) {
    testOnce(
      `of ${signal} while a job's input streams, that job is killed and says why, and others run on`,
      async () => {
        const job = await startOnHalfAnInput();
        const fed = await app.start(["sh", "-c", "cat; touch .fed; until [ -e go ]; do sleep 0.02; done"], {
          stdin: "all",
        });
        await eventually(() => sh(app, "test -e .fed"));
        await server.kill(signal);
        await server.start();
        expect(await replay(app.job(job.id))).toMatchObject({
          exit_code: null,
          ended_by: "input_cut",
          output: expect.stringContaining("before the end of its input"),
        });
        expect(await sh(app, "ls; touch go")).toBe("part");
        expect(await replay(app.job(fed.id))).toMatchObject({ exit_code: 0, output: "all" });
      },
    );
  }

  test("or its supervisor does while a job's input streams, the job does not take half for the whole", async () => {
    const job = await startOnHalfAnInput();
    process.kill(server.processes("supervisor.js")[0], "SIGKILL");
    await eventually(async () => expect((await job.status()).outcome).toMatchObject({ ended_by: "lost" }));
    await eventually(() => sh(app, "! grep -qs 'touch[ ]whole' /proc/[0-9]*/cmdline"));
    expect(await sh(app, "ls")).toBe("part");
  });

  testOnce("jobs end, and time out, while it is down", async () => {
    const ends = await app.start(["sh", "-c", "sleep 1.5; echo while-down; exit 4"]);
    const hangs = await app.start(["sleep", "300"], { timeoutMs: 2000 });
    await eventually(() => expect(server.processes("sleep\0").length).toBe(2));
    await server.kill();
    await eventually(() => expect(server.processes("sleep\0")).toEqual([]));
    await server.start();
    expect(await replay(app.job(ends.id))).toMatchObject({ output: "while-down\n", exit_code: 4 });
    expect(await replay(app.job(hangs.id))).toMatchObject({ timed_out: true });
  });

  test("of a signal, guests run on, and their links, biscuits and proxy work again", async () => {
    await sh(
      app,
      `node -e 'require("http").createServer((_, r) => r.end("still here")).listen(3000)' >/dev/null 2>&1 &`,
    );
    await eventually(async () => expect((await app.checkPort(3000)).listening).toBe(true));
    const [{ url }, biscuit] = [await app.expose(3000), await app.token()];
    await server.kill("SIGTERM");
    expect(existsSync(join(server.home, "server.json"))).toBe(false);
    await server.start();
    expect((await visit(url, { headers: { "x-coppice-token": biscuit } })).body).toBe("still here");
    expect(await sh(app, `curl -s -o /dev/null -w '%{http_code}' --noproxy '' ${server.url}`)).toBe("403");
  });

  test("of a signal with no guest running, nothing of Coppice is left", async () => {
    await sh(app, "true");
    await app.pause();
    const processes = server.processes();
    await server.kill("SIGINT");
    await eventually(() => expect(processes.filter(isAlive)).toEqual([]));
  });

  test("with the whole machine, unsealed files are kept, and a running job's outcome is UNKNOWN", async () => {
    await sh(app, "echo unsealed >file");
    const job = await app.start(["sh", "-c", "echo begun; sleep 300"]);
    await eventually(() => expect(server.processes("sleep\0")).toHaveLength(1));
    const processes = server.processes();
    // The runtime that has started the job ends by itself, perhaps just now.
    for (const pid of processes) unless(["ESRCH"], () => process.kill(pid, "SIGSTOP"));
    for (const pid of processes.reverse()) if (isAlive(pid)) unless(["ESRCH"], () => process.kill(pid, "SIGKILL"));
    await eventually(() => expect(processes.filter(isAlive)).toEqual([]));
    await server.start();
    expect((await app.status()).state).toBe("paused");
    await expect(app.job(job.id).follow()).rejects.toThrow("UNKNOWN");
    expect(await sh(app, "cat file")).toBe("unsealed");
  });

  test("with its keeper, guests that can no longer be reached are ended before their files are sealed", async () => {
    await sh(app, "echo kept >file; sleep 300 >/dev/null 2>&1 &");
    const old = server.processes();
    await server.kill();
    const keeper = JSON.parse(readFileSync(join(server.home, "keeper.json"), "utf8")).pid;
    process.kill(keeper, "SIGKILL");
    await eventually(() => expect(isAlive(keeper)).toBe(false));
    await server.start();
    expect(await sh(app, "cat file; pgrep sleep || true")).toBe("kept");
    await eventually(() => expect(old.filter(isAlive)).toEqual([]));
  });

  test("or only its supervisor does, running jobs are UNKNOWN and the workspace carries on", async () => {
    await sh(app, "echo kept >file");
    const [supervisor] = server.processes("supervisor.js");
    const running = app.run(["sh", "-c", "echo go; sleep 1"], {
      onOutput: (fd) => fd === 1 && process.kill(supervisor, "SIGKILL"),
    });
    await expect(running).rejects.toThrow("UNKNOWN");
    expect(await sh(app, "cat file")).toBe("kept");
  });

  test("in the middle of a fork, the frozen workspace is thawed and the half-made copy is swept", async () => {
    await sh(app, "mkdir many; cd many; seq 20000 | xargs touch; sleep 300 >/dev/null 2>&1 &");
    await eventually(() => expect(server.processes("sleep\0")).toHaveLength(1));
    const [sleeper] = server.processes("sleep\0");
    const forking = app.fork().catch(() => "cut");
    await eventually(() => expect(readFileSync(`/proc/${sleeper}/stat`, "utf8")).toContain(") T "));
    await server.kill();
    expect(await forking).toBe("cut");
    await server.start();
    expect(await sh(app, "ps -o stat= -C sleep | cut -c1; ls many | wc -l")).toBe("S\n20000");
    expect(["scratch", "layers"].flatMap((dir) => readdirSync(join(server.home, "disk", dir)))).toEqual([]);
    expect(await server.client.list()).toHaveLength(1);
  });

  test("and its home is deleted, its guests end too", async () => {
    await sh(app, "sleep 300 >/dev/null 2>&1 &");
    const processes = server.processes();
    await server.kill();
    rmSync(join(server.home, "keeper.json"));
    await eventually(() => expect(processes.filter(isAlive)).toEqual([]));
  });
});
