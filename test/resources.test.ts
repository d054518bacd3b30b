import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Cgroups } from "../src/sandbox/cgroups/cgroups.js";
import { Hierarchy } from "../src/sandbox/cgroups/hierarchy.js";
import { findOwnCgroups } from "../src/sandbox/cgroups/own-cgroups.js";
import { findPrograms } from "../src/sandbox/programs.js";
import { cgroupsOf } from "./support/cgroups.js";
import { imageCache } from "./support/image-cache.js";
import { cannotRun, eventually, freshHome, inMode, sh, startServer } from "./support/server.js";

const MiB = 2 ** 20;
const hog = ["dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"];
const own = findOwnCgroups(readFileSync("/proc/self/cgroup", "utf8"), readFileSync("/proc/self/mountinfo", "utf8"));
const unified = own.get("unified");
const offered = unified ? readFileSync(join(unified, "cgroup.controllers"), "utf8") : "";
// On v2 a cgroup that others share cannot be divided, unless it is the root.
const divisible = [...own.keys(), unified && !existsSync(join(unified, "cgroup.type")) ? offered : ""].join(" ");
const hasControllers = ["memory", "cpu", "pids"].every((name) => divisible.split(/[\s,]/).includes(name));

/** A program to run in Node's place, which does `first`. */
function nodeAfter(first, wrapper = "") {
  const node = join(mkdtempSync(join(tmpdir(), "coppice-node-")), "node");
  writeFileSync(node, `#!/bin/sh\nexec ${wrapper} sh -ec '${first}; exec ${process.execPath} "$@"' sh "$@"\n`, {
    mode: 0o755,
  });
  return node;
}

inMode("root", "limits on memory, CPU and processes", () => {
  if (!hasControllers) return cannotRun("the tests have no cgroup with the memory, cpu and pids controllers");
  let server;
  const limit = (change) =>
    server.client.plans.setLimits("owner", {
      memory_bytes: "default",
      cpus: "default",
      processes: "default",
      ...change,
    });
  const guestCgroups = () =>
    [...new Set(server.processes().flatMap(cgroupsOf))].filter((dir) => /coppice-\w{14}$/.test(dir));
  beforeAll(async () => {
    server = await startServer();
  });
  afterAll(() => server.close());

  test("a limit takes in a running workspace, holds across a restart, and its cgroups go at a pause", async () => {
    const app = await server.client.create();
    await sh(app, "sleep 601 >&- 2>&- &");
    expect([(await app.run(hog)).exit_code, guestCgroups()]).toEqual([0, []]);
    expect((await limit({ memory_bytes: 64 * MiB })).not_enforced).toEqual([]);
    const made = guestCgroups();
    expect(cgroupsOf(server.processes("601")[0])).toEqual(expect.arrayContaining(made));
    for (const dir of made) expect([...own.values()]).toContain(join(dirname(dir), "."));

    await server.kill();
    await server.start();
    const killed = await app.run(hog);
    expect(killed).toMatchObject({ signal: "SIGKILL", ended_by: "memory", exceeded: { memory_bytes: 64 * MiB } });
    expect(killed.stderr).toMatch(/out of memory.*64 MiB/);
    const child = await app.run(["sh", "-c", `${hog.join(" ")}; exit $?`]);
    expect([child.exit_code, child.stderr]).toEqual([137, expect.stringMatching(/out of memory.*64 MiB/)]);
    const unrelated = await app.run(["sh", "-c", "kill -9 $$"]);
    expect([unrelated.ended_by, unrelated.stderr]).toEqual([undefined, ""]);

    await limit({});
    expect((await app.run(hog)).exit_code).toBe(0);
    await app.pause();
    expect([made.length > 0, made.filter(existsSync)]).toEqual([true, []]);
  });

  test("a workspace cannot pass its limits on processes and CPU, and its neighbour is untouched", async () => {
    await limit({ processes: 40, cpus: 0.1 });
    const [app, neighbour] = await (await server.client.create()).forkMany(2);
    const spin = "TIMEFORMAT='%R %U %S'; time timeout 0.8 sh -c 'while :; do :; done'";
    const [real, user, system] = (await app.run(["bash", "-c", spin])).stderr.split(" ").map(Number);
    expect((user + system) / real).toBeLessThan(0.2);

    await limit({ processes: 40 });
    const bomb = await app.run(["sh", "-c", "for i in $(seq 100); do sleep 602 >&- 2>&- & done"]);
    expect(bomb).toMatchObject({
      exceeded: { processes: 40 },
      stderr: expect.stringContaining("limit is 40 processes"),
    });
    expect(server.processes("602").length).toBeLessThan(40);
    expect(await sh(neighbour, "echo fine")).toBe("fine");

    await limit({ processes: 32 });
    const full = { body: { error: "entitlement_limit", processes: 32 } };
    await expect(app.files.read("/etc/passwd")).rejects.toMatchObject(full);
    await expect(app.code.diff()).rejects.toMatchObject(full);
    expect(await app.run(["true"])).toMatchObject({ exit_code: 126, stderr: expect.stringContaining("or pause") });
  });
});

