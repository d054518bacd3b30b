import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Bus } from "../bus.js";
import { migrate } from "../store/migrate.js";
import { openSqlite } from "../store/sqlite.js";
import { History } from "../workspaces/history.js";
import { Housekeeping } from "../workspaces/housekeeping.js";
import { Leases } from "../workspaces/leases.js";
import { Lifecycle } from "../workspaces/lifecycle.js";
import { workspaceRow } from "../workspaces/rows.js";
import { Workspaces } from "../workspaces/workspaces.js";
import { dropUnusedTrails, extendTrail, trailOf } from "./trails.js";

const dir = mkdtempSync(join(tmpdir(), "coppice-trails-"));
const nothing = async () => {};
const state = (n) => n.toString(16).padStart(16, "0");
let store, db, lifecycle, workspaces, history, housekeeping;

beforeAll(async () => {
  store = await openSqlite(join(dir, "coppice.db"));
  await migrate(store);
  db = store.db;
  await db.insertInto("accounts").values({ id: "usr", name: "owner", administrator: 1, created_at_ms: 1 }).execute();
  // A trail is all rows, so these guests have no files.
  const guests = { imageFingerprint: () => "", boot: nothing, stop: nothing, isRunning: () => true };
  const disks = { missing: () => [], seal: nothing, remove: nothing, hasChanges: nothing };
  const machine = { node: "here", guests, disks };
  const open = async () => ({ layers: [], unpin() {} });
  const layers = { open, pin: () => nothing, shorten: nothing, collectSoon: nothing };
  const admission = { requireRoom: nothing, requireStart: nothing, resources: nothing };
  const leases = new Leases(store, machine, layers, { beforeBoot: nothing, afterBoot: nothing }, admission);
  const bus = new Bus();
  lifecycle = new Lifecycle(store, guests, leases, admission, bus);
  workspaces = new Workspaces(store, guests, lifecycle, admission);
  history = new History(store, lifecycle, leases);
  housekeeping = new Housekeeping({ store, machine, lifecycle, leases, layers, bus });
});
afterAll(async () => {
  await store.close();
  rmSync(dir, { recursive: true });
});

const row = ({ id }) => workspaceRow(db, id);
const trail = async ({ id }) => (await trailOf(db, id)).map((each) => Number.parseInt(each, 16));
const wake = ({ id }) => lifecycle.use(id, nothing);
const gain = async (workspace, ...ns) => extendTrail(db, await row(workspace), ns.map(state), "running");
const fork = async (workspace, options = {}) => (await workspaces.fork(await row(workspace), options))[0];
async function running(...ns) {
  const workspace = await workspaces.create("usr");
  await wake(workspace);
  await gain(workspace, ...ns);
  return workspace;
}

test("a snapshot keeps the trail as it was, and a fork, a discard and a rewind take their snapshot's", async () => {
  const app = await running(1);
  const first = await history.take(app, { cause: "manual" });
  await gain(app, 2);
  const [early, late] = [await fork(app, { snapshot: first.id }), await fork(app)];
  await gain(app, 3);
  expect([await trail(early), await trail(late), await trail(app)]).toEqual([[1], [1, 2], [1, 2, 3]]);
  await history.take(app, { cause: "backup" });
  await lifecycle.pause(app.id, { discard: true });
  expect(await trail(app)).toEqual([1, 2]);
  await wake(app);
  await gain(app, 4);
  const { saved } = await history.rewind(app, first.id);
  expect(await trail(app)).toEqual([1]);
  await history.rewind(app, saved.id);
  expect(await trail(app)).toEqual([1, 2, 4]);
});

test.each([
  ["rewound", (app) => history.rewind(app, "before")],
  ["discarded", (app) => lifecycle.pause(app.id, { discard: true })],
])("nothing is added to a workspace that was %s after it was read", async (_, goBack) => {
  const app = await running(1);
  await history.take(app, { cause: "manual", label: "before" });
  const read = await row(app);
  await goBack(app);
  await wake(app);
  await extendTrail(db, read, [state(2)], "running");
  expect(await trail(app)).toEqual([1]);
});

test("a state reaches the present files across a pause or a wake, and the snapshot that was read", async () => {
  const app = await running(1);
  const whileRunning = await row(app);
  await lifecycle.pause(app.id);
  await extendTrail(db, whileRunning, [state(2)], "running");
  const atRest = await row(app);
  await wake(app);
  await lifecycle.pause(app.id);
  await wake(app);
  await extendTrail(db, atRest, [state(3)], { snapshotId: atRest.head_snapshot_id });
  expect(await trail(app)).toEqual([1, 2, 3]);
  expect(await trail(await fork(app, { snapshot: atRest.head_snapshot_id }))).toEqual([1, 2, 3]);
});

test("a trail has each of its newest 200 states once, outlives its ancestors, and goes with its last holder", async () => {
  const count = async () => {
    await dropUnusedTrails(db);
    return (await db.selectFrom("trails").select("id").execute()).length;
  };
  const before = await count();
  const app = await running(...Array(250).keys());
  await gain(app, 100);
  const child = await fork(app);
  const grandchild = await fork(child);
  for (const each of [app, child]) await housekeeping.delete(each);
  expect(await count()).toBe(before + 1);
  expect(await trail(grandchild)).toEqual([...[...Array(250).keys()].slice(50).filter((n) => n !== 100), 100]);
  await housekeeping.delete(grandchild);
  expect(await count()).toBe(before);
});
