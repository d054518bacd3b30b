import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { serveRepo } from "./support/git-server.js";
import { eventually, inEachMode, sh, startServer } from "./support/server.js";

inEachMode("workspaces", (as, testOnce) => {
  let server;
  let repo;
  const create = (options) => server.client.create(options);
  const layers = () => readdirSync(join(server.home, "disk/layers")).length;
  beforeAll(async () => {
    repo = await serveRepo({ "README.md": "first\n" });
    server = await startServer({ as, env: { COPPICE_EGRESS_ALLOW: repo.allow } });
  });
  afterAll(() => Promise.all([server.close(), repo.close()]));

  test("files last through a pause, /tmp too, and processes do not", async () => {
    const app = await create();
    expect((await app.status()).state).toBe("never_started");
    await sh(app, "echo a >file; echo b >/tmp/file; sleep 300 >/dev/null 2>&1 &");
    expect(await app.pause()).toMatchObject({ state: "paused", released: true });
    expect(await app.pause()).toMatchObject({ state: "paused", released: false });
    expect(await sh(app, "cat file /tmp/file; pgrep sleep || true")).toBe("a\nb");
    expect(await app.status()).toMatchObject({ state: "running", lease: { fencing_token: 2 } });
  });

  test("a fork of an idle workspace sees a file written a moment ago, and the lease is kept", async () => {
    const app = await create();
    for (const word of ["one", "two", "three"]) {
      await sh(app, `echo ${word} >file`);
      expect(await sh(await app.fork(), "cat file; echo changed >file")).toBe(word);
      expect(await sh(app, "cat file")).toBe(word);
    }
    expect(await app.status()).toMatchObject({ state: "running", lease: { fencing_token: 1 } });
  });

  test("a fork of a busy workspace is of one instant, and its processes run on", async () => {
    const app = await create();
    // The two counters are never more than one apart, however many files lie between them.
    const writer = `const fs = require("fs");
      for (let i = 0; i < 1500; i++) fs.writeFileSync("m" + i, "");
      for (let i = 1; ; i++) for (const name of ["a", "z"]) { fs.writeFileSync("new", i + "\\n"); fs.renameSync("new", name) }`;
    const job = await app.start(["node", "-e", writer]);
    await sh(app, "until [ -e z ]; do sleep 0.02; done; sleep 300 >/dev/null 2>&1 & sleep 0.2; kill -STOP $!");
    for (let round = 0; round < 3; round++) {
      await sh(app, `echo ${round} >round`);
      const [seen, a, z] = (await sh(await app.fork(), "cat round a z")).split("\n").map(Number);
      expect([seen, a - z <= 1 && a >= z]).toEqual([round, true]);
    }
    expect(await sh(app, "ps -o stat= -C node,sleep | cut -c1 | tr -d '\\n'")).toMatch(/^[RSD]T$/);
    await job.cancel();
    expect(await job.follow()).toMatchObject({ ended_by: "cancel" });
  });

  testOnce("twenty forks share one new layer, and one that changed nothing adds none", async () => {
    const app = await create({ name: "many" });
    await sh(app, "echo base >file; sleep 300 >/dev/null 2>&1 &");
    const before = layers();
    const forks = await app.forkMany(20);
    expect(forks.map(({ name }) => name)).toEqual(Array.from({ length: 20 }, (_, index) => `many-${index + 1}`));
    expect(await sh(forks[0], "cat file")).toBe("base");
    await forks[0].pause();
    expect(layers()).toBe(before + 1);
    await forks[19].archive();
    expect([(await app.fork()).name, (await app.forkMany(2)).map(({ name }) => name)]).toEqual([
      "many-21",
      ["many-22", "many-23"],
    ]);
  });

  test("forks, pauses and commands at once lose no acknowledged write", async () => {
    const app = await create();
    const acknowledged = [];
    const writer = async (name) => {
      for (let index = 0; index < 12; index++) {
        const { exit_code, ended_by } = await app.run(["touch", `${name}${index}`]);
        if (exit_code === 0) acknowledged.push(`${name}${index}`);
        else expect(ended_by).toBe("pause");
      }
    };
    const check = async (workspace, expected) =>
      expect((await sh(workspace, "ls")).split("\n")).toEqual(expect.arrayContaining(expected));
    const forker = async () => {
      for (let index = 0; index < 5; index++) {
        const expected = [...acknowledged];
        await check(await app.fork(), expected);
      }
    };
    const pauser = async () => {
      for (let index = 0; index < 5; index++) await app.pause();
    };
    await Promise.all([writer("a"), writer("b"), forker(), forker(), pauser()]);
    expect(acknowledged.length).toBeGreaterThan(5);
    await check(app, acknowledged);
  });

  testOnce("a stale fencing token releases nothing, and a discard drops only what is unsealed", async () => {
    const app = await create();
    await sh(app, "echo sealed >file");
    await app.pause({ fencingToken: 1 });
    await sh(app, "echo unsealed >file");
    await expect(app.pause({ fencingToken: 1, discard: true })).rejects.toMatchObject({ code: "stale_fencing_token" });
    expect(await sh(app, "cat file")).toBe("unsealed");
    await app.pause({ fencingToken: 2, discard: true });
    expect(await sh(app, "cat file")).toBe("sealed");
  });

  testOnce("lineage and the event log tell a workspace's story", async () => {
    const root = await create({ name: "root" });
    await sh(root, "touch file");
    await root.pause();
    const child = await root.fork("child");
    const grandchild = await child.fork("grandchild");
    const names = (list) => list.map(({ name }) => name);
    const lineage = await root.lineage();
    expect([names(lineage.forks), names(lineage.descendants)]).toEqual([["child"], ["child", "grandchild"]]);
    expect(names((await grandchild.lineage()).ancestors)).toEqual(["child", "root"]);
    const events = await root.events();
    expect(events.map(({ seq, kind }) => `${seq} ${kind}`)).toEqual(
      ["created", "job.started", "started", "job.ended", "snapshot", "stopped", "forked"].map(
        (kind, index) => `${index + 1} ${kind}`,
      ),
    );
    expect(lineage.head_snapshot).toEqual({ id: events[4].data.snapshot_id, log_seq: 5, workspace_id: root.id });
    expect(await root.events(6)).toEqual([events[6]]);
  });

  testOnce("an archived workspace keeps its history and its forks, runs nothing, and frees its name", async () => {
    const old = await create({ name: "again" });
    await sh(old, "echo kept >file");
    const fork = await old.fork();
    await expect(old.archive()).rejects.toMatchObject({ code: "lease_held", status: 409 });
    await old.archive({ pause: true });
    for (const use of [() => old.run(["true"]), () => old.fork(), () => old.expose(80)]) {
      await expect(use()).rejects.toMatchObject({ code: "workspace_archived" });
    }
    expect(await old.jobs()).toHaveLength(1);
    expect(await sh(fork, "cat file")).toBe("kept");
    const again = await create({ name: "again" });
    expect((await server.client.workspace("again").status()).workspace.id).toBe(again.id);
  });

  testOnce("a repository is cloned at a branch, a tag, a commit or another ref", async () => {
    const first = repo.git("rev-parse", "HEAD");
    repo.git("tag", "v1");
    repo.git("branch", "feature/x");
    repo.git("update-ref", "refs/pull/1/head", repo.git("commit-tree", "-m", "Proposed", "-p", first, "HEAD^{tree}"));
    repo.git("commit", "--allow-empty", "--message=Second");
    const subject = async (ref) => sh(await create({ repo: repo.url, ref }), "git log -1 --format=%s");
    const refs = [undefined, "v1", "feature/x", first, "refs/pull/1/head"];
    expect(await Promise.all(refs.map(subject))).toEqual(["Second", "Start", "Start", "Start", "Proposed"]);
  });

  testOnce("a clone that fails says why, and that the workspace exists", async () => {
    await expect(create({ name: "gone", repo: `${repo.url}/missing` })).rejects.toThrow(/gone exists.*not found/s);
    await expect(create({ repo: repo.url, ref: "$(id)" })).rejects.toThrow("no branch, tag or commit '$(id)'");
    expect(await sh(server.client.workspace("gone"), "echo usable")).toBe("usable");
  });

  test("odd files come through a capture and a seal as they were", async () => {
    const app = await create();
    const describe = "find . -printf '%p %y %m %n %s %l\\n' | grep -v ' d ' | sort | od -c; du -k sparse";
    await sh(
      app,
      `touch "$(printf 'bad\\377\\nname')" -- -rf; ln -s /etc/passwd link; mkfifo pipe; echo x >one; ln one two
      echo secret >closed; chmod 0 closed; truncate -s 10G sparse; touch setuid; chmod 4755 setuid; sleep 300 >/dev/null 2>&1 &`,
    );
    const expected = await sh(app, describe);
    expect(await sh(await app.fork(), describe)).toBe(expected);
    await app.pause();
    expect(await sh(app, describe)).toBe(expected);
    expect(
      Number.parseInt(
        execFileSync("du", ["-sm", join(server.home, "disk/layers")], { stdio: ["ignore", "pipe", "ignore"] }),
        10,
      ),
    ).toBeLessThan(500);
  });

  testOnce("running minutes are metered, and the meter stops at a pause", async () => {
    const alone = await startServer({ as });
    onTestFinished(() => alone.close());
    const used = async () => (await alone.client.balance()).used_millicredits;
    const app = await alone.client.create();
    expect(await used()).toBe(0);
    const before = Date.now();
    await sh(app, "sleep 0.6");
    await app.pause();
    const [atPause, elapsed] = [await used(), Date.now() - before];
    expect(atPause).toBeGreaterThanOrEqual(10);
    expect(atPause).toBeLessThanOrEqual(Math.ceil(elapsed / 60));
    await eventually(() => expect(Date.now() - before).toBeGreaterThan(elapsed + 150));
    expect(await used()).toBe(atPause);
  });
});
