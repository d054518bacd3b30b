import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cautionsAbout } from "./listening.js";
import { keyOf } from "./reader.js";
import { loadSettings, settingNames } from "./settings.js";

const home = mkdtempSync(join(tmpdir(), "coppice-settings-"));
afterAll(() => rmSync(home, { recursive: true }));

function load(text, env = {}, flags = {}) {
  writeFileSync(join(home, "coppice.toml"), text);
  return loadSettings({ COPPICE_HOME: home, ...env }, flags);
}

test("a flag wins over a variable, and a variable over the file", async () => {
  const port = async (...more) => (await load("port = 1", ...more)).listening.port;
  expect(await port({ COPPICE_PORT: "" })).toBe(1);
  expect(await port({ COPPICE_PORT: "2" })).toBe(2);
  expect(await port({ COPPICE_PORT: "2" }, { port: 0 })).toBe(0);
});

test("a file from Windows is read, with tables as prefixes and paths from its own directory", async () => {
  const lines = ['\uFEFFruntime = "runc" # ours', 'egress_allow = ["db.test:5432", "git.test:22",]'];
  const tables = ["[external]", "answer_ms = 5_000", "[secrets]", 'key_file = "keys/ring"'];
  expect(await load([...lines, ...tables].join("\r\n"))).toMatchObject({
    secretsKeyFile: join(home, "keys/ring"),
    environment: {
      COPPICE_RUNTIME: "runc",
      COPPICE_EGRESS_ALLOW: "db.test:5432,git.test:22",
      COPPICE_EXTERNAL_ANSWER_MS: "5000",
    },
  });
});

test.each([
  ['\npubic_url = "x"', /coppice\.toml:2: pubic_url is not a setting\. The nearest is public_url/],
  ["COPPICE_IDLE_SECS = 1", /The nearest is idle_secs/],
  ['[tls]\ncert = "a"', /:2: tls\.cert is not a setting\. The nearest is tls_cert_file/],
  ["[tls]\nport = 1", /Move port above the first \[table\]/],
  ['port = "80"', /coppice\.toml:1: port is "80".*without quotes/],
  ["port = 70000", /:1: port is 70000.*0 to 65535/],
  ['allow_plain_http = "no"', /:1: allow_plain_http.*true or false/],
  ["allowed_hosts = [1]", /:1: allowed_hosts.*list of texts/],
  ['egress_allow = ["db"]', /:1: egress_allow has the entry "db"/],
  ['host = "0.0.0.0:80"', /:1: host.*no port/],
  ['public_url = "https://a.test/coppice"', /:1: public_url.*no path/],
  ['trusted_proxies = ["10.0.0.0/33"]', /:1: trusted_proxies/],
  ["port = 1\nhost = here", /coppice\.toml:2: not valid TOML/],
  ["idle_secs = 1\n[idle]\nsecs = 2", /:3: idle\.secs is the same setting as idle_secs/],
  [Buffer.from("\uFEFFport = 1", "utf16le"), /not saved as UTF-8/],
  ['host = "0.0.0.0"', /Refusing to serve plain HTTP on 0\.0\.0\.0.*tls_cert_file.*trusted_proxies.*allow_plain_http/],
  ['mcp_listen = "[::]:1"', /Refusing to serve the MCP listener/],
  ['public_url = "http://a.test"', /plain HTTP beyond loopback/],
  ['tls_cert_file = "a"', /needs both/],
  ['tls_cert_file = "a"\ntls_key_file = "b"', /set public_url/],
  ['preview_domain = "a.test"', /Set public_url/],
])("%j is refused with its place and its remedy", async (text, message) => {
  await expect(load(text)).rejects.toThrow(message);
});

test.each(["allow_plain_http = true", 'trusted_proxies = "10.0.0.1"'])("%s allows plain HTTP", async (line) => {
  const { listening } = await load(`host = "::"\nmcp_listen = "0.0.0.0:1"\n${line}`);
  expect([listening.host, listening.mcp.host]).toEqual(["::", "0.0.0.0"]);
});

test.each([
  ['metrics_token = "sesame"', {}],
  ['metrics_token = ["sesame"]', {}],
  ['metrics_token = "sesame', {}],
  ['metric_token = "sesame"', {}],
  ['public_url = "https://me:sesame@a.test"', {}],
  ["", { COPPICE_METRICS_TOKEN: "sesame" }],
])("the complaint about %j %j keeps the secret", async (text, env) => {
  await expect(load(text, env)).rejects.toThrow(/^(?!.*sesame)/s);
});

test("a file that is named must exist", async () => {
  await expect(load("", { COPPICE_CONFIG: join(home, "absent") })).rejects.toThrow(/Cannot read the config file/);
});

test("the example is valid, both behind a proxy and with its lines for TLS", async () => {
  const example = readFileSync("deploy/coppice.toml", "utf8");
  const proxied = await load(example);
  const direct = await load(example.replace(/^trusted_proxies.*/m, "").replace(/^# (?=\w+ = )/gm, ""));
  expect([proxied.listening.host, direct.listening.port]).toEqual(["127.0.0.1", 443]);
  expect([proxied, direct].flatMap(cautionsAbout)).toEqual([]);
});

test("the docs list every setting, and no other", () => {
  const [, section] = /^## Settings$(.*?)^## /ms.exec(readFileSync("docs/server.md", "utf8"));
  const listed = [...section.matchAll(/^\| (.*?) \|/gm)].flatMap(([, cell]) => cell.match(/(?<=`)\w+(?=`)/g) ?? []);
  expect(listed.map(keyOf).sort()).toEqual(settingNames().map(keyOf).sort());
});
