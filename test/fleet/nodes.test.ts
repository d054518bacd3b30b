import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { newLayerId } from "../../src/core/ids.js";
import { insertJob } from "../../src/core/jobs/rows.js";
import { credentialsOf, dial } from "../../src/fleet/channel/tls.js";
import { eventually } from "../support/server.js";
import { kitFor } from "./machine/cases.js";
import { makeKeys, startSmallFleet } from "./machine/small-fleet.js";

let fleet;
let [one, two] = [];
let kit;
let node;
/** Whether the database confirms the lead. */
let leads = true;
const confirmLead = async () => leads || Promise.reject(new Error("cut off"));
const statusOf = async (name) => (await kit.fleet.nodes()).find((each) => each.name === name);
const untilIs = (name, state) => eventually(async () => expect((await statusOf(name)).state).toBe(state));
const untilDurable = (...layers) => eventually(() => expect(kit.fleet.isDurable(layers)).toBe(true));
const hasLayer = ({ home }, layer) => existsSync(join(home.home, "disk/layers", layer));
const rowOf = (name) => fleet.store.db.selectFrom("stored").selectAll().where("name", "=", name).executeTakeFirst();
const blobOf = async (name) => join(fleet.storage, "fleet-home", (await rowOf(name)).digest);
const random = (megabytes, file) => `head -c ${megabytes}000000 /dev/urandom >/${file}`;

async function running(guest, script) {
  // A job that has no row is forgotten by the next lead.
  const { id } = await insertJob(fleet.store.db, "ws", ["sh"], 0, {});
  const job = kit.start(guest, `echo up; ${script}`, { id });
  for await (const _ of kit.follow(job)) return job;
}

beforeAll(async () => {
  fleet = await startSmallFleet({ leaseSecs: 4, cacheBytes: 12_000_000, blobGraceMs: 1000 });
  [one, two] = fleet.agents;
  const { db } = fleet.store;
  await db.insertInto("accounts").values({ id: "usr", name: "owner", administrator: 1, created_at_ms: 1 }).execute();
  const rest = { fencing_token: 0, log_seq: 0, image: "host", image_fingerprint: "", created_at_ms: 1 };
  await db
    .insertInto("workspaces")
    .values({ id: "ws", account_id: "usr", name: "app", ...rest })
    .execute();
  kit = kitFor(await fleet.lead({ confirmLead }), () => node);
  node = "one";
});
afterEach(async () => {
  [node, leads] = ["one", true];
  for (const agent of fleet.agents) agent.heal();
  for (const { name } of fleet.agents) await untilIs(name, "ready");
  await kit.tidy();
});
afterAll(() => fleet.close());

test("an agent answers the API's key alone: not a stranger's, and not a node's", async () => {
  const [address, own] = [`${one.address}:${fleet.port}`, credentialsOf(fleet.keysDir, "api")];
  mkdirSync(join(fleet.keysDir, "other"));
  const stranger = credentialsOf(makeKeys(join(fleet.keysDir, "other")), "api");
  for (const { cert, key } of [stranger, credentialsOf(fleet.keysDir, "node"), {}])
    await expect(dial(address, { ...own, cert, key }, 5000)).rejects.toThrow();
  await expect(dial(address, { ...own, ca: stranger.ca }, 5000)).rejects.toThrow(/certificate/);
  (await dial(address, own, 5000)).terminate();
});

test("output and outcome outlast a break in the connection, with nothing twice and nothing missing", async () => {
  const job = kit.start(await kit.boot(), "for i in $(seq 40); do echo $i; sleep 0.02; done; exit 3");
  let [said, breaks] = ["", 0];
  for await (const { data } of kit.follow(job)) {
    said += data;
    if (breaks++ < 2) one.cut();
    one.heal();
  }
  expect(said).toBe(Array.from({ length: 40 }, (_, index) => `${index + 1}\n`).join(""));
  expect(await kit.processes.wait(job)).toMatchObject({ exit_code: 3 });
});

test("a break never passes for the end of a job's input or of its piped output", async () => {
  const guest = await kit.boot();
  const job = kit.spec(guest, "echo up; cat >/dev/null; touch /took-it-for-whole");
  const { stdin, stdout } = kit.processes.startPiped(job);
  stdin.write("a part");
  const reading = text(stdout.once("readable", () => one.cut()));
  await expect(reading).rejects.toThrow("the connection to the node broke");
  one.heal();
  expect(await kit.processes.wait(job.id)).toMatchObject({ ended_by: "cancel" });
  await kit.sh(guest, "test ! -e /took-it-for-whole");
});

test("a node that is cut off has stopped its guests by the time that it is lost, and keeps their drafts", async () => {
  const guest = await kit.boot();
  const job = await running(guest, "while :; do echo x >>/ticks; sleep 0.05; done");
  one.cut();
  await untilIs("one", "unreachable");
  expect(kit.guests.isRunning(guest)).toBe(true);
  expect(await kit.processes.wait(job)).toMatchObject({ ended_by: "lost" });
  expect([kit.fleet.isLost("one"), kit.guests.isRunning(guest)]).toEqual([true, false]);
  expect(one.home.processes("/ticks")).toEqual([]);
  await expect(kit.disks.seal(guest)).rejects.toThrow("The node one is lost");

  one.heal();
  await untilIs("one", "ready");
  expect(await kit.disks.seal(guest)).toBe(true);
  node = "two";
  expect(Number(await kit.sh(await kit.boot([guest]), "wc -l </ticks"))).toBeGreaterThan(5);
});

