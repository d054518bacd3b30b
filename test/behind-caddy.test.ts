import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { startBehindCaddy } from "./support/caddy.js";
import { everyRoute } from "./support/routes.js";
import { eventually } from "./support/server.js";

const metricsToken = "a-token-for-prometheus";
let server;
let caddy;
let workspace;
let link;
const bearer = (token = server.token) => ({ authorization: `Bearer ${token}` });
const post = async (path, body) =>
  (await fetch(server.url + path, { method: "POST", headers: bearer(), body: JSON.stringify(body) })).json();
const lines = () =>
  server.log
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const readiness = async () => {
  const { status, text } = await caddy.ask("/readyz");
  return [status, JSON.parse(text).status];
};

beforeAll(async () => {
  const env = { COPPICE_METRICS_TOKEN: metricsToken, COPPICE_REQUEST_ARRIVAL_SECS: "2", COPPICE_DRAIN_SECS: "600" };
  ({ server, caddy } = await startBehindCaddy({ env }));
  workspace = await server.client.create({ name: "private-name" });
  link = (await post(`/v1/workspaces/${workspace.id}/port-shares`, { port: 3000 })).port_share;
});
afterAll(() => server?.close());

test("a link made over loopback is the public one, and its visitor is sent to the public sign-in page", async () => {
  expect(link.url).toBe(`https://${link.token}.links.test:${caddy.port}/`);
  const { status, headers } = await caddy.ask(link.url, { headers: { accept: "text/html" } });
  expect([status, new URL(headers.location).origin]).toEqual([303, caddy.url]);
});

test("the proxy is believed about the client's address, and the client is not", async () => {
  const headers = { "x-forwarded-for": "198.51.100.7" };
  await caddy.ask("/v1/openapi.json", { headers });
  await fetch(`${server.url}/v1/openapi.json`, { headers }).then((answer) => answer.text());
  const clients = () => lines().flatMap(({ route, client }) => (route === "/v1/openapi.json" ? client : []));
  await eventually(() => expect(clients()).toEqual(["127.0.0.1", "198.51.100.7"]));
});

test("the log has a line for each request, and no token from a URL, a host name or a subprotocol", async () => {
  const { token } = server;
  const before = lines().length;
  await caddy.ask(`/v1/workspaces/${token}?identity_token=${token}`, { headers: bearer() });
  await caddy.ask(`/${token}/sesame?code=sesame`, { headers: { cookie: "a=sesame", referer: link.url } });
  await caddy.ask(`${link.url}sesame?ticket=sesame`);
  await once(new WebSocket(`${server.url}/ws/terminal?token=sesame`, [`bearer.${token}`]), "error");
  await eventually(() =>
    expect(lines().slice(before)).toMatchObject([
      { level: "info", msg: "request", method: "GET", route: "/v1/workspaces/:id", ms: expect.any(Number) },
      { route: "other", status: 404, refused: "route_not_found" },
      { route: "link", status: 401 },
      { route: "/ws/terminal", status: 400, refused: "invalid_request" },
    ]),
  );
  for (const secret of [token, link.token, "sesame"]) expect(server.log + caddy.log).not.toContain(secret);
});

test("metrics are for their token or an administrator, count from the start, and name nothing", async () => {
  const { key } = await server.client.keys.create({ role: "owner" });
  const scrape = (token) => caddy.ask("/metrics", { headers: token ? bearer(token) : {} });
  await server.client.create();
  await workspace.start(["sleep", "600"]);
  await caddy.ask("/v1/workspaces/absent", { headers: bearer() });
  const answers = await Promise.all([undefined, "wrong", key, server.token].map(scrape));
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 403, 200]);

  const { text } = await scrape(metricsToken);
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      'coppice_http_requests_total{route="/v1/workspaces/:id",method="GET",status="404"} 2',
      'coppice_http_request_duration_seconds_bucket{route="/v1/openapi.json",le="+Inf"} 2',
      'coppice_refusals_total{code="workspace_not_found"} 2',
      'coppice_workspaces{state="running"} 1',
      'coppice_workspaces{state="never_started"} 1',
      "coppice_jobs_running 1",
      expect.stringMatching(/^process_resident_memory_bytes \d+/),
    ]),
  );
  expect(text).not.toMatch(/coppice_(nodes|layers_unsent)/);
  const { main, listener, sockets } = everyRoute();
  const patterns = [...[...main, ...listener].map(({ path }) => path), ...sockets, "link", "other"];
  expect([...text.matchAll(/route="(.*?)"/g)].filter(([, route]) => !patterns.includes(route))).toEqual([]);
  for (const name of [workspace.id, "private-name", link.token]) expect(text).not.toContain(name);
});

test("a stranger who is silent or slow is cut off, while an upload takes its time", async () => {
  const listener = JSON.parse(readFileSync(join(server.home, "mcp.json"), "utf8")).url;
  const stall = (url, sent) => {
    const socket = connect(Number(new URL(url).port), "127.0.0.1");
    socket.write(sent);
    return text(socket);
  };
  const halfBody = (path) => `POST ${path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{`;
  const path = `/v1/workspaces/${workspace.id}/files/content?path=slow`;
  const upload = request(server.url + path, { method: "POST", headers: bearer() });
  const uploaded = once(upload, "response");
  upload.write("slow ");
  const answers = await Promise.all([
    stall(server.url, ""),
    stall(listener, ""),
    stall(server.url, "GET /healthz HTTP/1.1\r\n"),
    stall(server.url, halfBody("/v1/workspaces")),
    stall(
      server.url,
      halfBody("/v1/workspaces").replace("content-length: 9", "transfer-encoding: chunked").replace("{", "9\r\n{"),
    ),
  ]);
  for (const answer of answers) expect(answer).toMatch(/^HTTP\/1.1 408/);
  await sleep(500);
  upload.end("but whole");
  expect((await uploaded)[0].resume().statusCode).toBe(200);
  expect((await workspace.run(["cat", "slow"])).stdout).toBe("slow but whole");
});

test("the server is not ready while its store takes no write, and is again afterwards", async () => {
  expect(await readiness()).toEqual([200, "ready"]);
  const rival = new Database(join(server.home, "coppice.db"));
  rival.exec("pragma busy_timeout = 5000; begin immediate");
  await eventually(async () => expect(await readiness()).toEqual([503, "store_unavailable"]));
  rival.exec("rollback");
  rival.close();
  await eventually(async () => expect(await readiness()).toEqual([200, "ready"]));
});

test("after a signal it says that it drains, and serves on until a second", async () => {
  process.kill(server.pid, "SIGTERM");
  await eventually(async () => expect(await readiness()).toEqual([503, "draining"]));
  expect((await caddy.ask("/healthz")).status).toBe(200);
  expect((await caddy.ask("/v1/server", { headers: bearer() })).status).toBe(200);
  await server.kill("SIGTERM");

  expect((await caddy.ask(`${link.url}?ticket=sesame`)).status).toBe(502);
  await eventually(() => expect(caddy.log).toContain("connection refused"));
  for (const secret of [link.token, "sesame"]) expect(caddy.log).not.toContain(secret);
});
