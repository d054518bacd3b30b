import { chmodSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Coppice } from "../src/sdk/index.js";
import { eventually, freshHome, inMode, sh, startServer } from "./support/server.js";

// test/fleet/backups.test.ts has those that need S3 or Postgres.
const storage = mkdtempSync(join(tmpdir(), "coppice-storage-"));
const env = {
  COPPICE_BLOB_URL: `file://${storage}`,
  COPPICE_BACKUP_PASSWORD: "a long enough password",
  COPPICE_BACKUP_SECS: "0",
  COPPICE_BACKUPS_KEPT: "1",
};
let server;
let app;
beforeAll(async () => {
  server = await startServer({ env });
  app = await server.client.create({ name: "app" });
});
afterAll(async () => {
  await server.close();
  rmSync(storage, { recursive: true });
});

const objects = () =>
  ["blobs", "backups"].flatMap((dir) => readdirSync(join(storage, dir)).map((name) => join(storage, dir, name)));

async function newHome(options) {
  const home = await freshHome({ env, ...options });
  onTestFinished(() => home.close());
  home.seed();
  return home;
}

test("the storage holds no file and no log that can be read, and a running job's log is restored", async () => {
  await sh(app, "echo private-words | tee file");
  const job = await app.start(["sh", "-c", "echo private-words; exec sleep 300"]);
  void job.follow().catch(() => {});
  await eventually(async () => expect((await job.log()).total_lines).toBe(1));
  await server.client.backUp();
  expect(objects().length).toBeGreaterThan(3);
  for (const file of objects()) {
    expect(() => gunzipSync(readFileSync(file)), file).toThrow();
    expect(readFileSync(file, "latin1")).not.toContain("private-words");
  }
  await app.pause();

  const home = await newHome();
  expect((await home.cli(["restore"])).code).toBe(0);
  await home.start();
  const copy = home.client.workspace("app");
  expect([await sh(copy, "cat file"), (await copy.job(job.id).log()).lines[0].text]).toEqual(
    Array(2).fill("private-words"),
  );
});

test("nothing that was revoked after a backup lets anyone into the restored home", async () => {
  const { client } = server;
  const key = await client.keys.create({ role: "owner" });
  const [rotated, disabled] = [await client.users.add("rotated"), await client.users.add("disabled")];
  const session = await client.openSession({});
  const tokens = [server.token, key.key, await app.token(), rotated.credential, disabled.credential];
  await app.expose(3000, { access: "public" });
  await client.backUp();

  /** What each token, the session and the link come to. */
  async function afterRestore(...flags) {
    const home = await newHome();
    const { stdout } = await home.cli(["restore", ...flags]);
    await home.start();
    const as = (token) => new Coppice({ env: home.env, token, login: false });
    const isKnown = (token) =>
      as(token)
        .workspace(app.id)
        .status()
        .then(
          () => true,
          ({ status }) => status === 404,
        );
    const { url } = JSON.parse(readFileSync(join(home.home, "mcp.json"), "utf8"));
    const { ok } = await fetch(url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        authorization: `Bearer ${session.token}`,
        "x-revka-session": session.session_id,
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
    });
    const hasLink = (await home.client.workspace("app").ports()).length > 0;
    return { home, as, stdout, works: [...(await Promise.all(tokens.map(isKnown))), ok, hasLink] };
  }

  const { home, as, stdout, works } = await afterRestore();
  expect([stdout, works]).toEqual([expect.stringContaining("coppice user enable"), Array(7).fill(false)]);
  expect((await home.client.users.list()).map((user) => user.disabled_at_ms !== null)).toEqual([false, true, true]);
  expect((await home.cli(["user", "enable", "rotated"])).code).toBe(0);
  await expect(as(rotated.credential).list()).rejects.toThrow("revoked");
  expect(await as((await home.client.users.rotate("rotated")).credential).list()).toEqual([]);

  expect((await afterRestore("--keep-credentials")).works).toEqual(Array(7).fill(true));
});

inMode("root", "a backup with files of several users", () => {
  test("is restored without subordinate ids only once the user agrees that root gets them", async () => {
    await sh(app, "touch owned; chown 12:34 owned");
    await server.client.backUp();
    chmodSync(storage, 0o755);
    for (const path of [join(storage, "blobs"), join(storage, "backups"), ...objects()]) chmodSync(path, 0o755);
    const home = await newHome({ as: "user" });
    expect(await home.cli(["restore"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/owned" belongs to 12:34.*--drop-owners/s),
    });
    expect((await home.cli(["restore", "--drop-owners"])).code).toBe(0);
    await home.start();
    expect(await sh(home.client.workspace("app"), "stat -c %u:%g owned")).toBe("0:0");
  });
});

test("a backup that leaves something out stores the rest, fails aloud, and pushes no whole one out", async () => {
  const { client } = server;
  const whole = await client.backUp();
  const metrics = async () => {
    const answer = await fetch(`${server.url}/metrics`, { headers: { authorization: `Bearer ${server.token}` } });
    return (await answer.text()).match(/^coppice_backup.*/gm);
  };
  const figures = (atMs, failing) => [
    `coppice_backup_last_whole_seconds ${atMs / 1000}`,
    `coppice_backup_failing ${failing}`,
  ];
  const [deep, lost] = [await client.create({ name: "too-deep" }), await client.create({ name: "lost" })];
  await sh(deep, "name=$(printf %0200d 0); for n in $(seq 30); do mkdir $name; cd -P $name; done");
  await deep.pause();
  await sh(lost, "touch file");
  const layers = join(server.home, "disk/layers");
  const before = readdirSync(layers);
  await lost.pause();
  const layer = readdirSync(layers).find((name) => !before.includes(name));
  renameSync(join(layers, layer), join(server.dir, layer));
  await sh(app, "echo newest >file");

  await expect(client.backUp()).rejects.toThrow(/^backup_incomplete: .*Files of too-deep.*layer of lost.*is gone/);
  expect(await server.cli(["backup"])).toMatchObject({ code: 1, stderr: expect.stringContaining("too-deep") });
  const [first, second, ...more] = await client.backups();
  expect([first, second.omissions.length, more]).toEqual([whole, 2, []]);
  expect(readFileSync(join(storage, "backups", second.id), "utf8")).not.toContain("too-deep");
  expect(await app.status()).toMatchObject({
    backup: { at_ms: whole.created_at_ms, has_head: false },
    backup_failure: { error: "backup_incomplete" },
  });
  expect((await server.cli(["status", "app"])).stdout).toContain("BACKUP FAILED");
  expect(await metrics()).toEqual(figures(whole.created_at_ms, 1));

  const home = await newHome();
  expect(await home.cli(["restore"])).toMatchObject({ code: 1, stderr: expect.stringContaining(whole.id) });
  await home.start();
  expect(await sh(home.client.workspace("app"), "cat file")).toBe("newest");

  for (const workspace of [deep, lost]) await workspace.delete();
  const mended = await client.backUp();
  expect([await client.backups(), await metrics()]).toEqual([[mended], figures(mended.created_at_ms, 0)]);
});

test("one that comes by itself says so too", async () => {
  await sh(app, "name=$(printf %0200d 0); for n in $(seq 30); do mkdir $name; cd -P $name; done");
  await server.kill("SIGTERM");
  server.env.COPPICE_BACKUP_SECS = "1";
  server.log = "";
  await server.start();
  await eventually(() => expect(server.log).toContain("backup_incomplete"));
  expect((await app.status()).backup_failure.error).toBe("backup_incomplete");
});
