import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { sh, startServer } from "./support/server.js";

let server;
let db;
beforeAll(async () => {
  server = await startServer();
  db = new Database(at("coppice.db"));
  db.exec("pragma busy_timeout = 5000; pragma foreign_keys = off");
});
afterEach(async () => expect(await server.client.fsck()).toMatchObject({ ok: true, findings: [] }));
afterAll(() => {
  db.close();
  return server.close();
});

const at = (...path) => join(server.home, ...path);
const topOf = ({ id }) => JSON.parse(db.prepare("select layers from snapshots where id = ?").get(id).layers).at(-1);
const check = async (repair = false) => (await server.client.fsck({ repair })).findings;
const states = async (repair) => (await check(repair)).map(({ kind, state }) => `${kind} ${state}`);
const setAside = (id) => readFileSync(at("disk/lost+found", id, "root/root/file"), "utf8");

/** A running workspace with two snapshots, in which `file` says "old" and then "new". */
async function withHistory(name) {
  const app = await server.client.create({ name });
  const save = (text) => sh(app, `printf ${text} >file`).then(() => app.snapshot());
  return { app, old: await save("old"), head: await save("new") };
}

test("a lost layer is named with the workspaces that it touches, and the advice brings them back", async () => {
  const { app, old, head } = await withHistory("app");
  await app.pause();
  const fork = await app.fork("child");
  const layer = topOf(head);
  renameSync(at("disk/layers", layer), at("disk/layers/0123456789abcd"));
  await expect(app.run(["true"])).rejects.toThrow("coppice fsck");

  const { code, stdout } = await server.cli(["fsck", "--repair"]);
  expect(code).toBe(1);
  expect(stdout).toContain(`CANNOT BE REPAIRED: The layer ${layer} is missing`);
  expect(stdout).toContain("Touches: app (owner), child (owner)");
  expect(stdout).toContain(`coppice rewind app ${old.id}`);
  expect(stdout).toContain("child has lost 1 snapshot, which is all of them");
  // In a whole home this would have been collected.
  expect(setAside("0123456789abcd")).toBe("new");

  await app.rewind(old.id);
  await fork.delete();
  expect(await sh(app, "cat file")).toBe("old");
  expect((await check())[0].remedy).toContain("but not its present files");
  await app.prune();
});

test("a layer that was set aside is put back, by a repair and not by a check", async () => {
  const { app, head } = await withHistory("misplaced");
  await app.pause();
  mkdirSync(at("disk/lost+found"), { recursive: true });
  renameSync(at("disk/layers", topOf(head)), at("disk/lost+found", topOf(head)));
  expect(await states(false)).toEqual(["missing_layer repairable"]);
  expect(await states(true)).toEqual(["missing_layer repaired"]);
  expect(await sh(app, "cat file")).toBe("new");
});

test("where a head snapshot's row is lost, a running workspace keeps its files, and a paused one's are set aside", async () => {
  const [running, paused] = [await withHistory("running"), await withHistory("paused")];
  await paused.app.pause({ discard: true, fencingToken: 1 });
  const layer = topOf(paused.head);
  for (const { head } of [running, paused]) db.prepare("delete from snapshots where id = ?").run(head.id);
  expect(await states(true)).toEqual(["missing_snapshot repaired", "missing_snapshot repaired"]);
  expect([await sh(running.app, "cat file"), await sh(paused.app, "cat file"), setAside(layer)]).toEqual([
    "new",
    "old",
    "new",
  ]);
});

test("a draft that is gone is reported, and one with no lease is set aside once its processes have ended", async () => {
  const app = await server.client.create({ name: "drafty" });
  await sh(app, "printf unsaved >file; sleep 300 >/dev/null 2>&1 &");
  const lease = "workspace_id = ? and ended_at_ms is null";
  const { guest } = db.prepare(`select guest from leases where ${lease}`).get(app.id);
  renameSync(at("disk/drafts", guest), at("disk/moved"));
  expect(await check(true)).toMatchObject([
    { kind: "missing_draft", state: "unrepairable", workspaces: [{ name: "drafty" }] },
  ]);
  renameSync(at("disk/moved"), at("disk/drafts", guest));

  db.prepare(`delete from leases where ${lease}`).run(app.id);
  expect(await states(true)).toEqual(["stray_draft repaired"]);
  expect([setAside(guest), server.processes("sleep\0")]).toEqual(["unsaved", []]);
});

test("stray logs go, keys are closed to others, a lost key is named, and a stranger's directory is kept", async () => {
  mkdirSync(at("jobs/job_unknown"));
  mkdirSync(at("disk/layers/my-backup"));
  writeFileSync(at("disk/layers/my-backup/notes"), "mine");
  chmodSync(at("signing.key"), 0o644);
  renameSync(at("encryption.key"), at("elsewhere"));
  expect(await states(true)).toEqual(["exposed_file repaired", "missing_file unrepairable", "stray_log repaired"]);
  renameSync(at("elsewhere"), at("encryption.key"));
  expect([existsSync(at("jobs/job_unknown")), statSync(at("signing.key")).mode & 0o777]).toEqual([false, 0o600]);
  expect((await server.client.fsck()).set_aside).toContain("my-backup");
});

test("with a damaged database, nothing is moved", async () => {
  mkdirSync(at("disk/drafts/0123456789dcba"));
  db.exec("insert into events values ('ws_gone', 1, 0, 'created', '{}')");
  expect(await states(true)).toEqual(["database unrepairable"]);
  db.exec("delete from events where workspace_id = 'ws_gone'");
  rmSync(at("disk/drafts/0123456789dcba"), { recursive: true });
});
