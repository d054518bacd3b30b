import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { pullBranch } from "../src/sdk/tree/branch.js";
import { pushTree } from "../src/sdk/tree/push.js";
import { addUser, clientWith } from "./support/accounts.js";
import { connectHttp } from "./support/mcp.js";
import { committed, project } from "./support/projects.js";
import { call, visit } from "./support/rest.js";
import { eventually, sh, startServer } from "./support/server.js";

const MiB = 2 ** 20;
let server;
let plans;
beforeAll(async () => {
  server = await startServer({ env: { COPPICE_DISK_POLL_MS: "200", COPPICE_DEFAULT_WORKSPACES: "9" } });
  plans = server.client.plans;
});
afterAll(() => server.close());

let accounts = 0;
async function account(limits = {}) {
  const user = await addUser(server, `member${++accounts}`);
  await plans.setLimits(user.name, limits);
  return user;
}

async function race(attempts) {
  const settled = await Promise.allSettled(attempts);
  return {
    won: settled.filter(({ status }) => status === "fulfilled").map(({ value }) => value),
    refused: settled
      .filter(({ status }) => status === "rejected")
      .map(({ reason }) => ({ status: reason.status, ...reason.body })),
  };
}

/** A command that runs until something ends it. */
async function busy(workspace) {
  const job = await workspace.start(["sh", "-c", "echo up; exec sleep 600"]);
  const said = { 1: "", 2: "" };
  const ended = job.follow({ onOutput: (fd, data) => (said[fd] += Buffer.from(data)) });
  ended.catch(() => {});
  await eventually(() => expect(said[1]).toBe("up\n"));
  return { job, ended: ended.then((outcome) => ({ ...outcome, stderr: said[2] })).catch((error) => error) };
}

const stateOf = async (workspace) => (await workspace.status()).state;

