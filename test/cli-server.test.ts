import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { build } from "esbuild";
import { describe, expect, onTestFinished, test } from "vitest";
import { freshHome, modes, program, startServer } from "./support/server.js";

async function closing(opening) {
  const server = await opening;
  onTestFinished(async () => {
    await server.cli(["stop"]);
    await server.close();
  }, 60_000);
  return server;
}

async function seededHome() {
  const idle = await closing(freshHome());
  idle.seed();
  return idle;
}

const serverPid = ({ home }) => JSON.parse(readFileSync(join(home, "server.json"), "utf8")).pid;

function runs(pid) {
  return existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/cmdline`, "utf8") !== "";
}

function serve(idle, ...options) {
  const { command, args, env } = idle.command(["serve", "--port", "0", ...options]);
  const child = spawn(command, args, { env, stdio: ["ignore", "pipe", "ignore"] });
  return { child, lines: createInterface({ input: child.stdout }) };
}

describe.each(modes)("as %s", (as) => {
  test("the first command starts the server, and stop returns once it is gone", async () => {
    const idle = await closing(freshHome({ as }));
    expect(await idle.cli(["create", "app"])).toMatchObject({ code: 0, stdout: "app\n" });
    expect((await idle.cli(["run", "app", "--", "sh", "-c", "echo kept >note"])).code).toBe(0);
    const pid = serverPid(idle);

    expect(JSON.parse((await idle.cli(["stop", "--json"])).stdout)).toEqual({ stopped: true, paused: 1 });
    expect(runs(pid)).toBe(false);
    expect(await idle.cli(["stop"])).toMatchObject({ code: 0, stdout: "No server is running.\n" });
    expect((await idle.cli(["run", "app", "--", "cat", "note"])).stdout).toBe("kept\n");
  });

  test("stop pauses the guests that a killed server left running", async () => {
    const server = await closing(startServer({ as }));
    await (await server.client.create({ name: "app" })).run(["sh", "-c", "sleep 600 &"]);
    await server.kill("SIGKILL");
    expect(JSON.parse((await server.cli(["stop", "--json"])).stdout)).toEqual({ stopped: true, paused: 1 });
    expect(existsSync(join(server.home, "keeper.json"))).toBe(false);
  });

  test("doctor passes on a machine that runs workspaces", async () => {
    const idle = await closing(freshHome({ as }));
    const { code, stdout } = await idle.cli(["doctor", "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, checks: expect.arrayContaining([expect.anything()]) });
    expect(code).toBe(0);
  });
});

test("commands that come at once share one server", async () => {
  const idle = await seededHome();
  const results = await Promise.all([1, 2, 3, 4].map(() => idle.cli(["status", "--json"])));
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  expect(new Set(results.map(({ stdout }) => JSON.parse(stdout).server.url)).size).toBe(1);
});

test("two homes each get a server, though only one can have the default port", async () => {
  const urls = [];
  for (const idle of [await seededHome(), await seededHome()]) {
    urls.push(JSON.parse((await idle.cli(["status", "--json"])).stdout).server.url);
  }
  expect(urls[0]).not.toBe(urls[1]);
});

test("stop starts no server and leaves no file", async () => {
  const idle = await closing(freshHome());
  const COPPICE_HOME = join(idle.home, "unused");
  const { code, stdout } = await idle.cli(["stop", "--json"], { env: { COPPICE_HOME } });
  expect([code, JSON.parse(stdout)]).toEqual([0, { stopped: false, paused: 0 }]);
  expect(existsSync(COPPICE_HOME)).toBe(false);
});

test("with an endpoint, commands go there, stop too, and no server starts here", async () => {
  const [server, idle] = [await closing(startServer()), await closing(freshHome())];
  const env = { COPPICE_ENDPOINT: server.url, COPPICE_OPERATOR_TOKEN: server.token };
  await idle.cli(["create", "afar"], { env });
  expect(await server.client.list()).toMatchObject([{ name: "afar" }]);

  expect((await idle.cli(["stop"], { env })).code).toBe(0);
  expect(JSON.parse((await idle.cli(["list", "--json"], { env })).stdout).error).toBe("connection_failed");
  expect(existsSync(join(idle.home, "server.log"))).toBe(false);
});

test("a server that cannot start shows why, and doctor fails with a cure", async () => {
  const idle = await closing(freshHome());
  const env = { COPPICE_RUNTIME: "absent-runtime" };
  const { code, stderr } = await idle.cli(["list"], { env });
  expect(code).toBe(1);
  expect(stderr).toMatch(/did not start.*server\.log:\n.*absent-runtime/s);
  expect(await idle.cli(["doctor"], { env })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/failed.*Set it to crun or runc/s),
  });
});

test("serve prints lines that a shell can run: one connects Claude Code, and the others set the CLI up", async () => {
  const idle = await seededHome();
  const printed = [];
  for await (const line of serve(idle).lines) {
    printed.push(line);
    if (line.includes("coppice --help")) break;
  }
  expect(printed[0]).toMatch(/listening on http:\/\/127\.0\.0\.1:\d+/);
  const shell = (...script) => execFileSync("sh", ["-c", script.join("\n")], { encoding: "utf8", env: {} });

  const connect = printed.find((line) => line.includes("claude mcp add"));
  expect(shell(`claude() { printf '%s\\n' "$@"; }`, connect).trimEnd().split("\n")).toEqual([
    ...["mcp", "add", "coppice", "-e", `COPPICE_HOME=${idle.home}`, "--"],
    ...[expect.stringMatching(/^\/.*node$/), program, "mcp"],
  ]);

  const setUp = printed.filter((line) => /^ +(alias|export) /.test(line));
  expect(setUp).toHaveLength(2);
  expect(printed[0]).toContain(JSON.parse(shell(...setUp, "coppice status --json")).server.url);
});

test("serve --json prints one line, and a second server on the home exits with 3", async () => {
  const idle = await seededHome();
  const { child, lines } = serve(idle, "--json");
  const [line] = await once(lines, "line");
  expect(JSON.parse(line)).toMatchObject({ url: expect.stringMatching(/^http:/), pid: child.pid, home: idle.home });
  expect((await idle.cli(["serve", "--port", "0"])).code).toBe(3);
});

test("a client command loads no server, native module, MCP SDK or zod", async () => {
  const { metafile } = await build({
    entryPoints: ["src/cli/main.ts"],
    ...{ bundle: true, splitting: true, format: "esm", platform: "node", packages: "external" },
    ...{ outdir: "unwritten", write: false, metafile: true },
  });
  const chunks = new Set(["unwritten/main.js"]);
  const origins = new Set();
  for (const chunk of chunks) {
    const { imports, inputs } = metafile.outputs[chunk];
    for (const { path, external } of imports.filter(({ kind }) => kind !== "dynamic-import"))
      if (!path.startsWith("node:")) (external ? origins : chunks).add(path);
    for (const path of Object.keys(inputs)) origins.add(path.split("/", 2).join("/"));
  }
  expect([...origins].sort()).toEqual(["commander", "lossless-json", "src/cli", "src/contract", "src/sdk"]);
});
