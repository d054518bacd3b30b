import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { check } from "../../scripts/sample-home/check.js";
import { fill } from "../../scripts/sample-home/fill.js";
import { Coppice } from "../../src/sdk/index.js";
import { ask } from "../support/databases.js";
import { busyboxLayer } from "../support/oci-layers.js";
import { ociArchive, writeLayout } from "../support/oci-layout.js";
import { call } from "../support/rest.js";
import { eventually, freshHome, program, sh, startServer } from "../support/server.js";
import { newFleet } from "./replicas.js";
import { startMinio } from "./services.js";

const scratch = mkdtempSync(join(tmpdir(), "coppice-backups-"));
const onRequest = { COPPICE_BACKUP_PASSWORD: "a long enough password", COPPICE_BACKUP_SECS: "0" };
const onSqlite = { COPPICE_DATABASE_URL: "" };
let minio;
beforeAll(async () => {
  minio = await startMinio();
});
afterAll(async () => {
  await minio?.close();
  rmSync(scratch, { recursive: true });
});

async function closing(opening) {
  const server = await opening;
  onTestFinished(() => server.close());
  return server;
}

async function restored(options, args = []) {
  const server = await closing(freshHome(options));
  const { code, stderr } = await server.cli(["restore", "--keep-credentials", ...args]);
  expect(code, stderr).toBe(0);
  await server.start();
  return server;
}

const asSample = ({ url, env }) => ({ url, env, program, as: (token) => new Coppice({ env, token, login: false }) });

test("a whole home moves through S3 from SQLite to Postgres, and back", async () => {
  const env = { ...onRequest, ...minio.envFor("moving home") };
  const first = await closing(startServer({ env: { ...env, ...onSqlite } }));
  const sample = await fill(asSample(first));
  expect(await first.cli(["backup"])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("Backed up 5 workspaces"),
  });

  const second = await restored({ env });
  const { id } = await second.client.backUp();
  expect(await check(asSample(second), sample)).toEqual([]);

  const third = await closing(freshHome({ env: { ...env, ...onSqlite } }));
  expect((await third.cli(["restore"])).stderr).toMatch(new RegExp(`several homes.*${id}`));
  expect((await third.cli(["restore", id, "--keep-credentials"])).code).toBe(0);
  await third.start();
  expect(await check(asSample(third), sample)).toEqual([]);
  expect((await third.client.fsck()).findings).toEqual([]);
}, 300_000);

test("a layer that S3 must take in several parts comes back whole", async () => {
  const env = { ...onRequest, ...minio.envFor("large") };
  const first = await closing(startServer({ env }));
  const sum = await sh(await first.client.create({ name: "app" }), "head -c 70M /dev/urandom >data; sha256sum data");
  await first.client.backUp();
  expect(await sh((await restored({ env })).client.workspace("app"), "sha256sum data")).toBe(sum);
});