describe("limits", () => {
  test("an account has the server's defaults until it is given its own, and only an administrator gives them", async () => {
    const { name, client, env } = await account();
    expect(await client.plans.get()).toMatchObject({ own: [], limits: { max_workspaces: 9, memory_bytes: null } });
    await expect(client.plans.setLimits(name, { max_workspaces: 99 })).rejects.toThrow("not_authorized");
    await expect(client.plans.grant(name, 5)).rejects.toThrow("not_authorized");
    await expect(client.plans.engageEstop()).rejects.toThrow("not_authorized");

    await server.cli(["user", "limits", name, "--workspaces", "unlimited", "--disk", "1.5G", "--running", "2"]);
    expect((await server.cli(["user", "limits", name], { env })).stdout).toMatch(/^disk +1.5 GiB +0 B +account$/m);
    expect((await client.plans.get()).limits).toMatchObject({ max_workspaces: null, disk_bytes: 1536 * MiB });
    const { limits } = await plans.setLimits(name, { max_workspaces: "default" });
    expect(limits).toMatchObject({ max_workspaces: 9, max_concurrent: 2 });
    await expect(plans.setLimits(name, { memory_bytes: 512 })).rejects.toThrow(/memory_bytes.*from 33554432/);
    await expect(plans.setLimits(name, { max_workspace: 1 })).rejects.toThrow("max_workspace");
    const { entries } = await server.client.audit();
    expect(entries).toContainEqual(
      expect.objectContaining({ action: "users.plan", detail: expect.objectContaining({ max_concurrent: 2 }) }),
    );
  });

  test("creates, forks, imports and unarchives that race make no more workspaces than allowed", async () => {
    const { client } = await account({ max_workspaces: 4 });
    const [app, old] = [await client.create(), await client.create()];
    const file = await buffer(await client.exports.export(app.name));
    await old.archive();
    await expect(app.forkMany(4)).rejects.toMatchObject({ body: { max_workspaces: 4, live_workspaces: 1 } });
    const live = async () => (await client.list()).filter(({ state }) => state !== "archived").length;
    expect(await live()).toBe(1);

    const { refused } = await race(
      [1, 2, 3].flatMap((n) => [app.forkMany(2), client.exports.import(file, { name: `i${n}` }), client.create()]),
    );
    expect(await live()).toBe(4);
    for (const each of refused)
      expect(each).toMatchObject({ status: 403, error: "entitlement_limit", max_workspaces: 4 });
    await expect(old.unarchive()).rejects.toMatchObject({ body: { live_workspaces: 4 } });
    await app.archive();
    expect((await race([old.unarchive(), app.unarchive(), client.create()])).won).toHaveLength(1);
  });

  test("starts and commands that race are refused past the limit, with the numbers", async () => {
    const { client } = await account({ max_concurrent: 2, exec_max_concurrent: 3 });
    const forks = await (await client.create()).forkMany(5);
    const starts = await race(forks.map((fork) => fork.run(["true"]).then(() => fork)));
    const full = { status: 403, error: "entitlement_limit", max_concurrent: 2, active_leases: 2 };
    expect(starts.refused).toMatchObject([full, full, full]);
    await starts.won[1].pause();
    const others = forks.filter((fork) => fork !== starts.won[0]);
    expect((await race(others.map((fork) => fork.files.write("f", "x")))).refused).toMatchObject([full, full, full]);

    const [app] = starts.won;
    await app.services.set({ name: "idle", argv: ["sleep", "600"] });
    const commands = await race([1, 2, 3, 4, 5].map(() => busy(app)));
    const many = { status: 429, error: "exec_concurrency_exceeded", exec_max_concurrent: 3, running: 3 };
    expect(commands.refused).toMatchObject([many, many]);
    await expect(client.create({ repo: "http://127.0.0.1:1/none" })).rejects.toThrow("entitlement_limit");
    expect(await client.list()).toHaveLength(6);
    await commands.won[0].job.cancel();
    expect(await sh(app, "echo room")).toBe("room");
  });

  test("batches queue within the limits, and pause finished workspaces to make room", async () => {
    const { name, client } = await account({ max_concurrent: 2, exec_max_concurrent: 1 });
    const app = await client.create({ name: "app" });
    const forks = await app.forkMany(4);
    await sh(forks[3], "true");
    const argv = ["sh", "-c", "date +%s%N; sleep 0.03; date +%s%N"];
    const batches = await Promise.all(
      ["app-*", "app-1,app-2"].map((workspaces) => client.batches.run([{ workspaces, argv }])),
    );
    const results = batches.flatMap((batch) => batch.results);
    expect(results.map(({ outcome }) => outcome.exit_code)).toEqual([0, 0, 0, 0, 0, 0]);
    const logs = await Promise.all(
      results.map(({ workspace, exec_id }) => client.workspace(workspace.id).job(exec_id).log()),
    );
    const times = logs
      .map(({ lines }) => lines.map(({ text }) => text))
      .sort()
      .flat();
    expect(times, "no two overlap").toEqual(times.toSorted());

    // No batch will free a place that another workspace has.
    await Promise.all(forks.map((fork) => fork.pause()));
    await plans.setLimits(name, { max_concurrent: 1 });
    await sh(app, "true");
    const [blocked] = (await client.batches.run([{ workspaces: "app-1", argv }])).results;
    expect(blocked.outcome.refusal).toMatchObject({ max_concurrent: 1, active_leases: 1 });
  });

  test("a pause or an archive withdraws a workspace's queued jobs", async () => {
    const { client } = await account();
    const [first, paused, archived] = await (await client.create({ name: "app" })).forkMany(3);
    const commands = [{ workspaces: "app-*", argv: ["sleep", "600"] }];
    const { batch_id } = await client.batches.run(commands, { concurrency: 1, waitMs: 0 });
    await Promise.all([paused.pause(), archived.archive()]);
    await first.pause();
    const { results } = await client.batches.wait(batch_id);
    expect(results.slice(1).map(({ outcome }) => outcome.refusal.detail)).toEqual([
      "Its workspace was paused while it waited for its turn.",
      "Its workspace was archived while it waited for its turn.",
    ]);
    expect(await stateOf(paused)).toBe("never_started");
  });
});