test("a lead that the database does not confirm renews no lease", async () => {
  const job = await running(await kit.boot(), "sleep 300");
  leads = false;
  expect((await kit.processes.wait(job)).pause_reason.detail).toContain("lease lapsed");
  await expect(kit.boot()).rejects.toThrow("lease has lapsed");
  leads = true;
  await eventually(() => kit.boot());
});

test("a node fetches only the layers that it lacks, and evicts the least recently used that it can fetch again", async () => {
  const bottom = await kit.layerOf([], random(5, "a"));
  const top = await kit.layerOf([bottom], random(1, "b"));
  const fetchedBy = async (work) => {
    const before = (await statusOf("two")).cache.fetched_bytes;
    await work();
    await eventually(async () => expect((await statusOf("two")).cache.fetched_bytes).toBeGreaterThan(before));
    return Math.round(((await statusOf("two")).cache.fetched_bytes - before) / 1e6);
  };
  const visit = (layers) =>
    kit.boot(layers).then((guest) => kit.guests.stop(guest).then(() => kit.disks.remove(guest)));
  node = "two";
  expect(await fetchedBy(() => visit([bottom]))).toBe(5);
  expect(await fetchedBy(() => visit([bottom, top]))).toBe(1);

  const large = await kit.layerOf([], random(13, "c"));
  const inUse = await kit.boot([large]);
  await eventually(() => expect([bottom, top].filter((layer) => hasLayer(two, layer))).toEqual([]));
  expect(await kit.sh(inUse, "wc -c </c")).toBe("13000000");
  expect(await kit.sh(await kit.boot([bottom, top]), "cat /a /b | wc -c")).toBe("6000000");
});

test("while the storage is away a seal stays on its node, however full the cache, and is sent later", async () => {
  renameSync(fleet.storage, `${fleet.storage}.away`);
  let layer;
  try {
    layer = await kit.layerOf([], random(13, "f"));
    node = "two";
    await expect(kit.boot([layer])).rejects.toThrow(/could not send a layer to the storage.*\nNothing is lost/);
    expect([kit.fleet.isDurable([layer]), (await statusOf("one")).cache.unsent]).toEqual([false, 1]);
    node = undefined;
    expect(await kit.sh(await kit.boot([layer]), "wc -c </f")).toBe("13000000");
  } finally {
    renameSync(`${fleet.storage}.away`, fleet.storage);
  }
  await untilDurable(layer);
  node = "two";
  expect(await kit.sh(await kit.boot([layer]), "wc -c </f")).toBe("13000000");
});

test("a blob that is not what its name says is never booted", async () => {
  const [layer, other] = [await kit.layerOf([], "echo real >/f"), await kit.layerOf([], "echo forged >/f")];
  await untilDurable(layer, other);
  writeFileSync(await blobOf(layer), readFileSync(await blobOf(other)));
  node = "two";
  await expect(kit.boot([layer])).rejects.toThrow("does not match its digest");
  expect(hasLayer(two, layer)).toBe(false);
});

test("blobs are encrypted, and one that an earlier release left in the clear is replaced", async () => {
  const layer = await kit.layerOf([], "echo private >/f");
  await untilDurable(layer);
  const sent = readFileSync(await blobOf(layer));
  expect(() => gunzipSync(sent)).toThrow();

  const clear = gzipSync(await buffer(kit.disks.packLayer(layer, null, expect.unreachable)));
  const digest = createHash("sha256").update(clear).digest("hex");
  const file = join(fleet.storage, "fleet-home", digest);
  writeFileSync(file, clear);
  await fleet.store.db.updateTable("stored").set({ digest, encrypted: 0 }).where("name", "=", layer).execute();
  await eventually(() => expect(existsSync(file)).toBe(false));
  expect((await rowOf(layer)).encrypted).toBe(1);
  node = "two";
  expect(await kit.sh(await kit.boot([layer]), "cat /f")).toBe("private");
});

test("a layer that the storage cannot take whole says so, to a backup too", async () => {
  const layer = await kit.layerOf([], "name=$(printf %0200d 0); for n in $(seq 30); do mkdir $name; cd -P $name; done");
  let leftOut = 0;
  await buffer(kit.disks.packLayer(layer, null, () => leftOut++));
  expect([leftOut, kit.fleet.lacksFiles([layer])]).toEqual([1, true]);
  await kit.disks.remove(layer);
});

test("a removed layer goes from the nodes and the storage, and one that is named stays", async () => {
  const [doomed, kept] = [await kit.layerOf([], "echo 1 >/f"), await kit.layerOf([], "echo 2 >/f")];
  await untilDurable(doomed, kept);
  const blob = await blobOf(doomed);
  await kit.disks.remove(doomed);
  expect(hasLayer(one, doomed)).toBe(false);
  await eventually(() => expect(existsSync(blob)).toBe(false));
  expect(existsSync(await blobOf(kept))).toBe(true);
});