test("a home moves from SQLite into a fleet whose replicas run, and from there to a single machine", async () => {
  const env = { ...onRequest, ...minio.envFor("fleet") };
  const first = await closing(startServer({ env: { ...env, ...onSqlite } }));
  await first.client.secrets.add({ name: "KEPT", value: "the value to keep", hosts: ["api.test"] });
  const app = await first.client.create({ name: "app" });
  const { exec_id } = await app.run(["sh", "-c", "echo written | tee file"]);
  const log = await app.job(exec_id).log();
  await first.client.backUp();
  const expectArrived = async ({ client, token }) => {
    expect([token, await client.workspace("app").job(exec_id).log()]).toEqual([first.token, log]);
    expect(await client.secrets.rotateKey()).toEqual({ resealed: 1, unreadable: 0 });
    expect((await client.fsck()).findings).toEqual([]);
  };

  const fleet = await closing(newFleet(process.env.COPPICE_TEST_POSTGRES, env));
  const [lead, standby] = [await fleet.start(), await fleet.start()];
  await lead.client.backUp();
  const before = await fleet.row();
  const wrong = await lead.cli(["restore"], { env: { COPPICE_BACKUP_PASSWORD: "another long password" } });
  expect([wrong.stderr, await fleet.row()]).toEqual([expect.stringContaining("is not the password"), before]);
  expect(await lead.cli(["restore", "--keep-credentials"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Restored 1 workspace"),
  });
  expect(await fleet.exitCodeOf(lead)).toBe(0);
  await expectArrived(standby);
  expect((await standby.cli(["restore"])).stderr).toMatch(/is in use: it has workspaces, secrets.*an empty database/);
  const { id } = await standby.client.backUp();

  const single = await restored({ env }, [id]);
  await expectArrived(single);
  expect(await sh(single.client.workspace("app"), "cat file")).toBe("written");
  const stored = (url) => ask(url, "select name from stored");
  expect([(await stored(fleet.databaseUrl)).length > 0, await stored(single.env.COPPICE_DATABASE_URL)]).toEqual([
    true,
    [],
  ]);

  const next = await closing(newFleet(process.env.COPPICE_TEST_POSTGRES, env));
  const replica = await next.replica();
  expect((await replica.cli(["restore", id, "--keep-credentials"])).code).toBe(0);
  await replica.start();
  await expectArrived(replica);
  expect(Number((await next.row()).epoch)).toBeGreaterThan(Number((await fleet.row()).epoch));
}, 300_000);

test("a fleet's storage holds nothing readable, a restore ends its credentials, and an older database costs no blob", async () => {
  const dir = mkdtempSync(join(tmpdir(), "coppice-storage-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const env = { ...onRequest, COPPICE_BLOB_URL: `file://${dir}` };
  const first = await closing(startServer({ env: { ...env, ...onSqlite } }));
  await sh(await first.client.create({ name: "app" }), "echo written | tee file");
  await first.client.backUp();
  execFileSync("chmod", ["-R", "a+rwX", dir]);

  const fleet = await closing(newFleet(process.env.COPPICE_TEST_POSTGRES, { ...env, COPPICE_BLOB_GRACE_SECS: "1" }));
  const replica = await fleet.replica();
  expect((await replica.cli(["restore"])).code).toBe(0);
  await replica.start();
  const { client } = replica;
  await client.backUp();
  await expect(new Coppice({ env: replica.env, token: first.token, login: false }).list()).rejects.toThrow("revoked");
  const folder = join(dir, `fleet-${(await fleet.row()).home_id}`);
  const blobs = readdirSync(folder);
  expect(blobs).toHaveLength(2);
  for (const name of blobs) expect(() => gunzipSync(readFileSync(join(folder, name)))).toThrow();

  // The rows as they were before the workspace ran.
  const { key } = await client.keys.create({ role: "viewer" });
  const markFile = `${folder}-watermark/access`;
  await eventually(() => expect(Number(readFileSync(markFile, "utf8"))).toBeGreaterThan(1));
  await replica.kill();
  await ask(
    fleet.databaseUrl,
    `delete from stored; delete from jobs; update workspaces set head_snapshot_id = null; delete from snapshots;
     update server_settings set value = '0' where name = 'watermark'`,
  );
  await replica.start();
  await eventually(() => expect(new Coppice({ env: replica.env, token: key }).list()).rejects.toThrow("revoked"));
  const { findings, set_aside } = await eventually(() => client.fsck());
  expect([findings.map(({ kind }) => kind), set_aside.length]).toEqual([["older_database"], 1]);
  const garbage = join(folder, "0".repeat(64));
  writeFileSync(garbage, "what a crash has left");
  await eventually(() => expect(readdirSync(folder)).toEqual(blobs));

  const { recovered } = await client.fsck({ recover: set_aside[0] });
  const single = await restored({ env }, [(await client.backUp()).id]);
  expect(await sh(single.client.workspace(recovered.name), "cat file")).toBe("written");
}, 300_000);

test("on Postgres too, layers that are newer than the database are set aside", async () => {
  const server = await closing(startServer());
  const app = await server.client.create({ name: "app" });
  await sh(app, "echo old >file");
  await app.pause();
  await server.kill();
  const older = Object.assign(new URL(server.env.COPPICE_DATABASE_URL), { pathname: "older" });
  const name = new URL(server.env.COPPICE_DATABASE_URL).pathname.slice(1);
  await ask(process.env.COPPICE_TEST_POSTGRES, `create database older template ${name}`);
  await server.start();
  await sh(app, "echo new >file");
  await app.pause();
  await server.kill();

  server.env.COPPICE_DATABASE_URL = older.href;
  await server.start();
  const [layer] = (await server.client.fsck()).set_aside.filter((id) => !id.endsWith(".log"));
  const { recovered } = await server.client.fsck({ recover: layer });
  expect([await sh(app, "cat file"), await sh(server.client.workspace(recovered.name), "cat file")]).toEqual([
    "old",
    "new",
  ]);
});

test("every snapshot comes back as it was, with images and templates, and what ran is UNKNOWN", async () => {
  const env = { ...onRequest, ...minio.envFor("layers"), COPPICE_JOB_LOG_BYTES: "65536" };
  const { client } = await closing(startServer({ env }));
  const path = fc.constantFrom("a", "b", "a/b", "b/a", "/etc/apt", "/usr/share/base-files");
  const step = fc.oneof(
    path.map((dir) => `mkdir -p ${dir} && date +%N >${dir}/f$$ && ln ${dir}/f$$ ${dir}/link$$ && chown 7:8 ${dir}/f$$`),
    path.map((dir) => `rm -rf ${dir}; mkdir ${dir}`),
    fc.tuple(path, path).map(([from, to]) => `mv -T ${from} ${to}`),
  );
  const listing =
    "find ~ /etc/apt /usr/share/base-files ! -type d -printf '%p %y %m %U:%G %s\\n' -o -printf '%p %m\\n' | sort";
  const app = await client.create({ name: "app" });
  const seen = [];
  for (const steps of fc.sample(fc.array(step, { minLength: 3, maxLength: 5 }), { seed: 10, numRuns: 8 })) {
    await app.run(["sh", "-c", steps.join("\n")]);
    seen.push([(await app.snapshot()).id, (await app.run(["sh", "-c", listing])).stdout]);
  }
  const { dir } = writeLayout(join(scratch, "image"), { layers: [busyboxLayer()], User: "dev" });
  await client.images.import(readFileSync(ociArchive(dir, join(scratch, "image.tar"))), "box");
  const boxed = await client.create({ image: "box" });
  await sh(boxed, "echo prepared >~/file");
  await client.templates.save("prepared", boxed.id);
  await boxed.delete();
  const flood = await app.run(["seq", "400000"]);
  const log = await app.job(flood.exec_id).log({ from_line: -3 });
  const running = await app.start(["sh", "-c", "echo unsealed >/tmp/late; exec sleep 1000"]);
  void running.follow().catch(() => {});
  await eventually(() => sh(app, "cat /tmp/late"));
  await client.backUp();

  const { client: next } = await restored({ env: { ...env, ...onSqlite } });
  const copy = next.workspace("app");
  expect((await copy.status()).state).toBe("paused");
  expect((await copy.jobs()).find((job) => job.exec_id === running.id).outcome.ended_by).toBe("lost");
  expect(await copy.job(flood.exec_id).log({ from_line: -3 })).toEqual({ ...log, truncated: true });
  expect(await sh(copy, "cat /tmp/late")).toBe("unsealed");
  for (const [snapshot, files] of seen)
    expect((await (await copy.fork(undefined, { snapshot })).run(["sh", "-c", listing])).stdout).toBe(files);
  expect(new Set(seen.map(([, files]) => files)).size).toBeGreaterThan(5);
  expect(await sh(await next.create({ template: "prepared" }), "id -un; cat ~/file")).toBe("dev\nprepared");
}, 300_000);

test("no path, row or foreign table keeps a home from coming back, and a discard goes past a backup", async () => {
  const env = { ...onRequest, ...minio.envFor("odd") };
  const server = await closing(startServer({ env }));
  await ask(
    server.env.COPPICE_DATABASE_URL,
    "create view report as select 1; create schema other; create table other.t (x int)",
  );
  const app = await server.client.create({ name: "app" });
  await sh(app, "echo '\u2028' >kept; name=$(printf %0200d 0); for n in $(seq 30); do mkdir $name; cd -P $name; done");
  await app.pause();
  for (const file of ["one", "two"]) {
    await sh(app, `touch ${file}`);
    await expect(server.client.backUp()).rejects.toThrow(/^backup_incomplete: .*Files of app whose paths/);
  }
  await call(server, "POST", "/workspaces/app/release", { discard: true, fencing_token: 2 });
  expect(await sh(app, "ls | grep -v 000")).toBe("kept");

  const next = await closing(freshHome({ env: { ...env, ...onSqlite } }));
  expect(await next.cli(["restore"])).toMatchObject({ code: 1, stdout: expect.stringContaining("Restored") });
  await next.start();
  expect(await sh(next.client.workspace("app"), "ls | grep -v 000")).toBe("kept\none\ntwo");
});

test("backups come by themselves, wait out a storage that is down, and say which workspaces they have", async () => {
  const server = await closing(
    startServer({ env: { ...onRequest, ...minio.envFor("timed"), COPPICE_BACKUP_SECS: "1" } }),
  );
  const app = await server.client.create({ name: "app" });
  await sh(app, "(while :; do date +%N >>ticks; sleep 0.1; done) >/dev/null 2>&1 &");
  await eventually(async () =>
    expect((await server.client.backups()).filter(({ workspaces }) => workspaces > 0).length).toBeGreaterThan(2),
  );
  expect((await app.snapshots()).filter(({ cause }) => cause === "backup").length).toBeLessThanOrEqual(2);

  await minio.stop();
  await expect(server.client.backUp()).rejects.toThrow(/^backup_failed: .*ECONNREFUSED/);
  await app.pause();
  expect((await app.status()).backup.has_head).toBe(false);
  await minio.start();
  await eventually(async () => expect((await app.status()).backup.has_head).toBe(true));
  expect((await server.cli(["status", "app"])).stdout).toMatch(/Backup .* with the head snapshot/);
});

test("a directory gets each layer once and no key in the clear, old backups go, and damage is refused", async () => {
  const dir = mkdtempSync(join(scratch, "disk-"));
  const env = { ...onRequest, ...onSqlite, COPPICE_BLOB_URL: `file://${dir}`, COPPICE_BACKUPS_KEPT: "2" };
  const { client, token } = await closing(startServer({ env }));
  const large = () =>
    readdirSync(join(dir, "blobs"))
      .map((name) => join(dir, "blobs", name))
      .filter((file) => statSync(file).size > 1e6);
  for (const name of ["kept", "deleted"]) await sh(await client.create({ name }), "head -c 2M /dev/urandom >file");
  expect((await client.backUp()).uploaded_bytes).toBeGreaterThan(4e6);
  await client.workspace("deleted").delete();
  expect((await client.backUp()).uploaded_bytes).toBeLessThan(1e5);
  expect(large()).toHaveLength(2);
  for (const file of large()) truncateSync(file, 100);
  const { id } = await client.backUp();
  expect([large().length, (await client.backups()).length]).toEqual([1, 2]);
  expect(readFileSync(join(dir, "backups", id), "utf8")).not.toContain(token);

  const home = await closing(freshHome({ env }));
  const wrong = await home.cli(["restore"], { env: { COPPICE_BACKUP_PASSWORD: "another long password" } });
  expect(wrong.stderr).toContain("is not the password");
  const [file] = large();
  const whole = readFileSync(file);
  writeFileSync(file, Buffer.from(whole).fill(0, 5000, 5100));
  expect((await home.cli(["restore"])).stderr).toMatch(/The blob \w+ (is damaged|does not match its digest)/);
  writeFileSync(file, whole);
  expect((await home.cli(["restore", "--keep-credentials"])).stdout).toContain("Restored 1 workspace");
  expect((await home.cli(["restore"])).stderr).toContain("is in use");
  await home.start();
  expect([home.token, await sh(home.client.workspace("kept"), "wc -c <file")]).toEqual([token, "2097152"]);
});
