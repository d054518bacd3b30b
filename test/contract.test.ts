// Pins what clients that were not written for Coppice depend on. Nothing here comes from src/contract.
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { Coppice } from "../src/sdk/index.js";
import { call, eventsOf, send, visit } from "./support/rest.js";
import { startServer } from "./support/server.js";

const [text, number] = [expect.any(String), expect.any(Number)];
let server;
let identity;
/** These clients put their tokens in the body. */
const post = (path, body) => call(server, "POST", path, body, { bearer: null });
const get = (path, bearer = null) => call(server, "GET", path, undefined, { bearer });
const exec = async (id, body) => eventsOf(await send(server, "POST", `/workspaces/${id}/exec`, body, { bearer: null }));
const create = async () => {
  const { workspace, biscuit } = (await post("/workspaces", identity)).body;
  return { id: workspace.id, name: workspace.name, path: `/workspaces/${workspace.id}`, biscuit };
};

beforeAll(async () => {
  server = await startServer();
  const { user_id, identity_token } = (await call(server, "POST", "/identity/session", {})).body;
  identity = { user_id, identity_token };
});
afterAll(() => server.close());

test.each(["identity", "operator"])("POST /v1/%s/session", async (kind) => {
  const { status, body } = await call(server, "POST", `/${kind}/session`, {});
  expect([status, body]).toEqual([
    200,
    { user_id: text, principal_id: text, identity_token: text, expires_at_ms: number },
  ]);
  expect(body.expires_at_ms).toBeGreaterThan(Date.now());
  expect((await call(server, "POST", `/${kind}/session`, {}, { bearer: body.identity_token })).status).toBe(403);
});

test("POST /v1/credits/balance", async () => {
  expect((await post("/credits/balance", identity)).body).toMatchObject({
    balance_millicredits: Number.MAX_SAFE_INTEGER,
    balance_credits: number,
    unit: text,
    updated_at_ms: number,
    unlimited: true,
  });
});

test("a workspace's whole life", async () => {
  const created = await post("/workspaces", { ...identity, name: "life" });
  expect(created).toEqual({ status: 201, body: { workspace: { id: text, name: "life" }, biscuit: text } });
  const { workspace } = created.body;
  const path = `/workspaces/${workspace.id}`;
  const { biscuit } = (await post("/workspaces/life/token", identity)).body;
  const status = async () => (await get(path, biscuit)).body;
  const lineage = async () => (await get(`${path}/lineage?biscuit=${biscuit}`)).body;
  expect(await status()).toMatchObject({ workspace, state: "never_started", lease: null });
  expect(await lineage()).toMatchObject({ head_snapshot: null, forks: [], ancestors: [] });

  const events = await exec(workspace.id, {
    biscuit,
    argv: ["sh", "-c", "echo $A $PWD"],
    env: { A: "a" },
    cwd: "/tmp",
  });
  const { exec_id } = events[0];
  expect(events).toEqual([
    { ev: "exec.out", exec_id: text, fd: 1, seq: 0, data_b64: btoa("a /tmp\n") },
    { ev: "exec.end", exec_id, exit_code: 0, signal: null, duration_ms: number, truncated: false, timed_out: false },
  ]);
  expect(await status()).toMatchObject({ state: "running", lease: { node: text, fencing_token: 1 } });

  const fork = (await post(`${path}/fork`, { biscuit, name: "shoot" })).body.workspace;
  expect(fork).toEqual({ id: text, name: "shoot" });
  expect(await lineage()).toMatchObject({ head_snapshot: { id: text, log_seq: number }, forks: [fork] });

  expect(await post(`${path}/archive`, { biscuit })).toMatchObject({ status: 409, body: { error: "lease_held" } });
  const release = (fencing_token) => post(`${path}/release`, { biscuit, fencing_token, discard: false });
  expect(await release(7)).toMatchObject({ status: 409, body: { error: "stale_fencing_token", remedy: text } });
  expect((await release(1)).status).toBe(200);
  expect(await status()).toMatchObject({ state: "paused", lease: null });
  expect((await exec("life", { biscuit, argv: ["true"] }))[0]).toEqual({
    ev: "exec.waiting",
    exec_id: text,
    reason: "resuming",
  });

  await release(2);
  expect((await post(`${path}/archive`, { biscuit })).status).toBe(200);
  expect((await status()).state).toBe("archived");
  const { workspaces } = (await get(`/workspaces?user_id=${identity.user_id}`, identity.identity_token)).body;
  expect(workspaces).toMatchObject([
    { ...workspace, forks: [fork], archived_at_ms: number },
    { ...fork, forks: [], archived_at_ms: null },
  ]);
});

test("port shares", async () => {
  const { id, path, biscuit } = await create();
  const open = async (port) => (await post(`${path}/port-shares`, { biscuit, port })).body.port_share;
  const [first, second] = [await open(8080), await open(80)];
  expect(first).toEqual({
    token: text,
    workspace_id: id,
    port: 8080,
    created_at_ms: number,
    url: text,
    access: "signed_in",
    expires_at_ms: null,
  });
  expect(await open(8080)).toEqual(first);
  expect((await get(`${path}/port-shares`, biscuit)).body).toEqual({ port_shares: [first, second] });
  const revoke = () => post(`${path}/port-shares/revoke`, { biscuit, port: 8080 });
  expect([(await revoke()).status, (await revoke()).body.error]).toEqual([200, "port_share_not_found"]);
  expect((await get(`${path}/port-shares`, biscuit)).body).toEqual({ port_shares: [second] });
});

