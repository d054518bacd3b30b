import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { toolbox } from "../src/mcp/toolbox.js";
import { addUser, clientWith } from "./support/accounts.js";
import { listenerRoutes, mainRoutes, sockets, tools } from "./support/authority-table.js";
import { oauthSteps } from "./support/connector.js";
import { eventsPath, listenerOf, openSocket, pair, toolCall, toolList } from "./support/gateway.js";
import { connectStdio } from "./support/mcp.js";
import { committed, project } from "./support/projects.js";
import { call } from "./support/rest.js";
import { everyRoute } from "./support/routes.js";
import { eventually, sh, startServer } from "./support/server.js";

const ranks = ["anyone", "viewer", "collaborator", "owner", "person", "administrator", "session"];
/** A name that no answer to an outsider may hold. */
const name = "confidential";
/** With a timeout, it drops an idle connection before the server would. */
const agent = new Agent({ keepAlive: true, timeout: 60_000 });

let server;
let member;
let app;
let session;
/** The member's things, by their name in a path. */
let theirs;
/** Each has a token, a rank if that is good, and what confines it. */
let callers;

beforeAll(async () => {
  server = await startServer();
  member = await addUser(server, "member");
  const { client } = member;
  app = await client.create({ name });
  const other = await client.create({ name: "other" });
  await sh(app, `echo ${name} >file`);
  await client.secrets.add({ name: "PAID_API", value: "a-long-value", hosts: [`${name}.example.com`] });
  session = await client.openSession({ label: name });
  const device = await pair({ url: server.url, client }, { "user-agent": name });

  const key = async (role, more = {}, owner = member) => owner.client.keys.create({ role, label: name, ...more });
  const derived = async (bearer) => ({
    identity: (await call(server, "POST", "/identity/session", {}, { bearer })).body.identity_token,
    biscuit: await clientWith(server, bearer).workspace(app.id).token(),
    session: (await clientWith(server, bearer).openSession()).token,
  });
  const [expired, revoked] = [await key("owner", { expires_in_ms: 1000 }), await key("owner")];
  const [ofExpired, ofRevoked] = [await derived(expired.key), await derived(revoked.key)];
  await client.keys.revoke(revoked.key_id);
  const [rotated, disabled] = [await addUser(server, "rotated", { administrator: true }), await addUser(server, "off")];
  const [ofRotated, ofDisabled] = [await key("owner", {}, rotated), await key("owner", {}, disabled)];
  await server.client.users.rotate("rotated");
  await server.client.users.change("off", { disabled: true });
  const viewer = await key("viewer");
  const browser = async () => {
    const steps = await oauthSteps(server, member.credential);
    const headers = { cookie: steps.cookie, "x-coppice-session-key": steps.session_key, origin: server.url };
    const { token } = await (await steps.post("/signin/token", {}, headers)).json();
    return { ...steps, token, signOut: () => steps.post("/signout", {}, headers) };
  };
  const [signedIn, signedOut, visiting] = [await browser(), await browser(), await browser()];
  await signedOut.signOut();
  const formerConnector = await signedIn.connect();
  await client.connectors.revoke((await client.connectors.list())[0].connector_id);
  const connector = await signedIn.connect();
  const each = (title, tokens) => Object.entries(tokens).map(([kind, token]) => [`${title} ${kind}`, { token }]);

  callers = Object.entries({
    "no credential": {},
    "a made-up credential": { token: `${member.credential.slice(0, -4)}AAAA` },
    "an expired key": { token: expired.key },
    ...Object.fromEntries(each("an expired key's", ofExpired)),
    "a revoked key": { token: revoked.key },
    ...Object.fromEntries(each("a revoked key's", ofRevoked)),
    "a rotated credential": { token: rotated.credential },
    "a rotated credential's key": { token: ofRotated.key },
    "a disabled account": { token: disabled.credential },
    "a disabled account's key": { token: ofDisabled.key },
    "a signed-out page": { token: signedOut.token },
    "a browser's cookie alone": { cookie: visiting.cookie },
    "a cookie as a bearer": { token: signedIn.cookie.split("=")[1] },
    "a revoked connector": { token: formerConnector.access_token },
    "a refresh token": { token: connector.refresh_token },
    "a connector": { token: connector.access_token, rank: "collaborator", audience: true },
    "a page": { token: signedIn.token, rank: "person" },
    "another account": { token: (await addUser(server, "stranger")).credential, rank: "person", outsider: true },
    "an administrator": { token: server.token, rank: "administrator", outsider: true },
    "an administrator's key": { token: (await key("owner", { label: "" }, server)).key, rank: "owner", outsider: true },
    "a viewer": { token: viewer.key, rank: "viewer" },
    "a viewer's biscuit": { token: (await derived(viewer.key)).biscuit, rank: "viewer", to: "one" },
    "a collaborator": { token: (await key("collaborator")).key, rank: "collaborator" },
    "an owner": { token: (await key("owner")).key, rank: "owner" },
    "a key to the workspace": { token: (await key("owner", { workspaces: [name] })).key, rank: "owner", to: "some" },
    "a key to another": {
      token: (await key("owner", { workspaces: ["other"] })).key,
      ...{ rank: "owner", to: "some", outsider: true },
    },
    "its biscuit": { token: await app.token(), rank: "owner", to: "one" },
    "another's biscuit": { token: await other.token(), rank: "owner", to: "one", outsider: true },
    "a paired device": { token: device, rank: "person" },
    "the account": { token: member.credential, rank: "person" },
  }).map(([title, caller]) => ({ title, ...caller }));

  const batch = await call(server, "POST", "/batches", batchBody(), { bearer: member.credential });
  await call(server, "GET", `/batches/${batch.body.batch_id}?wait_ms=20000`, undefined, { bearer: member.credential });
  theirs = {
    job: (await app.jobs())[0].exec_id,
    batch: batch.body.batch_id,
    key: viewer.key_id,
    device: (await client.devices())[0].device_id,
    connector: (await client.connectors.list())[0].connector_id,
    session: session.session_id,
    secret: "PAID_API",
    user: "member",
  };
  expect(Object.values(theirs)).not.toContain(undefined);
  await sleep(Math.max(0, expired.expires_at_ms + 10 - Date.now()));
});
afterAll(() => server.close());

