import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Header } from "tar";
import { afterAll, beforeAll, expect, test } from "vitest";
import { saveTree } from "../src/sdk/local-save.js";
import { eventually, inEachMode, sh, startServer } from "./support/server.js";

const describeTree = "find . -printf '%P %y %m %l\\n' | LC_ALL=C sort; find . -type f -exec cksum {} + | LC_ALL=C sort";

inEachMode("coppice cp", (as, testOnce) => {
  let server;
  let app;
  beforeAll(async () => {
    server = await startServer({ as });
    app = await server.client.create({ name: "app" });
    await server.client.create({ name: "other" });
  });
  afterAll(() => server.close());

  /** As the user that runs the CLI. */
  function local(script) {
    const { command, args, cwd } = server.command([]);
    const line = [command, ...args].slice(0, -2).concat("sh", "-ec", script);
    return execFileSync(line[0], line.slice(1), { cwd, encoding: "utf8" }).trim();
  }
  async function cp(...args) {
    const result = await server.cli(["cp", ...args]);
    expect(result.code, result.stderr).toBe(0);
    return result;
  }

  test("takes a tree there, across and back, with its modes and symlinks", async () => {
    local(`mkdir -p tree/empty tree/locked; cd tree; echo x >'é a:b'; echo y >${"n".repeat(200)}; ln 'é a:b' hard
      echo z >locked/run; chmod 750 locked/run; chmod 555 locked; ln -s /etc/passwd abs; ln -s ../../up rel; : >-none
      head -c 10000000 /dev/urandom >random`);
    const before = local(`cd tree; ${describeTree}`);
    local("mkfifo tree/pipe");
    expect((await cp("tree", "app:")).stderr).toMatch(/Left out.*pipe/);
    await cp("app:tree", "other:~/deep/copy");
    await cp("other:deep/copy", "back");
    expect(local(`cd back; ${describeTree}`)).toBe(before);
  });

  // The rest does not depend on who owns the files.
  if (as === "root") return;

  testOnce("follows cp's rules for a directory that exists, in both directions", async () => {
    local(
      "mkdir -p src/sub here/sub; echo new >src/sub/f; echo old | tee here/sub/f here/kept; echo c >a:b; chmod 700 a:b",
    );
    await sh(app, "mkdir -p there/sub; echo old | tee there/sub/f there/kept");
    await cp("src", "./a:b", "app:there");
    await cp("src/.", "app:there");
    await cp("app:there/src", "app:there/a:b", "here");
    await cp("app:there/src/.", "here");
    const show = "grep -r '' . | sort; stat -c %a a:b";
    const expected = "./a:b:c\n./kept:old\n./src/sub/f:new\n./sub/f:new\n700";
    expect([await sh(app, `cd there; ${show}`), local(`cd here; ${show}`)]).toEqual([expected, expected]);
  });

  testOnce("reads standard input and writes standard output", async () => {
    const input = randomBytes(300_000).toString("hex");
    expect((await server.cli(["cp", "-", "app:piped"], { input })).code).toBe(0);
    expect(await cp("app:piped", "-")).toEqual({ code: 0, stdout: input, stderr: "" });
  });

  test("names what is wrong", async () => {
    local("truncate -s 50M large; mkfifo fifo");
    const cases = [
      [["a", "b"], 2, /NAME:PATH/],
      [["absent", "app:"], 1, /this machine.*no such file.*absent/],
      [["app:absent", "x"], 1, /file_not_found: \/root\/absent/],
      [["app:/dev/zero", "x"], 1, /not_a_regular_file/],
      [["app:/etc/passwd", "fifo"], 1, /fifo is a device, a FIFO/],
      [["large", "app:/sys/x"], 1, /file_read_only/],
      [["large", "large", "app:absent"], 1, /no directory/],
    ];
    for (const [args, code, said] of cases) {
      expect(await server.cli(["cp", ...args])).toMatchObject({ code, stderr: expect.stringMatching(said) });
    }
    expect(local("ls -A")).not.toMatch(/^(x|\.coppice.*)$/m);
  });

  testOnce("leaves the old file when Ctrl-C cuts a download", async () => {
    await sh(app, "truncate -s 20G endless");
    local("mkdir cut; echo old >cut/endless");
    const child = server.spawn(["cp", "app:endless", "cut"]);
    await eventually(() => expect(readdirSync(join(server.dir, "cut"))).toHaveLength(2));
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([130, null]);
    expect(local("ls -A cut; cat cut/endless")).toBe("endless\nold");
  });

  testOnce("shows progress on a terminal", () => {
    const { command, args, ...options } = server.command(["cp", "slow", "app:slow"]);
    local("mkfifo slow");
    const line = `(printf abc; sleep 1.5) >slow & ${[command, ...args].join(" ")}`;
    expect(spawnSync("script", ["-qec", line, "/dev/null"], options).stdout.toString()).toMatch(/3 B: Copying slow/);
  });

  async function* archive(...entries) {
    for (const entry of entries) {
      const header = new Header({ type: "File", mode: 0o644, size: 0, mtime: new Date(), ...entry });
      header.encode();
      yield header.block;
    }
    yield Buffer.alloc(1024);
  }

  test("keeps a hostile archive inside its target, and makes no device or setuid file", async () => {
    const [outside, target] = ["outside", "target"].map((name) => join(server.dir, name));
    mkdirSync(outside);
    writeFileSync(join(outside, "f"), "mine");
    const link = (path, linkpath) => ({ path, linkpath, type: "SymbolicLink" });
    const directory = { path: "l", type: "Directory", mode: 0o777 };
    const hostile = [
      [{ path: "../../outside/x" }],
      [{ path: `${outside}/x` }],
      [link("l", outside), { path: "l/x" }],
      [link("l", outside), directory, { path: "l/x" }],
      [link("l", `${outside}/f`), { path: "l" }],
      [{ path: "short", size: 5000 }],
    ];
    for (const entries of hostile) await expect(saveTree(target, "", archive(...entries), [])).rejects.toThrow();
    expect(existsSync(target)).toBe(false);

    const skipped = [];
    const odd = [
      { path: "suid", mode: 0o6755 },
      { path: "null", type: "CharacterDevice", devmaj: 1, devmin: 3 },
      { path: "hard", type: "Link", linkpath: `${outside}/f` },
    ];
    await saveTree(target, "", archive(...odd, link("l", outside), link("m", `${outside}/f`)), skipped);
    await expect(saveTree(target, "", archive(directory, { path: "l/x" }), [])).rejects.toThrow(/is a symlink/);
    await saveTree(target, "", archive({ path: "m" }), []);
    expect(skipped).toEqual(["null", "hard"]);
    expect(local("cd target; stat -c '%n %a' *")).toBe("l 777\nm 644\nsuid 755");
    expect([readdirSync(outside), readFileSync(join(outside, "f"), "utf8")]).toEqual([["f"], "mine"]);
  });
});