inMode("root", "a normal user's server in cgroups that were given to it", () => {
  if (!hasControllers) return cannotRun("the tests have no cgroup with the memory, cpu and pids controllers");
  test("enforces the default limits, under runc too", async () => {
    const given = [...own.values()].map((dir) => join(dir, `coppice-given-${process.pid}`));
    for (const dir of given) mkdirSync(dir);
    onTestFinished(() => execFileSync("find", [...given, "-depth", "-type", "d", "-delete"]));
    const server = await freshHome({ as: "user", env: { COPPICE_RUNTIME: "runc", COPPICE_DEFAULT_MEMORY: "64M" } });
    onTestFinished(() => server.close());
    execFileSync("chown", ["-R", `--reference=${server.dir}`, ...given]);
    imageCache(server).seed();
    const { command, args, ...options } = server.command(["serve", "--json", "--port", "0"]);
    const enter = given.map((dir) => `echo 0 >"${dir}/cgroup.procs"`).join("; ");
    await once(spawn("sh", ["-ec", `${enter}; exec "$@"`, "sh", command, ...args], options).stdout, "data");
    expect(await (await server.client.create()).run(hog)).toMatchObject({ exceeded: { memory_bytes: 64 * MiB } });
  });
});

inMode("root", "a machine that gives no cgroups, and has a small disk", () => {
  let server;
  let node;
  beforeAll(async () => {
    const disk = "$COPPICE_HOME/disk";
    node = nodeAfter(
      `if [ -z "$INSIDE" ]; then export INSIDE=1; umount -R /sys/fs/cgroup; mkdir -p -m 700 $COPPICE_HOME ${disk}; mount -t tmpfs small ${disk}; fi`,
      "unshare --mount",
    );
    server = await startServer({ node, env: { COPPICE_DISK_FLOOR: "16M", COPPICE_DEFAULT_MEMORY: "64M" } });
  });
  afterAll(async () => {
    await server.close();
    rmSync(dirname(node), { recursive: true });
  });

  test("status and doctor say that limits are not enforced", async () => {
    const [status, doctor] = await Promise.all([server.cli(["status"]), server.cli(["doctor"])]);
    for (const { stdout } of [status, doctor])
      expect(stdout).toContain("Limits on memory, CPU and processes are not enforced");
    expect(status.stdout).toContain("memory: 64 MiB (not enforced)");
  });

  test("workspaces are paused at the floor of free space, and a prune lets them start again", async () => {
    const resize = `cd ${server.home}; mount -o remount,size=$(($(du -sk disk | cut -f1) + 32768))k disk`;
    execFileSync(findPrograms(process.env).nsenter, [`--target=${server.pid}`, "--mount", "sh", "-ec", resize]);
    const app = await server.client.create();
    const filled = await app.run(["sh", "-c", "echo kept >small; head -c 20M /dev/zero >dump; sleep 600"]);
    expect(filled.pause_reason).toMatchObject({ error: "workspace_disk_full", floor_bytes: 16 * MiB });
    await expect(app.run(["true"])).rejects.toMatchObject({ status: 507, body: { free_bytes: expect.any(Number) } });
    await app.prune(["dump"]);
    expect(await sh(app, "cat *")).toBe("kept");
  });
});

describe("cgroups v2", () => {
  test("are found inside a container, and from the child that the server has moved to", () => {
    const mounts =
      "9 8 0:9 /docker/a /sys/fs/c\\040g rw - cgroup2 cgroup2 rw\n7 8 0:7 / /v1 rw - cgroup cgroup rw,cpu,cpuacct";
    expect(Object.fromEntries(findOwnCgroups("3:cpu,cpuacct:/x\n0::/docker/a/b/coppice-server\n", mounts))).toEqual({
      cpu: "/v1/x",
      unified: "/sys/fs/c g/b",
    });
    expect(findOwnCgroups("0::/elsewhere\n", mounts).size).toBe(0);
  });

  inMode("root", "with no controller", () => {
    if (!unified) return cannotRun("no cgroup2 file system is mounted");
    test("the server's processes step aside, a command starts inside its guest's, and that is removed", async () => {
      const dir = join(unified, `coppice-test-${process.pid}`);
      mkdirSync(dir);
      const server = spawn("sh", ["-c", 'echo 0 >"$0/cgroup.procs"; echo; exec sleep 600', dir]);
      onTestFinished(async () => {
        server.kill();
        await once(server, "exit");
        for (const each of [join(dir, "coppice-server"), dir].filter(existsSync))
          await eventually(() => rmdirSync(each));
      });
      await once(server.stdout, "data");
      const hierarchy = new Hierarchy(dir, 2, []);
      expect(hierarchy.isUsable()).toBe(true);
      await hierarchy.make("guest");
      expect(readFileSync(join(dir, "coppice-server/cgroup.procs"), "utf8")).toBe(`${server.pid}\n`);
      const cgroups = new Cgroups([hierarchy]);
      const [program, ...args] = cgroups.within("guest", ["grep", "^0::", "/proc/self/cgroup"]);
      expect(execFileSync(program, args).toString()).toContain(`/${basename(dir)}/coppice-guest\n`);
      await cgroups.remove("guest");
      expect(existsSync(join(dir, "coppice-guest"))).toBe(false);
    });
  });
});
