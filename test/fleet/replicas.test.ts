import { once } from "node:events";
import { chmodSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Coppice } from "../../src/sdk/index.js";
import { askOverTls, freePort, makeCertificate } from "../support/certificates.js";
import { allRowsIn, newDatabase, ask as query } from "../support/databases.js";
import { plain } from "../support/external.js";
import { answerOf, ask, eventsPath, gather, openSocket, toolCall } from "../support/gateway.js";
import { call } from "../support/rest.js";
import { eventually, freshHome } from "../support/server.js";
import { newFleet } from "./replicas.js";
import { startMinio, startPostgres } from "./services.js";

let postgres;
let minio;
beforeAll(async () => {
  [postgres, minio] = await Promise.all([startPostgres(), startMinio()]);
});
afterAll(() => Promise.all([postgres?.close(), minio?.close()]));

/** A silent lead loses its lock after 3 s. */
const openFleet = (env = {}) =>
  newFleet(postgres.url, { ...minio.envFor("replicas"), COPPICE_NODE_LEASE_SECS: "12", ...env });

async function ownFleet(env = {}) {
  const fleet = await openFleet(env);
  onTestFinished(fleet.close);
  return fleet;
}

const readiness = async ({ url }) => (await (await fetch(`${url}/readyz`)).json()).status;
const names = async ({ client }) => (await client.users.list()).map(({ name }) => name);
const refusalOf = async (replica, env = {}) => (await replica.cli(["serve", "--port", "0"], { env })).stderr;

/** A POST from another of loopback's addresses. */
async function from(localAddress, url, headers, body = "") {
  const [response] = await once(
    request(url, { method: "POST", localAddress, headers, agent: false }).end(body),
    "response",
  );
  return { status: response.statusCode, body: JSON.parse(await text(response)) };
}
/** On a connection of its own. One that was kept alive is cut with its lead. */
const addThrough = ({ url, token }, name) =>
  from("127.0.0.1", `${url}/v1/users`, { authorization: `Bearer ${token}` }, JSON.stringify({ name }));
const guess = (address, { url }, code = "wrong") => from(address, `${url}/pair`, { "x-pairing-code": code });

