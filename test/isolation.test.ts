import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { findProgram } from "../src/sandbox/programs.js";
import { cannotRun, inEachMode, inMode, sh, startServer } from "./support/server.js";

inEachMode("a guest", (as) => {
  let server;
  let app;
  beforeAll(async () => {
    server = await startServer({ as, env: { HOST_SECRET: "only-on-the-host" } });
    app = await server.client.create();
  });
  afterAll(() => server.close());

  test("sees no file of the host beyond its image, and no password hash or key", async () => {
    writeFileSync(join(server.dir, "diary"), "private");
    await sh(
      app,
      `for path in '${server.dir}' '${process.cwd()}/package.json' /etc/ssh /etc/machine-id; do test ! -e "$path"; done`,
    );
    expect(
      await sh(app, "find /root /home /tmp /etc/ssl/private /usr/local/etc /usr/src -type f 2>/dev/null || true"),
    ).not.toMatch(/^(?!.*npmrc$)./m);
    expect(await sh(app, "cut -d: -f2 /etc/shadow | sort -u")).toBe("*");
    expect(await sh(app, "awk -F: '$3 >= 1000 && $3 != 65534' /etc/passwd")).toBe("");
  });

  test("sees no directory of /usr that the host keeps private", async () => {
    expect(await sh(app, "find /usr -xdev -type d ! -perm -005 -print -prune")).toBe("");
  });

  test("sees no process and no variable of the host", async () => {
    const marker = spawn("sleep", ["31337"]);
    onTestFinished(() => marker.kill());
    await once(marker, "spawn");
    expect((await app.run(["ps", "-e", "-o", "comm="])).stdout).toBe("init\nps\n");
    expect(await sh(app, "env; cat /proc/[0-9]*/environ 2>/dev/null || true")).not.toMatch(/only-on-the-host|COPPICE_/);
  });

  test("reaches no loopback port of the host, directly or through its proxy", async () => {
    expect((await app.run(["curl", "-sS", `${server.url}/v1/openapi.json`])).exit_code).toBe(7);
    expect(await sh(app, `curl -s -o /dev/null -w '%{http_code}' --noproxy '' ${server.url}/v1/openapi.json`)).toBe(
      "403",
    );
    expect(await sh(app, "tail -n +3 /proc/net/dev | grep -v '^ *lo:' | awk '$2 + $10 > 0'")).toBe("");
  });

  test("sees nothing of another guest", async () => {
    const other = await server.client.create();
    await sh(
      other,
      "touch /tmp/theirs /dev/shm/theirs; ipcmk -Q; node -e 'require(`net`).createServer().listen(80)' &",
    );
    await sh(other, "until (exec bash -c ': >/dev/tcp/127.0.0.1/80') 2>/dev/null; do sleep 0.05; done");
    expect(await sh(app, "ls /tmp /dev/shm; pgrep node || true; ipcs -q | grep ^0x || true")).not.toMatch(/theirs|\d/);
    expect((await app.run(["curl", "-sS", "http://127.0.0.1:80"])).exit_code).toBe(7);
  });

  test("has few capabilities and a seccomp filter, and cannot mount or make namespaces or devices", async () => {
    const status = await sh(app, "grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status");
    expect(status.split(/\s+/)).toEqual(["CapBnd:", "00000000000000fb", "NoNewPrivs:", "1", "Seccomp:", "2"]);
    for (const script of ["mount -t tmpfs x /mnt", "unshare -U true", "mknod /tmp/disk b 8 0", "hostname other"]) {
      expect((await app.run(["sh", "-c", script])).exit_code, script).toBeGreaterThan(0);
    }
    const vsock = await app.run(["perl", "-e", 'socket(S, 40, 1, 0) or die "$!"']);
    expect(vsock.stderr).toContain("not supported");
  });

  test("that kills its own init loses no file, and starts again", async () => {
    const fork = await app.fork();
    const result = await fork.run(["sh", "-c", "echo kept >note; kill 1; sleep 60"]);
    expect(result).toMatchObject({ ended_by: "crash", stderr: expect.stringContaining("PID 1 died") });
    expect(await sh(fork, "cat note")).toBe("kept");
  });

  test("can install global tools into /usr/local, and keeps them", async () => {
    await sh(app, "printf '#!/bin/sh\\necho hello' >/usr/local/bin/greet; chmod +x /usr/local/bin/greet");
    await sh(app, "for dir in $(find /usr/local -maxdepth 3 -type d); do touch $dir/.added; done");
    await sh(app, "npm install --global is-number@7.0.0");
    await app.pause();
    expect(await sh(app, "greet; ls $(npm root --global)")).toMatch(/^hello\n.*is-number/s);
    expect(existsSync("/usr/local/bin/greet")).toBe(false);
  });

  test("has the server's Node and npm when they live in a home, and nothing else of that home", async () => {
    const home = mkdtempSync(join(tmpdir(), "coppice-node-"));
    onTestFinished(() => void execFileSync("rm", ["-rf", home]));
    chmodSync(home, 0o755);
    const prefix = join(home, ".local");
    const npm = dirname(dirname(realpathSync(findProgram("npm", process.env.PATH))));
    cpSync(process.execPath, join(prefix, "bin/node"));
    mkdirSync(join(prefix, "lib/node_modules"), { recursive: true });
    execFileSync("cp", ["-R", npm, join(prefix, "lib/node_modules/npm")]);
    const rust = join(home, ".rustup/toolchains/stable-test/bin");
    for (const dir of [rust, join(prefix, "etc"), join(prefix, "share")]) mkdirSync(dir, { recursive: true });
    writeFileSync(join(rust, "cargo"), "#!/bin/sh\necho the toolchain", { mode: 0o755 });
    for (const file of ["bin/tool", "share/diary", "etc/npmrc"])
      writeFileSync(join(prefix, file), "_authToken=hush-hush");

    const other = await startServer({ as, node: join(prefix, "bin/node"), env: { HOME: home } });
    onTestFinished(() => other.close());
    const workspace = await other.client.create();
    const script = "node -p process.execPath; command -v npm; npm --version >/dev/null && cargo";
    const expected = `/opt/host${prefix}/bin/node\n/opt/host${prefix}/bin/npm\nthe toolchain\n`;
    for (const shell of [
      ["sh", "-c"],
      ["sh", "-lc"],
      ["bash", "-lc"],
    ]) {
      expect((await workspace.run([...shell, script])).stdout).toBe(expected);
    }
    expect(await sh(workspace, "grep -rls hush-hush /opt /etc /root || true")).toBe("");
  });
});

