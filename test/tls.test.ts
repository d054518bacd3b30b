import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { readCertificate } from "../src/server/doors/certificate.js";
import { askOverTls, freePort, makeCertificate } from "./support/certificates.js";
import { eventually, freshHome } from "./support/server.js";

const names = ["coppice.test", "*.links.test"];
let server;
let url;
let site;
let firstCommand;
const bearer = () => ({ authorization: `Bearer ${server.token}` });
const log = () => readFileSync(join(server.home, "server.log"), "utf8");

beforeAll(async () => {
  server = await freshHome({ env: { COPPICE_CONFIG: "team.toml" } });
  const port = await freePort();
  url = `https://coppice.test:${port}`;
  site = makeCertificate(server.dir, names);
  const settings = `port = ${port}
    local_port = 0
    public_url = "${url}"
    preview_domain = "links.test"
    request_arrival_secs = 2
    tls = { cert_file = "site.pem", key_file = "site.key", check_secs = 1 }`;
  writeFileSync(join(server.dir, "team.toml"), settings);
  server.seed();
  firstCommand = await server.cli(["create", "app"]);
});
afterAll(() => server?.close());

test("a command starts a server that speaks TLS, and reaches it with no name or certificate", async () => {
  expect(firstCommand).toMatchObject({ code: 0, stdout: "app\n" });
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const { status, text } = await askOverTls(`${url}/v1/server`, site.pem, { headers: bearer() });
  expect([status, JSON.parse(text).url]).toEqual([200, url]);
});

test("a terminal opens over TLS", async () => {
  const { host, hostname: servername, port } = new URL(url);
  const options = { ca: site.pem, servername, headers: { host, ...bearer() } };
  const socket = new WebSocket(`wss://127.0.0.1:${port}/ws/terminal?workspace=app`, options);
  let screen = "";
  await once(
    socket.on("message", (data) => (screen += data)),
    "open",
  );
  socket.send("echo $((6 * 7))x\n");
  await eventually(() => expect(screen).toContain("42x"));
  socket.terminate();
});

test("a connection that never shakes hands is closed", async () => {
  const silent = connect(Number(new URL(url).port), "127.0.0.1").resume();
  await eventually(() => expect(silent.closed).toBe(true));
});

test("a renewal is taken up with no restart, and half of one changes nothing", async () => {
  const renewed = makeCertificate(server.dir, names, "renewed");
  copyFileSync(renewed.cert, site.cert);
  await eventually(() => expect(log()).toMatch(/is not the key of.*kept the present certificate/));
  expect((await askOverTls(`${url}/healthz`, site.pem)).status).toBe(200);
  copyFileSync(renewed.key, site.key);
  await eventually(async () => expect((await askOverTls(`${url}/healthz`, renewed.pem)).status).toBe(200));
  const { text } = await askOverTls(`${url}/metrics`, renewed.pem, { headers: bearer() });
  const expiry = Number(/^coppice_tls_certificate_expiry_seconds (\d+)/m.exec(text)[1]);
  expect(Math.round((expiry - Date.now() / 1000) / 86_400)).toBe(30);
});

test("serve --check judges a file beside the running server", async () => {
  const good = await server.cli(["serve", "--check"]);
  expect(good).toMatchObject({ code: 0, stdout: expect.stringMatching(/valid, with .*team\.toml.*good until/s) });
  writeFileSync(join(server.dir, "bad.toml"), "prot = 1");
  const bad = await server.cli(["serve", "--check", "--config", "bad.toml"]);
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringMatching(/bad\.toml:1: prot .* nearest is port/) });
});

test("doctor reads the file, and its trial leaves the running server's addresses alone", async () => {
  const discovery = join(server.dir, "announced.json");
  writeFileSync(discovery, "the real one");
  const env = { COPPICE_LOCAL_PORT: new URL(server.url).port, COPPICE_DISCOVERY_FILE: discovery };
  const { ok, checks } = JSON.parse((await server.cli(["doctor", "--json"], { env })).stdout);
  expect(checks).toContainEqual({ name: "settings", status: "ok", detail: join(server.dir, "team.toml") });
  expect([ok, readFileSync(discovery, "utf8")]).toEqual([true, "the real one"]);
});

test("a certificate that browsers would refuse is refused, with the reason", () => {
  const dir = join(server.dir, "others");
  mkdirSync(dir);
  const [good, narrow] = [makeCertificate(dir, names, "good"), makeCertificate(dir, ["coppice.test"], "narrow")];
  const reach = { publicUrl: url, previewDomain: "links.test" };
  const reading =
    (certFile, keyFile, days = 0) =>
    () =>
      readCertificate({ listening: { certFile, keyFile }, reach }, Date.now() + days * 86_400_000);
  expect(reading(good.cert, good.key)().cert).toBe(good.pem);
  expect(reading(join(dir, "absent"), good.key)).toThrow(/absent \(it does not exist\). Set tls_cert_file/);
  expect(reading(good.key, good.key)).toThrow(/holds no certificate/);
  expect(reading(good.cert, good.cert)).toThrow(/holds no private key/);
  expect(reading(good.cert, narrow.key)).toThrow(/narrow\.key is not the key of/);
  expect(reading(good.cert, good.key, 31)).toThrow(/expired on/);
  expect(reading(good.cert, good.key, -1)).toThrow(/not valid before/);
  expect(reading(narrow.cert, narrow.key)).toThrow(/not for \*\.links\.test/);
});