describe("with requests landing on either of two replicas", () => {
  let fleet;
  let lead;
  let standby;
  beforeAll(async () => {
    fleet = await openFleet({ COPPICE_MAX_SESSIONS: "2", COPPICE_TRUSTED_PROXIES: "127.0.0.9" });
    lead = await fleet.start();
    standby = await fleet.start();
  });
  afterAll(() => fleet?.close());

  test("one leads, neither needs privileges or native code, and the CLI works in each", async () => {
    expect([await fleet.leads(lead), await fleet.leads(standby)]).toEqual([true, false]);
    for (const replica of [lead, standby]) {
      expect(readFileSync(`/proc/${replica.pid}/maps`, "utf8")).not.toMatch(/\.node$/m);
      expect(await readiness(replica)).toBe("ready");
    }
    expect((await standby.cli(["user", "list"])).stdout).toContain("owner");
    expect((await standby.cli(["stop"])).stderr).toMatch(/is a fleet.*kubectl drain/s);
    expect((await standby.cli(["doctor"])).stdout).toMatch(/ok +settings.*ok +database.*ok +storage/s);
    expect((await standby.client.fsck()).findings).toEqual([]);
    expect(await allRowsIn(fleet.databaseUrl)).not.toContain(lead.token);
    expect(JSON.stringify(await fleet.row())).not.toContain(lead.token);
  });

  test("a device pairs, a session's progress and limit hold, and a revocation ends its streams, across both", async () => {
    await standby.client.servers.add(plain(standby, "plain"));
    const { token: bearer } = (await guess("127.0.0.1", standby, (await lead.client.pairingCode()).code)).body;
    const device = (replica) => new Coppice({ endpoint: replica.url, token: bearer });
    const session = await device(lead).openSession();
    await device(standby).openSession();
    for (const replica of [lead, standby]) await expect(device(replica).openSession()).rejects.toThrow("session_limit");

    const stream = gather(await ask(`${standby.url}/api/mcp/session/${session.session_id}/events`, bearer));
    const socket = await openSocket(standby, eventsPath(session), { bearer });
    const inSession = { "x-revka-session": session.session_id };
    const called = await answerOf(ask(`${lead.url}/api/mcp/call`, bearer, toolCall("plain__self"), inSession));
    expect(JSON.parse(called.body.result.content[0].text).env).not.toHaveProperty("COPPICE_DATABASE_URL");
    await eventually(() => expect(stream.events().map(({ message }) => message)).toEqual(["Started", "Finished"]));
    await eventually(() => expect(socket.frames.map((frame) => JSON.parse(frame))).toEqual(stream.events()));

    await lead.client.revokeDevice((await lead.client.devices())[0].device_id);
    await Promise.all([stream.ended, socket.closed]);
    await expect(device(standby).info()).rejects.toThrow("operator_token_revoked");
  });

  test("the lead knows each client's own address, and believes only a trusted proxy about it", async () => {
    const headers = { authorization: `Bearer ${lead.token}`, "x-forwarded-for": "192.0.2.7" };
    for (const [address, name] of [
      ["127.0.0.7", "direct"],
      ["127.0.0.9", "proxied"],
    ])
      await from(address, `${standby.url}/v1/users`, headers, JSON.stringify({ name }));
    const { entries } = await lead.client.audit({ action: "users.", limit: 2 });
    expect(entries.map(({ address }) => address)).toEqual(["192.0.2.7", "127.0.0.7"]);
  });

  test("a replica with a certificate passes on what came over TLS", async () => {
    const port = await freePort();
    const site = makeCertificate(fleet.keysDir, ["localhost"]);
    chmodSync(site.key, 0o644);
    const url = `https://localhost:${port}`;
    const secure = await ownFleet({
      COPPICE_PUBLIC_URL: url,
      COPPICE_TLS_CERT_FILE: site.cert,
      COPPICE_TLS_KEY_FILE: site.key,
    });
    const [first, second] = [await secure.start(), await secure.replica({ COPPICE_LOCAL_PORT: "0" })];
    await once(second.spawn(["serve", "--port", String(port)]).stdout, "data");
    const answer = await askOverTls(`${url}/v1/server`, site.pem, {
      headers: { authorization: `Bearer ${first.token}` },
    });
    expect(JSON.parse(answer.text).url).toBe(url);
    expect((await askOverTls(`${url}/readyz`, site.pem)).status).toBe(200);
  });

  test("the lead takes connections only from who has the replicas' key", async () => {
    const read = (name) => readFileSync(join(fleet.keysDir, name));
    const heard = (side) =>
      new Promise((resolve) => {
        const own = side && { cert: read(`${side}.crt`), key: read(`${side}.key`) };
        const where = { host: "127.0.0.1", port: Number(lead.env.COPPICE_FLEET_PORT), servername: "coppice-api" };
        const socket = connectTls({ ...where, ca: read("api.crt"), ...own });
        socket.on("error", () => {}).on("close", () => resolve(socket.bytesRead > 0));
        socket.on("data", () => socket.destroy()).write('{"address":"127.0.0.1"}');
      });
    expect([await heard("api"), await heard("node"), await heard(undefined)]).toEqual([true, false, false]);
  });

  test("a replica that lacks something, or has another key or another's database, says so and changes nothing", async () => {
    const before = await fleet.row();
    const other = await fleet.replica();
    const keys = join(other.dir, "keys");
    cpSync(fleet.keysDir, keys, { recursive: true });
    writeFileSync(join(keys, "fleet.key"), "another text of 32 characters or more");
    const own = { COPPICE_FLEET_KEYS_DIR: keys };
    expect(await refusalOf(other, own)).toContain(
      "fleet.key is not the key that this fleet's database was set up with",
    );
    writeFileSync(join(keys, "fleet.key"), "short");
    expect(await refusalOf(other, own)).toContain("32 characters or more");
    rmSync(join(keys, "api.key"));
    expect(await refusalOf(other, own)).toMatch(/api\.key \(it does not exist\)/);
    expect(await refusalOf(other, { COPPICE_BLOB_URL: "" })).toContain("Set COPPICE_BLOB_URL");
    expect(await refusalOf(other, { COPPICE_DATABASE_URL: "" })).toContain("Set COPPICE_DATABASE_URL");
    const wrong = fleet.databaseUrl.replace(postgres.password, "guess");
    expect(await refusalOf(other, { COPPICE_DATABASE_URL: wrong })).toContain("password authentication failed");
    expect((await other.cli(["list"])).stderr).toContain("No replica of the fleet runs");

    const single = await freshHome({ env: { COPPICE_DATABASE_URL: await newDatabase(postgres.url) } });
    onTestFinished(() => single.close());
    expect(await refusalOf(single, { COPPICE_DATABASE_URL: fleet.databaseUrl })).toMatch(/a fleet's.*coppice restore/);
    await single.startSeeded();
    const singles = { COPPICE_DATABASE_URL: single.env.COPPICE_DATABASE_URL };
    expect(await refusalOf(other, singles)).toMatch(/a single machine's.*coppice restore/);
    expect(await fleet.row()).toEqual(before);
  });

  test("a replica starts on the home of one that was killed, whoever has its pid now, and not on a live one's", async () => {
    const [killed, live] = [await fleet.start(), await fleet.start()];
    const { url } = killed;
    await killed.kill("SIGKILL");
    writeFileSync(join(killed.home, "server.json"), JSON.stringify({ url, pid: live.pid }));
    await killed.start();
    expect((await killed.client.info()).fleet).toBe(true);
    expect((await live.cli(["serve", "--port", "0"])).stderr).toContain("A server is running");
    for (const each of [killed, live]) await each.kill("SIGKILL");
  });

  test("after SIGKILL of the lead a request waits for the next, which has the new keys and the lockout", async () => {
    for (const replica of [lead, standby, lead, standby, lead])
      expect((await guess("127.0.0.5", replica)).status).toBe(403);
    await standby.client.secrets.add({ name: "EARLIER", value: "the earlier value", hosts: ["api.test"] });
    await standby.client.secrets.rotateKey();
    await standby.client.secrets.add({ name: "LATER", value: "the later value", hosts: ["api.test"] });
    const old = lead.token;
    const { credential } = await standby.client.users.rotate("owner");
    await eventually(() => expect([lead.token, standby.token]).toEqual([credential, credential]));
    const { identity_token } = (await call(lead, "POST", "/identity/session", {})).body;
    const { epoch } = await fleet.row();

    await lead.kill();
    expect((await guess("127.0.0.5", standby)).status).toBe(429);
    expect((await guess("127.0.0.6", standby)).status).toBe(403);
    expect((await fleet.row()).epoch - epoch).toBeGreaterThan(0);
    const statusWith = async (bearer) => (await call(standby, "GET", "/server", undefined, { bearer })).status;
    expect(await Promise.all([old, credential, identity_token].map(statusWith))).toEqual([401, 200, 200]);
    const client = new Coppice({ endpoint: standby.url, token: credential });
    expect(await client.secrets.rotateKey()).toEqual({ resealed: 2, unreadable: 0 });
  });
});

test("a lead that stands still in a key's rotation is replaced, loses no secret, and writes nothing when it is back", async () => {
  const fleet = await ownFleet();
  const [lead, standby] = [await fleet.start(), await fleet.start()];
  await lead.client.secrets.add({ name: "KEPT", value: "the value to keep", hosts: ["api.test"] });
  const socket = await openSocket(standby, eventsPath(await standby.client.openSession()));
  // Holds the rotation inside its transaction.
  await query(
    fleet.databaseUrl,
    `create function slow() returns trigger language plpgsql as 'begin perform pg_sleep(0.5); return new; end';
     create trigger slow before update on secrets for each row execute function slow()`,
  );
  const rotation = lead.client.secrets.rotateKey().catch(() => "cut");
  const sleepers = () => query(fleet.databaseUrl, "select 1 from pg_stat_activity where wait_event = 'PgSleep'");
  await eventually(async () => expect(await sleepers()).toHaveLength(1));
  lead.child.kill("SIGSTOP");
  const late = call(lead, "POST", "/users", { name: "late" }).catch(() => {});

  expect((await addThrough(standby, "waited")).status).toBe(201);
  await socket.closed;
  const { epoch } = await fleet.row();
  lead.child.kill("SIGCONT");
  expect(await fleet.exitCodeOf(lead)).toBe(1);
  await Promise.all([rotation, late]);
  expect(lead.log).toContain("Another replica has taken the lead");
  expect([await names(standby), (await fleet.row()).epoch]).toEqual([["owner", "waited"], epoch]);
  expect(await standby.client.secrets.rotateKey()).toEqual({ resealed: 1, unreadable: 0 });
});

test("a restart of Postgres changes no lead and cuts no stream, and a replica that starts meanwhile waits", async () => {
  const fleet = await ownFleet();
  const [lead, standby] = [await fleet.start(), await fleet.start()];
  const socket = await openSocket(standby, eventsPath(await standby.client.openSession()));
  const before = await fleet.row();
  await postgres.stop();
  await expect(standby.client.users.add("during")).rejects.toThrow("store_unavailable");
  await eventually(async () => expect(await readiness(standby)).toBe("store_unavailable"));
  const third = await fleet.replica();
  const started = third.start();
  await eventually(() => expect(third.log).toContain("waiting for the database"));
  await postgres.start();
  await started;

  await eventually(() => third.client.users.add("after"));
  expect([await fleet.row(), socket.readyState]).toEqual([before, socket.OPEN]);
  expect(await names(lead)).toEqual(["owner", "after"]);
  expect(lead.log + third.log).not.toContain(postgres.password);
});

test("a lead that is cut off from the database is replaced, refuses at once, and ends when the network heals", async () => {
  const fleet = await ownFleet();
  let isCut = false;
  const way = createServer((near) => {
    const far = connect(Number(new URL(postgres.url).port), "127.0.0.1");
    for (const [one, other] of [
      [near, far],
      [far, near],
    ]) {
      one.on("error", () => {}).on("data", (data) => isCut || other.write(data));
      one.on("close", () => isCut || other.destroy());
    }
  }).listen(0, "127.0.0.1");
  await once(way, "listening");
  onTestFinished(() => void way.close());
  const COPPICE_DATABASE_URL = Object.assign(new URL(fleet.databaseUrl), { port: way.address().port }).href;
  const [lead, standby] = [await fleet.start({ COPPICE_DATABASE_URL }), await fleet.start()];

  isCut = true;
  const refused = Array.from({ length: 20 }, (_, n) => call(lead, "POST", "/users", { name: `cut${n}` }));
  await eventually(async () => expect(await fleet.leads(standby)).toBe(true));
  // One after another, with a timeout for each, these would outlast the test.
  expect(new Set((await Promise.all(refused)).map(({ body }) => body.error))).toEqual(new Set(["store_unavailable"]));
  isCut = false;
  expect(await fleet.exitCodeOf(lead)).toBe(1);
  expect(await names(standby)).toEqual(["owner"]);
});

test("on SIGTERM the lead hands over and goes on answering while it drains, and an older release never leads", async () => {
  const fleet = await ownFleet({ COPPICE_DRAIN_SECS: "600" });
  const [lead, standby] = [await fleet.start(), await fleet.start()];
  const statuses = [];
  let isOver = false;
  const load = [lead, standby].map(async (replica, side) => {
    for (let n = 0; !isOver; n++) statuses.push((await addThrough(replica, `user${side}-${n}`)).status);
  });
  await eventually(() => expect(statuses.length).toBeGreaterThan(5));
  lead.child.kill("SIGTERM");
  await eventually(async () => expect(await fleet.leads(standby)).toBe(true));
  const before = statuses.length;
  await eventually(() => expect(statuses.length).toBeGreaterThan(before + 5));
  isOver = true;
  await Promise.all(load);
  expect([...new Set(statuses)]).toEqual([201]);
  expect(await names(lead)).toHaveLength(statuses.length + 1);
  expect([await readiness(lead), await readiness(standby)]).toEqual(["draining", "ready"]);
  lead.child.kill("SIGTERM");
  expect(await fleet.exitCodeOf(lead)).toBe(0);

  const older = await fleet.start({ COPPICE_LEAD_WAIT_SECS: "1", COPPICE_DRAIN_SECS: "1" });
  await query(fleet.databaseUrl, "insert into kysely_migration values ('9999-future', now())");
  const { epoch } = await fleet.row();
  await standby.kill();
  expect(await addThrough(older, "unled")).toMatchObject({ status: 503, body: { error: "no_lead" } });
  expect([await readiness(older), (await fleet.row()).epoch]).toEqual(["no_lead", epoch]);
  expect(older.log).toContain("9999-future, of a newer Coppice");
  older.child.kill("SIGTERM");
  await eventually(async () => expect(await readiness(older)).toBe("draining"));
  expect(await fleet.exitCodeOf(older)).toBe(0);
  expect(await refusalOf(older)).toContain("of a newer Coppice");
});