describe("credits", () => {
  test("when they run out, workspaces are sealed, jobs are told why, and all can still be fetched", async () => {
    const { name, client, credential } = await account();
    const app = await client.create({ name: "app" });
    const { dir } = project(server, committed);
    await pushTree(app, { dir });
    await sh(app, "echo unsealed >new.txt");
    const fork = await app.fork();
    const jobs = await Promise.all([app, fork].map(busy));
    const before = (await plans.grant(name, 0.01, "a trial")).balance;
    expect(before).toMatchObject({ unlimited: false });
    for (const { ended } of jobs) {
      const outcome = await ended;
      expect(outcome).toMatchObject({ ended_by: "pause", pause_reason: { error: "credits_exhausted" } });
      expect(outcome.stderr).toContain("credits_exhausted: The account has no credits left");
    }
    await eventually(async () => expect(await Promise.all([app, fork].map(stateOf))).toEqual(["paused", "paused"]));
    await expect(app.run(["true"])).rejects.toMatchObject({ status: 402, body: { balance_millicredits: 0 } });
    await expect(app.files.write("f", "x")).rejects.toThrow("credits_exhausted");

    const { used_millicredits } = await client.balance();
    expect((await buffer(app.files.download("new.txt"))).toString()).toBe("unsealed\n");
    expect(await app.code.diff()).toMatchObject({ files: 1, added: 1 });
    await pullBranch(app, { dir, branch: "kept" });
    expect(execFileSync("git", ["-c", "safe.directory=*", "show", "kept:new.txt"], { cwd: dir }).toString()).toBe(
      "unsealed\n",
    );
    expect((await buffer(await client.exports.export("app"))).length).toBeGreaterThan(0);
    const mcp = await connectHttp(`${server.url}/mcp`, credential);
    expect((await mcp.call("get_credit_balance")).text).toContain(
      `Credits left: 0. Used so far: ${used_millicredits / 1000}.`,
    );
    await mcp.close();

    const usage = await client.plans.usage({ days: 3 });
    expect(usage.days.at(-1).date).toBe(new Date(usage.balance.updated_at_ms).toISOString().slice(0, 10));
    expect(usage.days.map((day) => day.used_millicredits).reduce((a, b) => a + b) - used_millicredits).toBeOneOf([
      0, 1,
    ]);
    expect(usage).toMatchObject({
      workspaces: [{ workspace: { name: "app" } }, { workspace: { name: "app-1" } }],
      grants: [{ millicredits: 10, note: "a trial" }],
    });
    const { key } = await client.keys.create({ role: "viewer", workspaces: ["app-1"] });
    expect((await clientWith(server, key).plans.usage()).workspaces).toMatchObject([{ workspace: { name: "app-1" } }]);
    const seen = await server.cli(["status", "app-1"], { env: { COPPICE_API_KEY: key } });
    expect(seen.stdout).toMatch(/State +paused.*Links +shown only to the owner role/s);

    expect((await server.cli(["credits", "grant", name, "5"])).stdout).toBe(`Credits of ${name}: 5 left.\n`);
    expect((await plans.grant(name, -2)).balance.balance_credits).toBe(3);
    expect(await sh(app, "cat new.txt")).toBe("unsealed");
    await app.pause();
    const left = (await client.balance()).balance_millicredits;
    await plans.grant(name, -1000);
    expect((await client.plans.usage()).grants.at(-1).millicredits, "what was really taken").toBe(-left);
    expect((await plans.grant(name, "unlimited")).balance.unlimited).toBe(true);
    await expect(plans.grant(name, -1)).rejects.toThrow("has no cap");
  });

  test("the meter counts through a killed server, and the next one seals what ran out meanwhile", async () => {
    const [rich, poor] = [await account(), await account()];
    const [runs, runsOut] = [await rich.client.create(), await poor.client.create()];
    const times = [Date.now()];
    const [, { job }] = await Promise.all([sh(runs, "true"), busy(runsOut)]);
    times.push(Date.now());
    await plans.grant(poor.name, 0.01);
    await server.kill();
    await sleep(600);
    await server.start();
    expect(await stateOf(runsOut)).toBe("paused");
    expect((await job.wait()).outcome.pause_reason.error).toBe("credits_exhausted");
    times.push(Date.now());
    await runs.pause();
    const { used_millicredits } = await rich.client.balance();
    expect(used_millicredits * 60).toBeGreaterThanOrEqual(times[2] - times[1]);
    expect(used_millicredits * 60).toBeLessThanOrEqual(Date.now() - times[0] + 60);
  });
});

