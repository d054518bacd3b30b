import { once } from "node:events";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { addUser, clientWith } from "./support/accounts.js";
import { openSocket } from "./support/gateway.js";
import { call, send } from "./support/rest.js";
import { sh, startServer } from "./support/server.js";
import { storedBy } from "./support/stored.js";

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

const json = async (args, env) => JSON.parse((await server.cli([...args, "--json"], { env })).stdout);
const codeOf = (promise) =>
  promise.then(
    () => "accepted",
    (error) => error.code ?? error.message,
  );
const names = (list) => list.map(({ name }) => name);

async function keyOf(user, request) {
  const key = await user.client.keys.create(request);
  return { ...key, client: clientWith(server, key.key) };
}

/** A command's stream, a terminal and a session's events, all open with this token. Resolves to a promise of their end. */
async function openStreams(bearer, workspace) {
  const stream = await send(server, "POST", `/workspaces/${workspace}/exec`, { argv: ["sleep", "600"] }, { bearer });
  const { session_id } = await clientWith(server, bearer).openSession();
  const headers = { authorization: `Bearer ${bearer}` };
  const events = await fetch(`${server.url}/api/mcp/session/${session_id}/events`, { headers });
  const terminal = new WebSocket(`${server.url}/ws/terminal?workspace=${workspace}`, { headers });
  await once(terminal, "message");
  expect([stream.status, events.status]).toEqual([200, 200]);
  return { ended: Promise.all([stream.text().catch(() => "cut"), events.text(), once(terminal, "close")]) };
}

describe("an account", () => {
  test("has workspaces of its own, which not even an administrator sees", async () => {
    const { user_id, credential } = await json(["user", "add", "first@example.com"]);
    const client = clientWith(server, credential);
    expect(await client.info()).toMatchObject({ user_id, user_name: "first@example.com" });
    const [theirs, ours] = [await client.create({ name: "same" }), await server.client.create({ name: "same" })];
    expect(theirs.id).not.toBe(ours.id);
    expect(await codeOf(server.client.workspace(theirs.id).status())).toBe("workspace_not_found");
    expect((await client.list()).map(({ id }) => id)).toEqual([theirs.id]);
    expect((await server.cli(["user", "list"])).stdout).toMatch(/first@example.com +usr_\w+ +member +enabled/);
  });

  test("needs a name that is free in any case, and that fits", async () => {
    await addUser(server, "Taken");
    expect(await codeOf(server.client.users.add("taken"))).toBe("user_exists");
    for (const name of ["", "a b", "everyone", "usr_00000000000000000000"])
      expect(await codeOf(server.client.users.add(name)), name).toBe("invalid_request");
  });

  test("gains and loses an administrator's rank at its next request, but the first account keeps it", async () => {
    const { client } = await addUser(server, "deputy");
    expect(await codeOf(client.users.list())).toBe("not_authorized");
    await server.cli(["user", "admin", "deputy"]);
    expect(names(await client.users.list())).toContain("deputy");
    for (const to of [{ disabled: true }, { administrator: false }])
      await expect(client.users.change("owner", to)).rejects.toThrow("first account");
    await server.cli(["user", "admin", "deputy", "--revoke"]);
    expect(await codeOf(client.users.list())).toBe("not_authorized");
  });

  test("that is disabled is cut off and paused, and finds its files when it is enabled", async () => {
    const user = await addUser(server, "leaver");
    const key = await keyOf(user, { role: "owner" });
    const app = await user.client.create({ name: "app" });
    await sh(app, "echo kept >file");
    const { ended } = await openStreams(key.key, "app");
    await server.cli(["user", "disable", "leaver"]);
    await ended;
    await expect(user.client.list()).rejects.toThrow("account is disabled");
    await expect(key.client.list()).rejects.toThrow("account is disabled");
    await server.cli(["user", "enable", "leaver"]);
    expect((await key.client.workspace("app").status()).state).toBe("paused");
    expect(await sh(app, "cat file")).toBe("kept");
  });

  test("that is rotated loses all that came from its old credential", async () => {
    const user = await addUser(server, "rotated");
    const key = await keyOf(user, { role: "viewer" });
    const { credential } = await json(["user", "rotate", "rotated"]);
    expect(await codeOf(user.client.list())).toBe("operator_token_revoked");
    expect(await codeOf(key.client.list())).toBe("api_key_revoked");
    expect(await clientWith(server, credential).keys.list()).toEqual([]);
  });

  test("that is the first has its owner.token rewritten when it is rotated", async () => {
    const old = server.token;
    const { code, stdout } = await server.cli(["user", "rotate", "owner"]);
    expect([code, stdout.trim()]).toEqual([0, server.token]);
    expect(await codeOf(clientWith(server, old).list())).toBe("operator_token_revoked");
    expect(await codeOf(server.client.users.list())).toBe("accepted");
  });
});