inMode("root", "a guest's root", () => {
  let server;
  beforeAll(async () => {
    server = await startServer({ as: "root" });
  });
  afterAll(() => server.close());

  test("is not the host's root, and can change owners and become other users", async () => {
    const app = await server.client.create();
    await sh(app, "sleep 4242 >/dev/null 2>&1 &");
    const guests = server
      .processes()
      .filter((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").startsWith("/dev/init"));
    expect(readFileSync(`/proc/${guests[0]}/status`, "utf8")).toMatch(/^Uid:\t1900000000\t/m);
    expect(
      await sh(
        app,
        "useradd -m dev; su dev -c 'id -un; touch ~/file; echo ok >/dev/stderr' 2>&1; stat -c %U ~dev/file",
      ),
    ).toBe("dev\nok\ndev");
  });

  if (!findProgram("apt-get", "")) cannotRun("this machine has no apt");
  else {
    test("installs a package with apt, which lasts through a pause, reaches forks, and leaves the host alone", async () => {
      const app = await server.client.create();
      await sh(app, "test ! -e /usr/games/sl; apt-get update -q || true; apt-get install -qy sl");
      await app.pause();
      for (const workspace of [app, await app.fork()]) {
        expect(await sh(workspace, "test -x /usr/games/sl; dpkg-query -Wf '$''{Status}' sl")).toBe(
          "install ok installed",
        );
      }
      expect(existsSync("/usr/games/sl")).toBe(false);
    }, 300_000);
  }
});
