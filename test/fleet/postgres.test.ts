import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDatabase } from "../support/databases.js";
import { call } from "../support/rest.js";
import { eventually, freshHome, sh, startServer } from "../support/server.js";
import { startPostgres } from "./services.js";

let postgres;
let server;
let client;
beforeAll(async () => {
  postgres = await startPostgres();
  server = await startServer({ env: { COPPICE_DATABASE_URL: postgres.url } });
  ({ client } = server);
});
afterAll(async () => {
  await server?.close();
  await postgres?.close();
});

test("names match and number by their bytes, whatever the database's own order, and a NUL finds nothing", async () => {
  for (const name of ["app", "App", "app_x", "app.y"]) await client.create({ name });
  await client.workspace("app").forkMany(10);
  expect((await client.workspace("app").fork()).name).toBe("app-11");
  expect(await client.match("app*")).toHaveLength(14);
  expect((await call(server, "GET", "/workspaces/a%00b")).body.error).toBe("workspace_not_found");
  expect(existsSync(join(server.home, "coppice.db"))).toBe(false);
});

test("a crash of Postgres under load loses nothing that was acknowledged, and the server carries on by itself", async () => {
  const acknowledged = [];
  const refusals = new Set();
  let isOver = false;
  const load = ["app-1", "app-2", "app-3"].map(async (name) => {
    const workspace = client.workspace(name);
    for (let step = 0; !isOver; step++) {
      try {
        const { exit_code } = await workspace.run(["touch", `file-${step}`]);
        if (exit_code === 0) acknowledged.push([name, `file-${step}`]);
        await (step % 2 ? workspace.pause() : workspace.snapshot());
      } catch (error) {
        refusals.add(error.code ?? error.message);
      }
    }
  });
  const job = await client.workspace("app").start(["sh", "-c", "until [ -e /tmp/go ]; do sleep 0.05; done; exit 7"]);
  const outcome = job.follow();
  for (let round = 0; round < 3; round++) {
    const before = acknowledged.length;
    await eventually(() => expect(acknowledged.length).toBeGreaterThan(before + 5));
    await postgres.stop();
    await eventually(async () => expect((await fetch(`${server.url}/readyz`)).status).toBe(503));
    await postgres.start();
  }
  isOver = true;
  await Promise.all(load);
  expect([...refusals]).toEqual(["store_unavailable"]);

  await sh(client.workspace("app"), "touch /tmp/go");
  expect((await outcome).exit_code).toBe(7);
  for (const name of ["app-1", "app-2", "app-3"]) {
    const workspace = client.workspace(name);
    await workspace.pause();
    const files = acknowledged.flatMap(([owner, file]) => (owner === name ? file : []));
    expect((await sh(workspace, "ls")).split("\n")).toEqual(expect.arrayContaining(files));
    await eventually(async () => expect((await workspace.jobs(1000)).filter((each) => !each.outcome)).toEqual([]));
  }
  expect((await client.fsck()).findings).toEqual([]);
  expect(server.log).not.toContain(postgres.password);
});

test("a home never runs on another's database, on an empty one or on the other kind, and is left as it was", async () => {
  const refusal = async (home, COPPICE_DATABASE_URL) =>
    (await home.cli(["serve", "--port", "0"], { env: { COPPICE_DATABASE_URL } })).stderr;
  const other = await freshHome({ env: { COPPICE_DATABASE_URL: "" } });
  try {
    expect(await refusal(other, postgres.url)).toContain("another Coppice server has it");
    await client.stopServer();
    await eventually(() => expect(existsSync(join(server.home, "server.json"))).toBe(false));
    const layers = readdirSync(join(server.home, "disk/layers"));
    expect(await refusal(other, postgres.url)).toContain("holds another home's rows");
    expect(await refusal(server, await newDatabase(postgres.url))).toContain("has no rows for this home's files");
    expect(await refusal(server, "")).toContain("keeps its rows in Postgres");
    const wrong = await refusal(server, postgres.url.replace(postgres.password, "guess"));
    expect(wrong).toMatch(/cannot be used: password authentication failed/);
    expect(wrong).not.toContain("guess");
    expect(readdirSync(join(server.home, "disk/layers"))).toEqual(layers);

    await other.start();
    await other.kill();
    expect(await refusal(other, await newDatabase(postgres.url))).toContain("keeps its rows in SQLite");
  } finally {
    await other.close();
  }
});