const bearing = (token) => token && { authorization: `Bearer ${token}` };
const batchBody = () => ({ commands: [{ workspaces: app.id, argv: ["true"] }] });

function belongs({ rank = "anyone", to, outsider }, entry, { least, marks }) {
  if (ranks.indexOf(rank) < ranks.indexOf(least)) return false;
  // Whoever holds a session's token may follow it, through any bearer of its account.
  if (marks.includes("session")) return !outsider || to !== undefined;
  if (outsider && (marks.includes("theirs") || entry.includes("/workspaces/:id"))) return false;
  if (marks.includes("wide")) return !to;
  return !(marks.includes("account") && to === "one");
}

/** All that the member has, and that a refused caller might have changed. */
async function holdings() {
  const { client } = member;
  const ids = (list, field) => list.map((item) => item[field]);
  return {
    workspaces: (await client.list()).map(({ id, state }) => [id, state]),
    events: await app.events(),
    ports: await app.ports(),
    network: await app.network.status(),
    secrets: await client.secrets.list(),
    keys: ids(await client.keys.list(), "key_id"),
    devices: ids(await client.devices(), "device_id"),
    sessions: ids(await client.sessions(), "session_id"),
    users: await server.client.users.list(),
  };
}

/** Tries every entry with every caller. Those who do not belong go first, and must change nothing. */
async function tryAll(entries, attempt, { alone = [], isAudience = () => false } = {}) {
  // Those whom an earlier test let in started jobs, whose ends are events too.
  await eventually(async () => expect((await app.jobs()).filter(({ outcome }) => !outcome)).toEqual([]));
  const before = await holdings();
  const wrong = [];
  for (const expected of [false, true]) {
    for (const [entry, rule] of entries) {
      if (expected && alone.includes(entry)) continue;
      const here = callers.map((caller) =>
        caller.audience && !isAudience(entry) ? { ...caller, rank: undefined } : caller,
      );
      const tryAs = async (caller) => {
        const { admitted, said = "" } = await attempt(entry, caller, expected, rule);
        const verdict = `${caller.title} at ${entry}: ${said.slice(0, 160)}`;
        if (admitted !== expected) wrong.push(`${admitted ? "let in" : "kept out"}: ${verdict}`);
        const reads = caller.rank === "administrator" && /\/(audit|users\/:user\/credits\/usage)$/.test(entry);
        const stranger = !caller.rank || (caller.outsider && !reads);
        if (stranger && said.toLowerCase().includes(name)) wrong.push(`told: ${verdict}`);
      };
      const group = here.filter((caller) => belongs(caller, entry, rule) === expected);
      if (expected) for (const caller of group) await tryAs(caller);
      else await Promise.all(group.map(tryAs));
    }
    if (!expected) expect(await holdings()).toEqual(before);
  }
  expect(wrong).toEqual([]);
}

