import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectStdio, shell } from "./support/mcp.js";
import { visit } from "./support/rest.js";
import { eventually, inEachMode, sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer({ env: { COPPICE_MAX_LAYERS: "4" } });
});
afterAll(() => server.close());

test("a rewind goes back to a snapshot, and can itself be undone", async () => {
  const app = await server.client.create({ name: "app" });
  const cli = async (...args) => (await server.cli(args)).stdout;
  const empty = await app.snapshot();
  await sh(app, "echo one >file; sleep 300 >/dev/null 2>&1 &");
  const one = (await cli("snapshot", "app", "first try")).trim();
  await sh(app, "pgrep sleep; echo two >file; touch new");
  const [undo] = /rewind app snap_\w+/.exec(await cli("rewind", "app", "first try"));
  expect(await cli("history", "app")).toMatch(new RegExp(`rewind.*\\n\\* +${one} +request.*first try`));
  expect(await sh(app, "cat file; ls; pgrep sleep || true; echo three >file")).toBe("one\nfile");
  await cli(...undo.split(" "));
  expect(await sh(app, "cat file; ls")).toBe("two\nfile\nnew");

  await cli("fork", "app", "--snapshot", one, "--name", "past");
  const past = server.client.workspace("past");
  expect([
    await sh(past, "cat file; rm file"),
    await sh(await app.fork(undefined, { snapshot: empty.id }), "ls"),
  ]).toEqual(["one", ""]);
  await past.rewind((await past.snapshots()).at(-1).id);
  expect(await sh(past, "cat file")).toBe("one");

  await expect(past.rewind(empty.id)).rejects.toMatchObject({ code: "snapshot_not_found" });
  expect((await past.status()).state).toBe("running");
});

test("a risky command can take a snapshot first, from the CLI or a tool", async () => {
  const app = await server.client.create();
  await sh(app, "touch precious");
  const { stderr } = await server.cli(["run", app.name, "--snapshot", "--", "rm", "precious"]);
  await server.cli(/rewind .*/.exec(stderr)[0].split(" "));

  const agent = await connectStdio(server);
  onTestFinished(agent.close);
  const text = async (tool, args) => (await agent.call(tool, { environment: app.name, ...args })).text;
  const [snapshot] = /snap_\w+/.exec(await text("run_command", { argv: shell("rm precious"), snapshot: true }));
  await text("snapshot_environment", { label: "bare" });
  expect(await text("get_environment")).toMatch(/request "bare"\n.*command "before sh -c rm precious"/);
  expect(await text("rewind_environment", { snapshot })).toContain("To undo this");
  expect(await sh(app, "ls")).toBe("precious");
});

test("a long chain is merged in the background, while its workspace runs on", async () => {
  const app = await server.client.create();
  for (let step = 0; step < 12; step++) {
    await sh(app, `touch ${step}`);
    await app.snapshot();
  }
  await app.pause();
  await eventually(async () => {
    const depth = (await sh(app, "grep ' / overlay' /proc/mounts")).match(/\/layers\//g).length;
    await app.pause();
    expect(depth).toBeLessThanOrEqual(4);
  });
  expect(await sh(app, "ls | wc -l")).toBe("12");
});

test("an archived workspace comes back, under another name if its own is taken", async () => {
  const old = await server.client.create({ name: "twice" });
  await sh(old, "touch file");
  await old.archive({ pause: true });
  await server.client.create({ name: "twice" });
  expect((await server.cli(["unarchive", "twice"])).stderr).toContain("name_taken");
  await server.cli(["unarchive", "twice", "--name", "back"]);
  expect(await sh(server.client.workspace("back"), "ls")).toBe("file");
});

inEachMode("deleting for good", (as) => {
  test("gives back the space that du called its own, and leaves its forks whole", async () => {
    const own = await startServer({ as });
    onTestFinished(() => own.close());
    const mib = (bytes) => Math.round(bytes / 2 ** 20);
    const onDisk = () =>
      mib(
        Number.parseInt(
          execFileSync("du", ["-sB1", join(own.home, "disk/layers")], { stdio: ["ignore", "pipe", "ignore"] }),
          10,
        ),
      );
    const app = await own.client.create({ name: "app" });
    await sh(app, "head -c 8M /dev/urandom >shared");
    const fork = await app.fork();
    await sh(app, "head -c 20M /dev/urandom >mine");
    await app.pause();
    await sh(fork, "head -c 3M /dev/urandom >theirs");
    const usage = JSON.parse((await own.cli(["du", "--json"])).stdout);
    expect([
      mib(usage.total_bytes),
      ...usage.workspaces.map((row) => [mib(row.own_bytes), mib(row.shared_bytes)]),
    ]).toEqual([31, [20, 8], [3, 8]]);

    await app.services.set({ name: "nap", argv: ["sleep", "300"] });
    const [link, job] = [await app.expose(80), await app.start(["sleep", "300"])];
    expect((await own.cli(["delete", "app"])).stderr).toContain("--yes");
    expect((await own.cli(["delete", "app", "--yes"])).code).toBe(0);
    await job.follow().catch(() => {});
    expect([onDisk(), (await visit(link.url)).status]).toEqual([8, 404]);
    await expect(app.status()).rejects.toMatchObject({ code: "workspace_not_found" });
    await fork.pause();
    await own.kill();
    await own.start();
    expect(await sh(fork, "cat shared theirs | wc -c")).toBe(String(11 * 2 ** 20));
    expect([(await fork.lineage()).ancestors, (await own.client.list()).length]).toEqual([[], 1]);

    await fork.delete();
    expect(["disk/layers", "disk/drafts", "jobs"].flatMap((dir) => readdirSync(join(own.home, dir)))).toEqual([]);
    expect((await own.client.balance()).used_millicredits).toBeGreaterThan(0);
  });
});