describe("disk", () => {
  test("an account that outgrows its limit is paused, and prunes its way back", async () => {
    const { client, env } = await account({ disk_bytes: 8 * MiB });
    const app = await client.create({ name: "app" });
    await sh(app, "head -c 3M /dev/urandom >kept");
    const fork = await app.fork();
    await eventually(async () => expect((await fork.status()).disk?.shared_bytes).toBeGreaterThan(3 * MiB));
    expect((await client.plans.get()).in_use.disk_bytes, "shared bytes count once").toBeLessThan(4 * MiB);

    const file = await buffer(await client.exports.export("app"));
    const imports = await race(["a", "b", "c"].map((name) => client.exports.import(file, { name })));
    expect(imports.refused.map(({ error }) => error)).toEqual(["workspace_disk_full", "workspace_disk_full"]);
    await imports.won[0].delete();

    const grown = await app.run(["sh", "-c", "echo mine >small; head -c 9M /dev/urandom >dump; sleep 600"]);
    expect(grown.pause_reason).toMatchObject({ error: "workspace_disk_full", disk_bytes: 8 * MiB });
    expect(grown.stderr).toContain("coppice prune");
    await expect(fork.run(["true"])).rejects.toMatchObject({ status: 507, body: { used_bytes: expect.any(Number) } });
    expect((await client.list())[0].disk.own_bytes).toBeGreaterThan(4 * MiB);

    await expect(app.prune(["dump", "dmup"])).rejects.toThrow("dmup does not exist");
    expect((await server.cli(["prune", "app", "--remove", "dump", "--yes"], { env })).stdout).toMatch(
      /[5-9].*MiB freed/,
    );
    expect(await sh(app, "ls; wc -c <kept")).toBe(`kept\nsmall\n${3 * MiB}`);
    await app.delete();
    expect((await server.cli(["status", "app-1"], { env })).stdout).toMatch(
      /at event \d+ of the workspace that it was forked/,
    );
    expect(await sh(fork, "ls; echo last >small")).toBe("kept");

    // What it has from a deleted parent is now its own to free.
    expect((await fork.prune(["kept"])).freed_bytes).toBeGreaterThan(2.9 * MiB);
    expect(await sh(fork, "cat *")).toBe("last");
  });
});

describe("the emergency stop", () => {
  test("refuses whatever would make, open or destroy something, and lets an intruder be shut out", async () => {
    const { client, credential } = await account();
    const app = await client.create();
    await app.expose(8000);
    const { id: snapshot } = await app.snapshot();
    await plans.engageEstop();
    try {
      const { won, refused } = await race([
        client.create(),
        app.fork(),
        app.expose(8000, { access: "public" }),
        app.rewind(snapshot),
        app.delete(),
        client.templates.save("kept", app.name),
      ]);
      expect([won, new Set(refused.map(({ error }) => error))]).toEqual([[], new Set(["emergency_stop"])]);
      const allowed = [
        ["port-shares/revoke", { port: 8000 }],
        ["network", { mode: "none" }],
        ["snapshots", {}],
        ["archive", {}],
      ];
      for (const [path, body] of allowed) {
        const headers = { authorization: `Bearer ${credential}` };
        const request = { method: "POST", headers, body: JSON.stringify(body) };
        expect((await fetch(`${server.url}/v1/workspaces/${app.name}/${path}`, request)).ok, path).toBe(true);
      }
    } finally {
      await plans.liftEstop();
    }
  });

  test("a disabled account's link wakes nothing", async () => {
    const { name, client } = await account();
    const app = await client.create();
    const { url } = await app.expose(8000);
    await server.client.users.change(name, { disabled: true });
    expect((await visit(url, { headers: { "x-coppice-token": server.token } })).status).toBeOneOf([404, 503]);
    await server.client.users.change(name, { disabled: false });
    expect(await stateOf(app)).toBe("never_started");
  });

  test("pauses everything, starts that race with it included, and holds across a restart until it is lifted", async () => {
    const { client, credential, env } = await account();
    const app = await client.create({ name: "app" });
    const forks = await app.forkMany(3);
    const { url } = await app.expose(8000);
    const { ended } = await busy(app);
    const shell = server.spawn(["shell", "app"], env);
    await once(shell.stdout, "readable");
    const shown = buffer(shell.stdout);
    await race([forks[0].run(["true"]), plans.engageEstop("a key has leaked"), forks[1].run(["true"])]);
    expect((await ended).stderr).toContain(
      "emergency_stop: An administrator has stopped every workspace: a key has leaked",
    );
    expect((await shown).toString()).toContain("a key has leaked");
    await server.kill();
    await server.start();

    expect(await client.plans.estop()).toMatchObject({ engaged: true, reason: "a key has leaked" });
    const { won, refused } = await race([
      app.run(["true"]),
      app.services.set({ name: "web", argv: ["sleep", "600"] }),
      app.files.write("f", "x"),
      client.batches.run([{ workspaces: "app-*", argv: ["true"] }]),
    ]);
    expect([won, new Set(refused.map(({ error }) => error))]).toEqual([[], new Set(["emergency_stop"])]);
    expect(await app.services.list(), "a refused service is not kept").toEqual([]);
    expect((await visit(url, { headers: { "x-coppice-token": credential } })).body).toContain("emergency_stop");
    for (const { user_id } of await server.client.users.list())
      expect((await call(server, "GET", `/users/${user_id}/plan`)).body.in_use.active_leases).toBe(0);
    expect((await server.cli(["estop", "--lift"])).code).toBe(0);
    expect(await sh(app, "echo back")).toBe("back");
  });
});