/** Thousands of these are made, and `fetch` takes several times as long over each. */
function exchange(url, { method, headers, body }) {
  return new Promise((resolve, reject) => {
    const length = { "content-length": Buffer.byteLength(body ?? "") };
    const asked = request(url, { method, headers: { ...headers, ...length }, agent }, (response) => {
      const answer = { status: response.statusCode, headers: response.headers, content: "" };
      if (method === "GET" && /event-stream|tar|gzip|octet/.test(response.headers["content-type"])) {
        response.destroy();
        return resolve(answer);
      }
      response.setEncoding("utf8").on("data", (part) => {
        answer.content += part;
      });
      response.on("error", reject).on("end", () => resolve(answer));
    });
    asked.on("error", reject).end(body);
  });
}

/**
 * Those who do not belong aim at the member's own things. Those who do are sent to something that is not there, or
 * with nothing to do, so that each finds the same as the last.
 */
function overHttp(base) {
  return async (entry, { token, cookie = "", rank }, expected, { least }) => {
    const [verb, pattern] = entry.split(" ");
    const method = verb !== "ALL" ? verb : pattern === "/mcp" ? "POST" : "PUT";
    const spared = expected && method === "POST";
    const path = pattern
      .replace("/workspaces/:id", `/workspaces/${app.id}`)
      .replace("/session/:id", `/session/${session.session_id}`)
      .replace(/:(\w+)/g, (_, part) => (part === "port" ? "1" : (!spared && theirs[part]) || "nothing"));
    const unfit = { count: 0, label: 0, name: 0, pause: 0, discard: 0, since: 0, hosts: 0, cwd: 0, cols: 0 };
    const bodies = { "/v1/batches": batchBody(), "/mcp": toolList, "/api/mcp/call": toolList };
    const body = bodies[pattern] ?? (spared ? unfit : { value: "a-new-long-value" });
    const { status, headers, content } = await exchange(base + path, {
      method,
      headers: { "content-type": "application/json", accept: "*/*", cookie, ...bearing(token) },
      body: method === "GET" ? undefined : JSON.stringify(body),
    });
    const said = `${status} ${content}`;
    expect(status, `${entry}: ${said}`).toBeLessThan(500);
    expect(String(headers["set-cookie"]), entry).not.toMatch(/session[^=]*=[^;]/);
    if (least === "anyone") return { admitted: true, said };
    if (!rank) return { admitted: status !== 401, said };
    const unseen = status === 404 && (!expected || said.includes("workspace_not_found"));
    return { admitted: status !== 401 && status !== 403 && !unseen, said };
  };
}

describe("the table of who belongs where", () => {
  const { main, listener, sockets: paths } = everyRoute();
  const named = (routes) => {
    // Middleware guards routes that have entries of their own.
    const ends = routes.filter(({ method, path }) => method !== "ALL" || !routes.some(isBehind(path)));
    return [...new Set(ends.map(({ method, path }) => `${method} ${path}`))].sort();
  };
  const isBehind = (pattern) => (route) =>
    route.method !== "ALL" &&
    pattern !== "/api/mcp/call" &&
    (pattern.endsWith("*") ? route.path.startsWith(pattern.slice(0, -1)) : route.path === pattern);

  test("has every route, socket and tool", () => {
    expect([...mainRoutes.keys()].sort()).toEqual(named(main));
    expect([...listenerRoutes.keys()].sort()).toEqual(named(listener));
    expect([...sockets.keys()].sort()).toEqual(paths.sort());
    expect([...tools.keys()].sort()).toEqual(toolbox.map(({ tool }) => tool.name).sort());
  });
});

