import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { explainNamespaceTrouble } from "../src/sandbox/namespace-trouble.js";
import { freshHome, inEachMode, inMode, sh, startServer } from "./support/server.js";

async function worksWith(options) {
  const server = await startServer(options);
  onTestFinished(() => server.close());
  const app = await server.client.create();
  await sh(app, "echo kept >file; sleep 300 >/dev/null 2>&1 &");
  expect(await sh(await app.fork(), "cat file")).toBe("kept");
  expect(await app.run(["sh", "-c", "sleep 60 & wait"], { timeoutMs: 500 })).toMatchObject({ timed_out: true });
  expect(await app.run(["sh", "-c", "kill -9 $$"])).toMatchObject({ signal: "SIGKILL" });
  expect((await app.run(["absent"])).exit_code).toBe(127);
  await app.pause();
  expect(await sh(app, "cat file; grep -c 'Seccomp:.2' /proc/self/status")).toBe("kept\n1");
}

async function idleHome(options = {}) {
  const server = await freshHome(options);
  onTestFinished(() => server.close());
  mkdirSync(server.home);
  return server;
}

/** Starts the server in namespaces of its own, after `script` has prepared them. */
function serveAfter(server, flags, script) {
  const { command, args, ...options } = server.command(["serve", "--port", "0"]);
  const line = [...flags, "sh", "-ec", `${script}; exec "$@"`, "sh", command, ...args];
  return spawnSync("unshare", line, { ...options, encoding: "utf8", timeout: 60_000 });
}

inEachMode("the server works", (as) => {
  test("with a home whose path has spaces, commas and colons", () =>
    worksWith({ as, homeName: `my home, a:b\\ "é" ${"x".repeat(120)}` }));
  test("under runc", () => worksWith({ as, env: { COPPICE_RUNTIME: "runc" } }));
});

inMode("root", "the server refuses to start", () => {
  test("on a file system that cannot hold an overlay's upper layer, and names it", async () => {
    const { status, stderr } = serveAfter(await idleHome(), ["--mount"], 'mount -t ramfs none "$COPPICE_HOME"');
    expect([status, stderr]).toEqual([1, expect.stringMatching(/\(ramfs\) cannot hold workspaces.*COPPICE_HOME/)]);
  });

  test("where user namespaces are forbidden, with the cause and the command that cures it", async () => {
    // The machine's own settings stay as they are: in this mount namespace, one is covered and unshare fails.
    const server = await freshHome({ as: "user" });
    onTestFinished(() => server.close());
    writeFileSync(join(server.dir, "unshare"), "#!/bin/sh\necho 'unshare: No space left on device' >&2; exit 1", {
      mode: 0o755,
    });
    const script = "echo 0 >zero; mount --bind zero /proc/sys/user/max_user_namespaces; PATH=$PWD:$PATH";
    const { status, stderr } = serveAfter(server, ["--mount"], script);
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/forbids user namespaces.*max_user_namespaces = \d+' \| sudo tee/s),
    ]);
  });
});

test("Ubuntu's AppArmor switch is named, with its cure", () => {
  const name = "kernel.apparmor_restrict_unprivileged_userns";
  expect(explainNamespaceTrouble("denied", (asked) => (asked === name ? "1" : "15000"))).toContain(
    `echo '${name} = 0' | sudo tee`,
  );
});

test("a home of a newer format is refused, and left as it was", async () => {
  const server = await idleHome();
  const format = JSON.stringify({ version: 999 });
  writeFileSync(join(server.home, "format.json"), format);
  expect(await server.cli(["serve", "--port", "0"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/999.*Upgrade/),
  });
  expect(readFileSync(join(server.home, "format.json"), "utf8")).toBe(format);
});

test("a home has one server, whose credential is its owner's alone to read", async () => {
  const server = await startServer();
  onTestFinished(() => server.close());
  expect(await server.cli(["serve", "--port", "0"])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(server.url),
  });
  expect(statSync(join(server.home, "owner.token")).mode & 0o777).toBe(0o600);
  expect(JSON.parse(readFileSync(join(server.home, "server.json"), "utf8"))).toEqual({
    url: server.url,
    pid: server.pid,
  });
});
