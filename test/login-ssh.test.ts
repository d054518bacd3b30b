import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Coppice } from "../src/sdk/index.js";
import { addUser } from "./support/accounts.js";
import { launchBrowser } from "./support/browser.js";
import { freePort } from "./support/certificates.js";
import { connectStdio } from "./support/mcp.js";
import { committed, project } from "./support/projects.js";
import { visit } from "./support/rest.js";
import { cannotRun, eventually, freshHome, program, sh } from "./support/server.js";
import { startSshd } from "./support/sshd.js";

/** Listens on a port as a stranger's program would, and keeps all that it is sent. */
async function squat(port) {
  const heard = [];
  const server = createServer((socket) => {
    socket
      .on("error", () => {})
      .on("data", (data) => heard.push(String(data)) && socket.end("HTTP/1.1 200 OK\r\n\r\n"));
  });
  // A killed process loses its command line before its sockets.
  await eventually(() => once(server.listen(port, "127.0.0.1"), "listening"));
  onTestFinished(() => void server.close());
  return heard;
}

describe("coppice login ssh://", () => {
  if (process.getuid() !== 0) return cannotRun("only root can give an sshd accounts of its own");
  let [box, laptop, sshd, mcp, port, client, link] = [];
  const json = async (args, options = {}) => JSON.parse((await laptop.cli([...args, "--json"], options)).stdout);
  /** The laptop's own processes whose command line holds `part`. */
  const running = (part) =>
    readdirSync("/proc").flatMap((pid) => {
      try {
        const read = (name) => readFileSync(`/proc/${pid}/${name}`, "utf8");
        return read("cmdline").includes(part) && read("environ").includes(`COPPICE_HOME=${laptop.home}\0`)
          ? [+pid]
          : [];
      } catch {
        return [];
      }
    });
  const [tunnel, ssh] = ["--end\0near", "ServerAliveInterval"];
  const kill = async (part) => {
    expect(running(part)).toHaveLength(1);
    process.kill(running(part)[0], "SIGKILL");
    await eventually(() => expect([...running(part), ...running(ssh)]).toEqual([]));
  };
  const listed = async () =>
    expect(await mcp.call("list_environments")).toMatchObject({ text: expect.stringMatching(/app/), isError: false });

  beforeAll(async () => {
    box = await freshHome({ homeName: "the box's home" });
    // A server that the box starts by itself takes the default port if it can, which is no test's to take.
    writeFileSync(
      join(box.dir, "any-port.cjs"),
      'if (process.argv.includes("--fallback-port")) process.argv.push("--port", "0");',
    );
    // As the README sets it up: an alias, which only an interactive shell has.
    const profile = [
      `printf 'Welcome, with no newline'; export NODE_OPTIONS='-r ${box.dir}/any-port.cjs'`,
      "case $- in *i*) ;; *) return;; esac",
      `alias coppice='${process.execPath} ${program}'; export COPPICE_HOME="${box.home}"`,
    ];
    for (const name of [".bashrc", ".bash_profile"]) writeFileSync(join(box.dir, name), profile.join("\n"));
    mkdirSync(join(box.dir, "bare"));
    sshd = await startSshd(
      {
        owner: { uid: 0, home: box.dir, shell: "/bin/bash" },
        bare: { uid: 0, home: join(box.dir, "bare"), shell: "/bin/sh" },
        colleague: { uid: 61_235, home: "/", shell: "/bin/false" },
      },
      (dir) =>
        `Host box\nUser owner\nProxyJump colleague@gate\nRequestTTY force\nRemoteCommand tmux\n` +
        `Host locked\nUser colleague\nIdentityFile ${dir}/locked`,
    );
    laptop = await freshHome({ env: sshd.env });
    writeFileSync(join(laptop.dir, "mac.cjs"), 'Object.defineProperty(process, "platform", { value: "darwin" });');
    laptop.env.NODE_OPTIONS = `-r ${laptop.dir}/mac.cjs`;
    client = new Coppice({ env: laptop.env });
    port = await freePort();
  });
  afterAll(async () => {
    await mcp?.close();
    for (const pid of [...running(tunnel), ...running(ssh)]) process.kill(pid);
    await Promise.all([box.close(), laptop.close(), sshd.close()]);
  });

  test("a box without Coppice, or one that refuses the account, gets a remedy and leaves nothing behind", async () => {
    const login = async (url) => (await json(["login", url, "--port", port])).detail;
    expect(await login(`ssh://bare@127.0.0.1:${sshd.port}`)).toMatch(/not found.*--remote-command.*--shared/);
    expect(await login("ssh://stranger@gate")).toMatch(/Permission denied[\s\S]*on a terminal/);
    await eventually(() => expect([...running(tunnel), ...running(ssh)]).toEqual([]));
    expect(existsSync(join(laptop.home, "login.json"))).toBe(false);
  });

  test("one login, through an alias and a jump host, finds Coppice, starts its server and pairs", async () => {
    const login = await json(["login", "ssh://box", "--port", port]);
    expect(login).toMatchObject({ url: "ssh://box", endpoint: `http://127.0.0.1:${port}` });
    expect(await box.client.devices()).toMatchObject([
      { device_id: login.device_id, label: expect.stringMatching(/darwin/) },
    ]);
    expect(readFileSync(join(laptop.home, "login.json"), "utf8")).not.toContain(box.token);
    expect(existsSync(join(box.dir, ".coppice")), "a second server, on the default home").toBe(false);
  });

  test("tools, push, pull and a terminal work through the tunnel", async () => {
    mcp = await connectStdio(laptop);
    await mcp.call("create_environment", { name: "app" });
    const { dir, run } = project(laptop, `${committed}; head -c 3000000 /dev/urandom >big`);
    expect(await laptop.cli(["push", "app", dir])).toMatchObject({ code: 0 });
    const ran = await mcp.call("run_command", { environment: "app", argv: ["sh", "-c", "cp big copy; sha1sum <big"] });
    expect(ran.text).toContain(run("sha1sum <big"));
    const { command, args } = laptop.command(["pull", "app", "--apply"]);
    expect(await once(spawn(command, args, { env: laptop.env, cwd: dir, stdio: "ignore" }), "exit")).toEqual([0, null]);
    expect(run("sha1sum <copy")).toBe(run("sha1sum <big"));
    const shell = await laptop.cli(["shell", "app"], { input: "echo $((6 * 7))x; exit 3\n" });
    expect(shell).toMatchObject({ code: 3, stdout: expect.stringContaining("42x") });
  });

  test("a browser signs in and opens a link, and a visit alone brings a dropped connection back", async () => {
    const app = client.workspace("app");
    await sh(
      app,
      `node -e 'require("http").createServer((_, r) => r.end("from the box")).listen(3000)' >/dev/null 2>&1 &`,
    );
    await eventually(async () => expect((await app.checkPort(3000)).listening).toBe(true));
    link = (await app.expose(3000)).url;
    expect(link).toMatch(new RegExp(`\\.localhost:${port}/$`));
    expect((await visit(link)).status).toBe(401);
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const dashboard = await browser.newPage();
    await dashboard.goto((await client.signInUrl()).url);
    const storageState = await dashboard.context().storageState();
    // The dashboard's own requests would bring the connection back. A command takes its turn after any that are left.
    await dashboard.close();
    await json(["status"]);
    await kill(ssh);
    const page = await browser.newPage({ storageState });
    await page.goto(link);
    expect(await page.textContent("body")).toBe("from the box");
  });

  test("callers that find the tunnel killed open one between them, on the same port", async () => {
    await kill(tunnel);
    const before = sshd.logins();
    const [one, other] = await Promise.all([json(["status"]), json(["status"]), listed(), client.info()]);
    expect([one.server.url, other.server.url]).toEqual(Array(2).fill(`http://127.0.0.1:${port}`));
    await eventually(() => expect(running(tunnel)).toHaveLength(1));
    expect(sshd.logins() - before, "the jump host and the box").toBe(2);
  });

  test("a server that has died is started on another port, and no token goes to the program on its old one", async () => {
    const old = box.url;
    await box.kill();
    const heard = await squat(Number(new URL(old).port));
    await listed();
    expect(box.url).not.toBe(old);
    expect(heard).toEqual([]);
    expect((await client.workspace("app").expose(3000)).url).toBe(link);
  });

  test("a program that has taken the local port gets no token, and the tunnel moves aside", async () => {
    await kill(tunnel);
    const heard = await squat(port);
    await listed();
    expect((await client.info()).url).not.toBe(`http://127.0.0.1:${port}`);
    expect(heard.length).toBeGreaterThan(0);
    expect(heard.join()).not.toMatch(/cp[a-z]_[\w-]{30}|authorization/i);
  });

  test("logging in again keeps the token and regains the port", async () => {
    const [{ device_id }] = await box.client.devices();
    expect(await json(["login", "ssh://box"])).toMatchObject({ device_id, endpoint: `http://127.0.0.1:${port}` });
    await listed();
  });

  test("logout revokes the token and closes the tunnel, also for a running agent", async () => {
    expect(await json(["logout"])).toEqual({ logged_out: true, url: "ssh://box", revoked: true });
    expect(await box.client.devices()).toEqual([]);
    expect(await mcp.call("list_environments")).toMatchObject({
      isError: true,
      text: expect.stringMatching(/logged out of ssh:\/\/box/),
    });
    await eventually(() => expect([...running(tunnel), ...running(ssh)]).toEqual([]));
  });

  test("a home can be named, and Coppice is then found by its running server or by a given command", async () => {
    const login = ["login", "ssh://bare@gate", "--port", port, "--remote-home", box.home];
    const { device_id } = await json(login);
    expect(device_id).toBe((await box.client.devices())[0].device_id);
    expect((await json([...login, "--remote-command", "~/nowhere"])).detail).toMatch(/nowhere: not found/);
    expect(await json([...login, "--remote-command", `${process.execPath} ${program}`])).toMatchObject({ device_id });
    expect(await json(["logout"])).toMatchObject({ revoked: true });
  });

  test("an account that may run nothing on the box answers ssh's prompt, and enters with its own credential", async () => {
    const { credential, user_id } = await addUser(box, "colleague");
    const login = `${process.execPath} ${program} login ssh://locked --shared ${new URL(box.url).port} --port ${port}`;
    // With job control, as in a person's shell. The terminal closes afterwards.
    const terminal = spawn("script", ["-qec", `bash -mc '${login}; exit'`, "/dev/null"], { env: laptop.env });
    const exited = once(terminal, "close");
    let screen = "";
    terminal.stdout.on("data", (data) => {
      screen += data;
    });
    for (const [prompt, typed] of [
      ["Enter passphrase", "open sesame"],
      ["pairing code for", credential],
    ]) {
      await eventually(() => expect(screen).toContain(prompt));
      terminal.stdin.write(`${typed}\r`);
    }
    expect(await exited, screen).toEqual([0, null]);
    expect(screen).not.toContain(credential);
    expect(await client.info()).toMatchObject({ user_id });

    await kill(ssh);
    await expect(client.info()).rejects.toThrow("run `coppice login ssh://locked` on a terminal");
    expect(await json(["logout"])).toMatchObject({
      logged_out: true,
      revoked: false,
      warning: expect.stringMatching(/devices revoke cred/),
    });
    await eventually(() => expect(running(tunnel)).toEqual([]));
  });
});