describe("nobody gets in where they do not belong", () => {
  test("at the server's routes", () => {
    // With no input to spoil, these would take away what the other entries need.
    const alone = ["POST /v1/server/stop", "POST /v1/server/estop", "POST /v1/workspaces/:id/delete"];
    return tryAll(mainRoutes, overHttp(server.url), { alone, isAudience: (entry) => entry === "ALL /mcp" });
  });

  test("at the MCP listener's", () => tryAll(listenerRoutes, overHttp(listenerOf(server))));

  test("at the sockets", () =>
    tryAll(sockets, async (entry, { token, cookie = "" }, _expected, { marks }) => {
      const path = marks.includes("session") ? eventsPath(session) : `${entry}?workspace=${app.id}&port=80&standby`;
      const socket = await openSocket(server, path, { bearer: token ?? null, headers: { cookie } });
      if (typeof socket === "number") return { admitted: ![401, 403, 404].includes(socket), said: String(socket) };
      socket.terminate();
      return { admitted: true };
    }));

  test("at a workspace's feed of calls", () =>
    tryAll([["/ws/mcp/events", { least: "owner", marks: ["wide", "theirs"] }]], async (entry, { token }) => {
      const socket = await openSocket(server, `${entry}?workspace=${app.id}`, { bearer: token ?? null });
      return { admitted: typeof socket !== "number", said: String(socket) };
    }));

  const argumentsOf = (tool, expected) => {
    const { required = [], properties } = toolbox.find(({ listing }) => listing.name === tool).listing.inputSchema;
    const given = {
      environment: app.id,
      environments: app.id,
      from: app.id,
      argv: ["true"],
      port: 1,
      path: "file",
      glob: "file",
    };
    const all = { ...given, content: name, old_text: "a", new_text: "b", name: "x", snapshot: "none", job: theirs.job };
    const spoilt = {
      create_environment: { name: "?" },
      checkpoint_environment: { count: 0 },
      set_service: { name: "?" },
    };
    const wanted = [...required, ...["environments", "argv", "glob", "job"].filter((key) => key in properties)];
    return { ...Object.fromEntries(wanted.map((key) => [key, all[key]])), ...(expected && spoilt[tool]) };
  };
  const refused = /not_authorized|not_owner|out_of_scope|workspace_not_found/;
  const local = toolbox.filter(({ tool }) => tool.local).map(({ tool }) => tool.name);

  test("at the tools that work on the client's own files", async () => {
    const path = project(server, committed).dir;
    for (const title of ["another account", "a viewer"]) {
      const env = { COPPICE_API_KEY: callers.find((caller) => caller.title === title).token };
      const mcp = await connectStdio(server, { env });
      try {
        for (const tool of local.filter((tool) => title !== "a viewer" || tools.get(tool).least !== "viewer")) {
          expect(
            (await mcp.call(tool, { environment: app.id, path, ...(tool === "pull_code" && { apply: true }) })).text,
            `${title} at ${tool}`,
          ).toMatch(refused);
        }
      } finally {
        await mcp.close();
      }
    }
  });

  test("at the other tools, which are listed only for those who can use them", () =>
    tryAll(
      [...tools].filter(([tool]) => !local.includes(tool)),
      async (tool, caller, expected, rule) => {
        const headers = { "content-type": "application/json", accept: "*/*", ...bearing(caller.token) };
        const send = (message) =>
          exchange(`${server.url}/mcp`, { method: "POST", headers, body: JSON.stringify(message) });
        const { status, content: said } = await send(toolCall(tool, { ...argumentsOf(tool, expected) }));
        if (!caller.rank) return { admitted: status !== 401, said };
        caller.listed ??= JSON.parse((await send(toolList)).content).result.tools.map(({ name }) => name);
        expect(caller.listed.includes(tool), `${caller.title} lists ${tool}`).toBe(
          belongs({ ...caller, outsider: false }, tool, rule),
        );
        return { admitted: !refused.test(said), said };
      },
      { alone: ["delete_environment"], isAudience: () => true },
    ));
});