test("an ended job's log is read from the storage once its node is away", async () => {
  const guest = await kit.boot();
  const jobs = [];
  for (const word of ["first", "second"]) jobs.push(await running(guest, `echo ${word}`));
  for (const job of jobs) await eventually(async () => expect(await rowOf(job)).toBeDefined());
  one.cut();
  await untilIs("one", "unreachable");
  expect(await Promise.all(jobs.map((job) => kit.said(kit.follow(job))))).toEqual(["up\nfirst\n", "up\nsecond\n"]);
});

test("a secret is sent to its guest's node alone, and is in no file there", async () => {
  const value = `value-${Math.random()}`;
  const secret = { name: "KEY", placeholder: "stand-in", hosts: ["one.test"], methods: [], paths: [] };
  await kit.sh(await kit.boot([], { allowlists: [], secrets: [{ ...secret, value: () => value }] }), "true");
  expect([one, two].map((agent) => agent.remembers(value))).toEqual([true, false]);
  expect(spawnSync("grep", ["-rsF", value, one.home.home]).stdout.toString()).toBe("");
});

test("an agent that is killed leaves its guests and their files to the next", async () => {
  const guest = await kit.boot();
  await kit.sh(guest, "echo kept >/f");
  await one.kill("SIGKILL");
  await one.start();
  await untilIs("one", "ready");
  await kit.guests.stop(guest);
  expect(await kit.disks.seal(guest)).toBe(true);
  node = "two";
  expect(await kit.sh(await kit.boot([guest]), "cat /f")).toBe("kept");
});

test("a capture never builds on one whose row could not be written", async () => {
  const guest = await kit.boot();
  await running(guest, `${random(1, "large")}; sleep 300`);
  await eventually(() => kit.sh(guest, "test -s /large"));
  const { schema } = fleet.store.db;
  await schema.alterTable("stored").renameTo("away").execute();
  const failed = kit.disks
    .capture(guest, newLayerId())
    .finally(() => schema.alterTable("away").renameTo("stored").execute());
  await expect(failed).rejects.toThrow("stored");
  const first = await kit.disks.capture(guest, newLayerId());
  await kit.sh(guest, "touch /small");
  const second = await kit.disks.capture(guest, newLayerId());
  expect([first.length, second.length, second[0]]).toEqual([1, 2, first[0]]);
  await untilDurable(...second);
});

test("a node that comes back with an empty disk is not taken to have its drafts or its unsent layers", async () => {
  renameSync(fleet.storage, `${fleet.storage}.away`);
  const [layer, guest] = [await kit.layerOf([], "touch /f"), await kit.boot()];
  await kit.sh(guest, "touch /f");
  expect([kit.fleet.canBeHad([layer]), kit.fleet.isGone(guest)]).toEqual([true, false]);
  await one.replaceDisk();
  renameSync(`${fleet.storage}.away`, fleet.storage);
  await untilIs("one", "ready");
  expect([kit.fleet.strandedOn([layer]), kit.fleet.isGone(guest)]).toEqual(["one", true]);
  expect((await statusOf("one")).cache.unsent).toBe(0);
  await expect(kit.disks.seal(guest)).rejects.toThrow("is lost");
  await expect(kit.boot([layer])).rejects.toThrow("has come back without them");
});

test("a node that was away when an older database was found has its unknown layers set aside", async () => {
  two.cut();
  await untilIs("two", "unreachable");
  const layer = newLayerId();
  for (const part of ["root", "usr"]) mkdirSync(join(two.home.home, "disk/layers", layer, part), { recursive: true });
  await kit.fleet.keepUnknown();
  two.heal();
  await untilIs("two", "ready");
  await kit.disks.remove(layer);
  expect(readdirSync(join(two.home.home, "disk/lost+found"))).toEqual([layer]);
});

test("nodes obey the latest lead alone, and none with another database", async () => {
  const layer = await kit.layerOf([], "touch /f");
  node = "two";
  await kit.sh(await kit.boot([layer]), "true");
  node = "one";
  const whyNot = async (machine) => (await machine.fleet.nodes())[0].limitations[0];
  const stranger = await fleet.lead({ homeId: "other", epoch: 99 });
  expect(await whyNot(stranger)).toContain("a fleet with another database");
  await stranger.close();
  expect(readdirSync(join(one.home.home, "disk/layers"))).toContain(layer);

  const [earlier, job] = [kit, await running(await kit.boot(), "sleep 301")];
  kit = kitFor(await fleet.lead({ epoch: 2 }), () => node);
  await eventually(async () => expect(await whyNot(earlier)).toContain("it obeys a later lead"));
  // No lease names its guest.
  expect(await kit.processes.wait(job)).toMatchObject({ ended_by: "pause" });
  await expect(earlier.boot()).rejects.toThrow("is lost");
  await kit.sh(await kit.boot([layer]), "test -e /f");
});