describe("an API key", () => {
  let user;
  beforeAll(async () => {
    user = await addUser(server, "keyholder");
    await sh(await user.client.create({ name: "inside" }), "echo text >file");
    await user.client.create({ name: "outside" });
  });

  test("reaches its workspaces and the forks made with it, and learns of no others", async () => {
    const args = ["key", "create", "--role", "collaborator", "--workspace", "inside", "--expires", "7d"];
    const { key, key_id, expires_at_ms } = await json(args, user.env);
    expect(Math.round((expires_at_ms - Date.now()) / 3600_000)).toBe(7 * 24);
    const client = clientWith(server, key);
    await user.client.workspace("inside").fork("in-theirs");
    await client.workspace("inside").fork("in-mine");
    await client.workspace("in-mine").fork("in-deeper");
    expect(await sh(client.workspace("in-deeper"), "cat file")).toBe("text");

    const reached = ["inside", "in-mine", "in-deeper"];
    const listed = await client.list();
    expect([names(listed), names(listed[0].forks)]).toEqual([reached, ["in-mine"]]);
    expect(names(await client.match("in*"))).toEqual(reached);
    expect((await client.diskUsage()).workspaces.map(({ workspace }) => workspace.name)).toEqual(reached);
    expect(names((await client.workspace("inside").lineage()).descendants)).toEqual(reached.slice(1));
    for (const name of ["outside", "in-theirs"])
      expect(await codeOf(client.workspace(name).status())).toBe("api_key_out_of_scope");
    expect(await codeOf(client.create())).toBe("api_key_out_of_scope");
    expect((await server.cli(["key", "list"], { env: user.env })).stdout).toMatch(`${key_id}  collaborator  inside`);
  });

  test("does not read the results of a batch beyond its scope", async () => {
    const commands = [{ workspaces: "outside", argv: ["echo", "private"] }];
    const { body } = await call(server, "POST", "/batches", { commands }, { bearer: user.credential });
    const { key } = await keyOf(user, { role: "owner", workspaces: ["inside"] });
    expect((await call(server, "GET", `/batches/${body.batch_id}`, undefined, { bearer: key })).body.error).toBe(
      "job_not_found",
    );
  });

  test("does not pass to a later workspace of the same name", async () => {
    const first = await user.client.create({ name: "reused" });
    const { client } = await keyOf(user, { role: "owner", workspaces: ["reused"] });
    await first.archive();
    await user.client.create({ name: "reused" });
    expect(await codeOf(client.workspace("reused").status())).toBe("api_key_out_of_scope");
  });

  test("gives identity tokens and biscuits that are no broader, and that end with it", async () => {
    const { key, key_id } = await keyOf(user, { role: "viewer", workspaces: ["inside"], expires_in_ms: 600_000 });
    const { body: identity } = await call(server, "POST", "/identity/session", {}, { bearer: key });
    const { body: token } = await call(server, "POST", "/workspaces/inside/token", {}, { bearer: key });
    expect(identity.expires_at_ms).toBeLessThanOrEqual(Date.now() + 600_000);
    const derived = [identity.identity_token, token.biscuit].map((token) => clientWith(server, token));
    for (const client of derived) {
      expect(await codeOf(client.workspace("inside").status())).toBe("accepted");
      expect(await codeOf(client.workspace("inside").run(["true"]))).toBe("not_authorized");
      expect(await codeOf(client.workspace("outside").status())).toMatch(/out_of_scope|not_authorized/);
    }
    expect((await server.cli(["key", "revoke", key_id], { env: user.env })).code).toBe(0);
    for (const client of derived) expect(await codeOf(client.workspace("inside").status())).toBe("api_key_revoked");
  });

  test("ends its streams and terminals when it is revoked, and kills no command", async () => {
    const { key, key_id } = await keyOf(user, { role: "collaborator" });
    const { ended } = await openStreams(key, "inside");
    await user.client.keys.revoke(key_id);
    const [stream, , [closeCode]] = await ended;
    expect([stream, closeCode]).toEqual(["cut", 1008]);
    const jobs = await user.client.workspace("inside").jobs();
    expect(jobs.find(({ argv }) => argv[0] === "sleep").outcome).toBeNull();
  });

  test("ends them when it expires, too", async () => {
    const { key, client } = await keyOf(user, { role: "collaborator", expires_in_ms: 5000 });
    await (await openStreams(key, "inside")).ended;
    expect(await codeOf(client.list())).toBe("api_key_expired");
  });

  test("dies with the paired device that made it", async () => {
    const headers = { "x-pairing-code": (await user.client.pairingCode()).code };
    const { token } = await (await fetch(`${server.url}/pair`, { method: "POST", headers })).json();
    const { client } = await keyOf({ client: clientWith(server, token) }, { role: "viewer" });
    await user.client.revokeDevice((await user.client.devices())[0].device_id);
    expect(await codeOf(client.list())).toBe("api_key_revoked");
  });

  test("is refused with the cause when it is asked for wrongly", async () => {
    expect(await codeOf(user.client.keys.create({ role: "admin" }))).toBe("invalid_request");
    expect(await codeOf(user.client.keys.create({ role: "viewer", workspaces: [] }))).toBe("invalid_request");
    expect(await codeOf(user.client.keys.create({ role: "viewer", workspaces: ["nope"] }))).toBe("workspace_not_found");
    expect(await codeOf(clientWith(server, `cpk_${"a".repeat(43)}`).list())).toBe("api_key_unknown");
    const { key_id } = await keyOf(user, { role: "viewer" });
    expect(await codeOf(server.client.keys.revoke(key_id))).toBe("key_not_found");
  });
});

