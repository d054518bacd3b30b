import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { marked, plain, textOf } from "./support/external.js";
import { eventually, inMode, program, sh, userId } from "./support/server.js";
import { firstIds, granted, startWithSubordinateIds, userName } from "./support/subordinate.js";

// One home goes through these in order: it has no ids, gains them, loses them, and is deleted.
inMode("root", "a normal user's subordinate ids", () => {
  let server;
  let app;
  beforeAll(async () => {
    const grants = { subuid: `other:100000:65536\n${userName}:165536:1000\n`, subgid: "" };
    server = await startWithSubordinateIds({ grants, env: { COPPICE_MAX_LAYERS: "4" } });
    app = await server.client.create();
  });
  afterAll(() => server.close());

  const format = () => readFileSync(join(server.home, "format.json"), "utf8");
  const limitations = async () => (await server.client.info()).limitations.join("\n");
  async function doctor(name) {
    const { checks } = JSON.parse((await server.cli(["doctor", "--json"])).stdout);
    return checks.find((check) => check.name === name) ?? checks.at(-1);
  }
  const stop = async () => expect(await server.cli(["stop"])).toMatchObject({ code: 0 });
  const onHost = (name) =>
    String(execFileSync("find", [join(server.home, "disk/layers"), "-name", name, "-printf", "%U:%G\n"]));
  const identity = { mode: "user", firstId: 0, idCount: 1 };
  /** Runs a command line as the user, in place of the program. */
  function asUser(...line) {
    const { command, args, ...options } = server.command([]);
    return spawnSync(command, [...args.slice(0, args.indexOf(program) - 1), ...line], { ...options, encoding: "utf8" });
  }
  /** Puts a script in a program's place for one start of the server. */
  function fake(name, script) {
    const dir = join(server.dir, `fake-${name}`);
    execFileSync("install", ["-d", "-m755", dir]);
    writeFileSync(join(dir, name), `#!/bin/sh\n${script}`, { mode: 0o755 });
    return { PATH: `${dir}:${server.env.PATH}` };
  }
  const refusing = () => fake("newgidmap", "echo 'not permitted' >&2; exit 1");

  test("when there are too few, workspaces have one user, and the cure names a free range", async () => {
    expect(await limitations()).toContain(
      `sudo usermod --add-subuids 166536-232070 --add-subgids 166536-232070 ${userName}`,
    );
    expect(await sh(app, "echo old >old; chown 1 old 2>/dev/null || echo refused")).toBe("refused");
    expect(JSON.parse(format())).toEqual({ version: 1, identity });
  });

  test("a keeper that lives on keeps its one id, and doctor says how to get more", async () => {
    server.grant(granted);
    await server.kill();
    await server.start();
    expect((await app.run(["id"], { user: "nobody" })).stderr).toContain("only root");
    expect(await doctor("users")).toMatchObject({
      status: "limited",
      detail: expect.stringContaining("one user"),
      cure: expect.stringContaining("coppice stop"),
    });
    expect(JSON.parse(format())).toEqual({ version: 1, identity });
    await stop();
  });

  test("a home that never had them starts though they cannot be mapped, and says why", async () => {
    const { stdout } = await server.cli(["status", "--json"], { env: refusing() });
    expect(JSON.parse(stdout).server.limitations.join()).toContain("newgidmap failed (not permitted)");
    await stop();
  });

  test("a server that is killed while it starts its keeper leaves none", async () => {
    const env = fake("newuidmap", 'echo "$1" >half-made; kill -9 $PPID');
    expect(await server.cli(["serve", "--port", "0"], { env })).toMatchObject({ code: null });
    const pid = readFileSync(join(server.dir, "half-made"), "utf8").trim();
    await eventually(() => expect(marked("catatonit")).not.toContain(pid));
  });

  test("the next keeper has them, and commands and services run as other users", async () => {
    await server.start();
    expect(JSON.parse(format())).toEqual({ version: 1, identity, subordinateIds: { ...firstIds, count: 65_535 } });
    expect(await limitations()).toMatch(/^On the `host` image.*subordinate ids are in use/);
    expect(await doctor("users")).toMatchObject({ status: "ok" });
    expect(readdirSync(server.home).filter((name) => name.startsWith("doctor-"))).toEqual([]);

    await sh(app, "groupadd -g 900 staff2; useradd -m -u 1500 -G staff2 ann; touch /last; chown 65535:65535 /last");
    expect(await sh(app, "cat old; stat -c %u old; su ann -c 'id -u'")).toBe("old\n0\n1500");
    const script = "id -G; cat /etc/shadow 2>/dev/null || echo denied";
    expect((await app.run(["sh", "-c", script], { user: "ann", cwd: "/" })).stdout).toBe("1500 900\ndenied\n");
    await app.services.set({ name: "own", argv: ["sh", "-c", "touch ~/up; sleep 300"], user: "ann", cwd: "/" });
    await eventually(async () => expect(await sh(app, "stat -c %U /home/ann/up")).toBe("ann"));
  });

  test("owners survive forks, a pause, a merge, a prune, an export and an import", async () => {
    await sh(app, "su ann -c 'cd; mkdir -m700 own; echo a >own/mine; chmod 6700 own/mine; ln -s mine own/link'");
    const look = "cd /home/ann; stat -c '%u:%g %a' own own/mine own/link /last";
    const expected = "1500:1500 700\n1500:1500 6700\n1500:1500 777\n65535:65535 644";
    const copies = [await app.fork()];
    await sh(app, "su ann -c 'touch ~/own/later'");
    copies.push(await app.fork());
    await app.services.remove("own");
    await sh(app, "touch /root-id; chmod 6755 /root-id");
    copies.push(await app.fork());
    for (let step = 0; step < 4; step++) {
      await sh(app, `touch /home/ann/own/${step}`);
      await app.pause();
    }
    await eventually(async () => {
      const depth = (await sh(app, "grep ' / overlay' /proc/mounts")).match(/\/layers\//g).length;
      await app.pause();
      expect(depth).toBeLessThanOrEqual(4);
    });
    const imported = await server.client.exports.import(await server.client.exports.export(app.name), { name: "in" });
    copies.push(await app.fork());
    await app.prune(["/home/ann/own/0"]);
    for (const workspace of [...copies, app, imported]) expect(await sh(workspace, look)).toBe(expected);
    expect(await sh(copies[1], "stat -c %U /home/ann/own/later")).toBe("ann");
    expect(await sh(imported, "stat -c %a /root-id")).toBe("755");
    expect(onHost("mine")).toMatch(new RegExp(`^(${firstIds.uid + 1499}:${firstIds.gid + 1499}\n)+$`));
  });

  test("other users' files are deleted with their workspace", async () => {
    const doomed = await server.client.create();
    await sh(doomed, "mkdir -m700 d; touch d/doomed; chown -R 7:7 d");
    await doomed.pause();
    expect(onHost("doomed")).not.toBe("");
    await doomed.delete();
    await eventually(() => expect(onHost("doomed")).toBe(""));
  });

  test("an external server still runs as the user, and not as the namespace's root", async () => {
    await server.client.servers.add(plain(server, "kid"));
    expect(JSON.parse(textOf(await server.client.servers.tools.call("kid__self", {}))).uid).toBe(userId);
  });

  test("they work under runc too", async () => {
    await stop();
    const run = ["run", app.name, "--user", "ann", "--cwd", "/", "--", "id", "-G"];
    expect(await server.cli(run, { env: { COPPICE_RUNTIME: "runc" } })).toMatchObject({ stdout: "1500 900\n" });
  });

  test("a home whose range has changed, or cannot be mapped, is refused with the cure", async () => {
    await stop();
    const before = format();
    const serve = (env) => server.cli(["serve", "--port", "0"], { env });
    expect(await serve(refusing())).toMatchObject({ code: 1, stderr: expect.stringContaining("newgidmap failed") });
    server.grant({ subuid: `${userName}:800000000:65536\n` });
    const cure = expect.stringContaining(`sudo usermod --add-subuids 700000000-700065534 ${userName}`);
    expect(await serve()).toMatchObject({ code: 1, stderr: cure });
    expect(await doctor("home")).toMatchObject({ status: "failed", detail: cure });
    expect([format(), existsSync(join(server.home, "keeper.json"))]).toEqual([before, false]);

    server.grant({ subuid: `${userName}:800000000:65536\n${granted.subuid}` });
    await server.start();
    expect(await sh(app, "stat -c %U /home/ann/own/mine")).toBe("ann");
    await stop();
  });

  test("the user can delete the home as the docs say", () => {
    server.grant(granted);
    expect(asUser("rm", "-rf", server.home).stderr).toContain("Permission denied");
    const { stderr } = asUser("unshare", "--map-auto", "--map-root-user", "rm", "-rf", server.home);
    expect([stderr, existsSync(server.home)]).toEqual(["", false]);
  });
});