test("a token does no more than it is for, and none reaches the log", async () => {
  const [mine, other] = [await create(), await create()];
  const errors = await Promise.all([
    get(other.path, mine.biscuit),
    get("/workspaces", mine.biscuit),
    post(`${other.path}/token`, { biscuit: mine.biscuit }),
    post("/workspaces", { ...identity, user_id: "usr_other" }),
    get(mine.path),
    get(`${mine.path}/lineage?biscuit=${mine.biscuit}x`, server.token),
  ]);
  expect(errors.map(({ status, body }) => `${status} ${body.error}`)).toEqual([
    ...Array(4).fill("403 not_authorized"),
    ...Array(2).fill("401 no_authority"),
  ]);
  expect(server.log).not.toMatch(/cp[a-z]_/);
});

test("a command gets 600 s, the server answers within 150 s more, and clients wait 15 s longer than both", async () => {
  const { id } = await create();
  const response = await send(server, "POST", `/workspaces/${id}/exec`, { argv: ["true"] });
  await response.text();
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "application/x-ndjson",
    "x-coppice-timeout-ms": "600000",
    "x-coppice-grace-ms": "150000",
  });

  const patienceWith = async (headers) => {
    const silent = () => new Response(new ReadableStream(), { headers });
    const client = new Coppice({ endpoint: "http://localhost", token: "t", fetch: silent });
    const began = Date.now();
    const failed = client
      .workspace("app")
      .run(["true"])
      .catch((error) => [error.name, Date.now() - began]);
    await vi.runAllTimersAsync();
    return failed;
  };
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  expect(await patienceWith(response.headers)).toEqual(["OutcomeUnknown", 765_000]);
  expect(await patienceWith({ "x-coppice-timeout-ms": "1000", "x-coppice-grace-ms": "2000" })).toEqual([
    "OutcomeUnknown",
    18_000,
  ]);
});

test("past the timeout and the grace, the server answers UNKNOWN even if its supervisor hangs", async () => {
  const quick = await startServer({ env: { COPPICE_EXEC_TIMEOUT_MS: "1500", COPPICE_EXEC_GRACE_MS: "3000" } });
  onTestFinished(() => quick.close());
  const app = await quick.client.create();
  // The boot would count against the grace.
  await app.run(["true"], { timeoutMs: 60_000 });
  expect(await app.run(["sleep", "60"])).toMatchObject({ timed_out: true });
  const [supervisor] = quick.processes("supervisor.js");
  const hung = app.run(["sh", "-c", "echo go; sleep 60"], { onOutput: () => process.kill(supervisor, "SIGSTOP") });
  await expect(hung.finally(() => process.kill(supervisor, "SIGCONT"))).rejects.toThrow("UNKNOWN");
});

test("the OpenAPI document has every route, with its schemas", async () => {
  const { openapi, paths, components } = (await get("/openapi.json")).body;
  const each = ["token", "fork", "release", "archive", "port-shares", "port-shares/revoke", "exec"];
  const posts = [
    "identity/session",
    "operator/session",
    "credits/balance",
    "workspaces",
    ...each.map((end) => `workspaces/{id}/${end}`),
  ];
  for (const path of posts) expect(paths[`/v1/${path}`].post.requestBody, path).toBeDefined();
  for (const end of ["", "/{id}", "/{id}/lineage", "/{id}/port-shares"])
    expect(paths[`/v1/workspaces${end}`].get, end).toBeDefined();
  expect(paths["/v1/workspaces/{id}/exec"].post.requestBody.content["application/json"].schema.required).toEqual([
    "argv",
  ]);
  for (const [, name] of JSON.stringify({ paths, components }).matchAll(/"#\/components\/schemas\/(\w+)"/g)) {
    expect(components.schemas).toHaveProperty(name);
  }
  expect(openapi).toBe("3.1.0");
});

test("a foreign Host or Origin is refused, whatever the credential", async () => {
  const { url: link } = await server.client.workspace((await create()).id).expose(80);
  const answer = async (headers) => {
    const { status, body } = await visit(`${server.url}/v1/workspaces`, {
      headers: { authorization: `Bearer ${server.token}`, ...headers },
    });
    return JSON.parse(body).error ?? status;
  };
  const hosts = ["rebound.example", "127.0.0.1.example", "localhost"].map((host) => ({ host }));
  const origins = ["https://example.com", "null", "http://127.0.0.1:1", new URL(link).origin, server.url].map(
    (origin) => ({ origin }),
  );
  expect(await Promise.all(hosts.map(answer))).toEqual(["host_not_allowed", "host_not_allowed", 200]);
  expect(await Promise.all(origins.map(answer))).toEqual([...Array(4).fill("origin_not_allowed"), 200]);
});