test("pages of any size add up to the list that old clients get whole", async () => {
  const { client, credential: bearer } = await addUser(server, "lister");
  const root = await client.create();
  await (await root.forkMany(11))[3].forkMany(11);
  const { workspaces: whole } = (await call(server, "GET", "/workspaces", undefined, { bearer })).body;
  expect(whole.map(({ forks }) => forks.length).filter(Boolean)).toEqual([11, 11]);
  const paged = fc.asyncProperty(fc.integer({ min: 1, max: 25 }), async (limit) => {
    const pages = [await client.listPage({ limit })];
    while (pages.at(-1).next) pages.push(await client.listPage({ limit, after: pages.at(-1).next }));
    expect(pages).toHaveLength(Math.ceil(23 / limit));
    expect(pages.flatMap(({ workspaces }) => workspaces)).toEqual(whole);
  });
  await fc.assert(paged, { seed: 6, numRuns: 12 });
});

test("the audit log says who did what and who was refused, and no file of the home holds a token or a value", async () => {
  const user = await addUser(server, "audited");
  const key = await keyOf(user, { role: "collaborator" });
  const app = await key.client.create({ name: "app" });
  const { exec_id } = await app.run(["true"]);
  await user.client.secrets.add({ name: "TOKEN", value: "a-value-to-keep-out", hosts: ["example.com"] });
  await codeOf(key.client.users.list());
  await codeOf(user.client.keys.revoke(key.key));
  await app.status();
  const viewer = await keyOf(user, { role: "viewer" });
  expect(await openSocket(server, "/ws/terminal?workspace=app", { bearer: viewer.key })).toBe(403);

  const { entries } = await json(["audit", "--user", "audited"]);
  const byKey = { credential_id: key.key_id, user_name: "audited", address: "127.0.0.1" };
  expect(entries).toMatchObject([
    { action: "keys.create", via: "credential", detail: { key_id: key.key_id, role: "collaborator" } },
    { action: "workspaces.create", workspace: { id: app.id, name: "app" }, ...byKey },
    { action: "workspaces.exec", detail: { exec_id }, refused: null, ...byKey },
    { action: "secrets.create", detail: { name: "TOKEN" } },
    { action: "users.read", refused: "not_authorized", ...byKey },
    { action: "keys.revoke", refused: "key_not_found" },
    { action: "keys.create" },
    { action: "workspaces.terminal", refused: "not_authorized", credential_id: viewer.key_id },
  ]);
  expect((await user.client.audit()).entries.toReversed()).toEqual(entries);
  expect((await user.client.audit({ action: "workspaces", limit: 2 })).next).toBe(entries[2].id);
  expect(await codeOf(user.client.audit({ user: "owner" }))).toBe("not_authorized");
  expect((await server.cli(["audit", "--action", "users"])).stdout).toMatch(/owner .* users.create .*name=audited/);

  const stored = await storedBy(server);
  expect(stored).toContain(key.key_id);
  for (const secret of [user.credential, key.key, "a-value-to-keep-out"]) expect(stored).not.toContain(secret);
});
