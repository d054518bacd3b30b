import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { shellWords } from "../src/contract/wording.js";
import { connectStdio, shell } from "./support/mcp.js";
import { call } from "./support/rest.js";
import { eventually, sh, startServer } from "./support/server.js";

let server;
let host;
const received = [];
const api = createServer((request, response) => {
  received.push(request.headers["x-key"]);
  response.end();
});
beforeAll(async () => {
  await once(api.listen(0, "127.0.0.1"), "listening");
  host = `127.0.0.1:${api.address().port}`;
  server = await startServer({ env: { COPPICE_EGRESS_ALLOW: host, OF_THE_SERVER: "from-a-variable" } });
});
afterAll(() => server.close().then(() => api.close()));

const secret = (args, input = "") => server.cli(["secret", ...args], { input });
const foundInHome = (text) =>
  spawnSync("grep", ["-rlsF", "-D", "skip", text, server.home], { encoding: "utf8" }).stdout;
async function sent(workspace, name) {
  await sh(workspace, `curl -sf -H "X-Key: $${name}" http://${host}`);
  return received.at(-1);
}

test("a value is typed without an echo, and never taken as an argument", async () => {
  const { command, args, ...options } = server.command(["secret", "add", "TYPED", "--host", host]);
  const script = spawn("script", ["-qec", shellWords([command, ...args]), "/dev/null"], options);
  let screen = "";
  script.stdout.on("data", (data) => {
    screen += data;
  });
  await eventually(() => expect(screen).toContain("not shown"));
  script.stdin.write("typed-value\r");
  expect([(await once(script, "close"))[0], screen.includes("typed-value")]).toEqual([0, false]);
  expect(await sent(await server.client.create({ secrets: ["TYPED"] }), "TYPED")).toBe("typed-value");
  for (const given of [["KEY", "hunter22"], ["KEY=hunter22"]]) {
    const { code, stderr } = await secret(["add", ...given, "--written"]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^(?!.*hunter22).*never an argument/s)]);
  }
});

test.each([
  [{ name: "NO_HOST", value: "v" }, "has no host"],
  [{ name: "URL", value: "v", hosts: ["https://example.com"] }, "scheme"],
  [{ name: "ANY", value: "v", hosts: ["*"] }, "HOST"],
  [{ name: "PATH", value: "v", written: true }, "need for themselves"],
  [{ name: "has-dash", value: "v", written: true }, "no name for a variable"],
  [{ name: "EMPTY", value: "\n", hosts: ["a.example"] }, "empty"],
  [{ name: "LINES", value: "a\r\nX-Evil: b", hosts: ["a.example"] }, "one line"],
  [{ name: "SHORT", value: " 1234567\n", hosts: ["a.example"] }, "under 8 characters"],
  [{ name: "BOTH", value: "v", written: true, hosts: ["a.example"] }, "anywhere"],
  [{ name: "LARGE", value: "v".repeat(65_537), written: true }, "65536"],
  [{ name: "ABSENT", reference: { variable: "ABSENT" }, written: true }, "no value"],
])("bad secret %# is refused with its cause", async (body, cause) => {
  expect((await call(server, "POST", "/secrets", body)).body).toMatchObject({
    error: "invalid_secret",
    detail: expect.stringContaining(cause),
  });
});

test("a reference stores no value, and a file's is read at each request", async () => {
  const file = join(server.dir, "key");
  writeFileSync(file, "from-a-file\n");
  await secret(["add", "BY_FILE", "--from-file", file, "--host", host]);
  await secret(["add", "BY_VARIABLE", "--from-env", "OF_THE_SERVER", "--host", host]);
  const app = await server.client.create({ secrets: ["BY_FILE", "BY_VARIABLE"] });
  expect([await sent(app, "BY_FILE"), await sent(app, "BY_VARIABLE")]).toEqual(["from-a-file", "from-a-variable"]);
  writeFileSync(file, "since-changed\r\n");
  expect(await sent(app, "BY_FILE")).toBe("since-changed");
  rmSync(file);
  expect(await sh(app, `curl -s -H "X-Key: $BY_FILE" http://${host}`)).toContain("secret rotate BY_FILE");

  const { identity_token: bearer } = (await call(server, "POST", "/identity/session", {})).body;
  const stolen = { name: "STOLEN", reference: { file: join(server.home, "owner.token") }, written: true };
  expect((await call(server, "POST", "/secrets", stolen, { bearer })).status).toBe(403);
});

test("a value that has become too short to broker is not sent, and damages no download", async () => {
  const file = join(server.dir, "short");
  const add = () => server.client.secrets.add({ name: "SHRUNK", hosts: [host], reference: { file } });
  writeFileSync(file, "OK");
  await expect(add()).rejects.toThrow("under 8 characters");
  writeFileSync(file, "long-enough");
  await add();
  const app = await server.client.create({ secrets: ["SHRUNK"] });
  writeFileSync(file, "OK");
  const ask = (header) => sh(app, `curl -si --noproxy '' -H "${header}" http://${host}`);
  expect(await ask("X-Key: $SHRUNK")).toMatch(/^HTTP\S+ 502.*under 8 characters.*secret rotate SHRUNK/s);
  expect(await ask("X-Key: none")).toMatch(/^HTTP\S+ 200 OK/);
});

test("each preset is known by its usual name, and sets its tools up", async () => {
  const names = ["GH_TOKEN", "GITLAB_TOKEN", "NPM_TOKEN", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"];
  const added = await Promise.all(names.map((name) => server.client.secrets.add({ name, value: `real-${name}` })));
  expect(added.map(({ hosts }) => hosts[0])).toEqual([
    "github.com",
    "gitlab.com",
    "registry.npmjs.org",
    "api.anthropic.com",
    "api.openai.com",
  ]);
  const app = await server.client.create({ secrets: names });
  const asks = (name) =>
    sh(
      app,
      `printf 'protocol=https\\nhost=${name}\\n' | GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=0 git credential fill 2>/dev/null | tail -2 | xargs`,
    );
  expect(await asks("github.com")).toBe(`username=x-access-token password=${await sh(app, "echo $GITHUB_TOKEN")}`);
  expect([await asks("gitlab.com"), await asks("example.com")]).toEqual([expect.stringContaining("oauth2"), ""]);
  expect(
    await sh(app, "grep -c :_authToken=$NPM_TOKEN $(npm config get globalconfig); env | grep -c real- || true"),
  ).toBe("1\n0");
});

test("an agent sees names and hosts, and no token of a workspace can widen them", async () => {
  await server.client.secrets.add({ name: "PLAIN", value: "readable-value", written: true });
  const app = await server.client.create({ secrets: ["TYPED"] });
  const bearer = await app.token();
  const posts = [
    "/secrets",
    "/secrets/TYPED/rotate",
    `/workspaces/${app.id}/secrets/PLAIN/grant`,
    `/workspaces/${app.id}/network`,
    "/server/network-ceiling",
  ];
  for (const path of posts) expect((await call(server, "POST", path, {}, { bearer })).status, path).toBe(403);
  expect(
    (await call(server, "GET", `/workspaces/${app.id}/secrets`, undefined, { bearer })).body.secrets,
  ).toMatchObject([{ name: "TYPED", hosts: [host] }]);
  const agent = await connectStdio(server);
  onTestFinished(agent.close);
  expect((await agent.call("create_environment", { secrets: ["PLAIN"] })).text).toMatch(/^secret_not_found/);
  await expect(server.client.secrets.add({ name: "TYPED", value: "v", written: true, replace: true })).rejects.toThrow(
    "would let its workspaces read it",
  );
  await expect(server.client.create({ name: "half", secrets: ["TYPED", "MISSING"] })).rejects.toMatchObject({
    code: "secret_not_found",
  });
  await expect(server.client.workspace("half").status()).rejects.toMatchObject({ code: "workspace_not_found" });
});

test("a written secret is a variable or a file, is labelled so, is masked in logs, and is on no disk", async () => {
  const key = "-----BEGIN KEY-----\nbm90LWEtcmVhbC1rZXktYXQtYWxs\n-----END KEY-----\n";
  await secret(["add", "DB_PASSWORD", "--written"], "p@ss word#1\n");
  await secret(["add", "SSH_KEY", "--file", "~/.ssh/id"], key);
  const app = await server.client.create({ secrets: ["DB_PASSWORD"] });
  await sh(app, "mkdir .ssh; echo mine >.ssh/id");
  expect((await secret(["grant", "SSH_KEY", app.name])).stdout).toContain("READABLE by the workspace");
  expect((await secret(["list", app.name])).stdout.match(/READABLE/g)).toHaveLength(2);

  const script =
    'printf %s "$DB_PASSWORD" | wc -c; printf %.4s "$DB_PASSWORD"; sleep 0.1; echo "$DB_PASSWORD" | cut -c5-; cat ~/.ssh/id >&2; sed -n 2p $SSH_KEY; printf p@ss';
  const fork = await app.fork();
  expect(await fork.run(shell(script))).toMatchObject({
    stdout: "11\n[secret DB_PASSWORD]\n[secret SSH_KEY]\np@ss",
    stderr: "[secret SSH_KEY]\n",
  });
  expect(await sh(fork, "wc -c <.ssh/id; stat -Lc %a .ssh/id; cat .ssh/id.before-secret")).toBe(
    `${key.length}\n600\nmine`,
  );
  expect([foundInHome("p@ss word#1"), foundInHome("bm90LWEtcmVhbC1r")]).toEqual(["", ""]);

  const earlier = await fork.start(shell("until grep -q rotated .ssh/id; do sleep 0.02; done; cat .ssh/id"));
  await secret(["rotate", "SSH_KEY"], "rotated-value");
  await earlier.follow();
  expect((await earlier.log()).lines).toMatchObject([{ text: "[secret SSH_KEY]" }]);
  await app.pause();
  await secret(["remove", "SSH_KEY"]);
  for (const each of [fork, app])
    expect(await sh(each, "test ! -e /dev/secrets; echo [$SSH_KEY]; ls .ssh; cat .ssh/id")).toBe("[]\nid\nmine");
});

test("a .env file is imported as written secrets, and a bad one imports nothing", async () => {
  const app = await server.client.create();
  const file =
    "\uFEFF# settings\r\nexport ONE=1 # the first\r\nTWO = 'a#b'\r\nBLANK=\r\nONLY_A_NAME\r\nENDS=\"x\\n\"\r\nPATH=/x\r\n";
  const { code, stdout } = await secret(["import", "-", "--grant", app.name], file);
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/ONE +READABLE.*TWO +READABLE.*BLANK +skipped.*PATH +skipped/s),
  ]);
  expect(await sh(app, 'echo $ONE $TWO "$ENDS."')).toBe("1 a#b x\n.");
  expect((await secret(["import", "-"], "THREE=3\nA=hunter22#x\n")).stderr).toMatch(/^(?!.*hunter22).*Line 2/s);
  expect((await server.client.secrets.list()).map(({ name }) => name)).not.toContain("THREE");
});

test("a change under a service that runs says so, until the service is restarted", async () => {
  const { secrets } = server.client;
  const app = await server.client.create({ name: "serving" });
  await app.services.set({ name: "web", argv: shell('echo "<$LATE>" >seen; exec sleep 300') });
  const fork = await app.fork("serving-fork");
  const sees = (value, workspace = app) => eventually(async () => expect(await sh(workspace, "cat seen")).toBe(value));
  await fork.services.restart("web");
  expect((await secrets.add({ name: "LATE", value: "first", written: true })).stale_services).toEqual([]);
  expect((await secrets.grant("LATE", app.id)).stale_services).toEqual(
    [app, fork].map(({ id, name }) => ({ workspace_id: id, workspace: name, service: "web" })),
  );
  await fork.delete();
  expect((await server.cli(["service", "list", "serving"])).stdout).toMatch(/needs a restart.*LATE/);

  const agent = await connectStdio(server);
  onTestFinished(() => agent.close());
  const shown = async () => (await agent.call("get_environment", { environment: "serving" })).text;
  expect(await shown()).toMatch(/web.*needs a restart.*LATE.*set_service/);
  await agent.call("set_service", { environment: "serving", name: "web" });
  await sees("<first>");
  expect(await shown()).not.toContain("needs a restart");

  expect((await secret(["rotate", "LATE"], "second")).stderr).toContain("coppice service restart serving web");
  await secret(["import", "-", "--replace", "--restart"], "LATE=third");
  await sees("<third>");
  expect((await secret(["revoke", "LATE", "serving", "--restart"])).stderr).toContain("Restarted web in serving");
  await sees("<>");

  await secrets.add({ name: "SWAPPED", value: "first-value", hosts: [host] });
  await secrets.grant("SWAPPED", app.id);
  await app.services.restart("web");
  expect((await secrets.rotate("SWAPPED", { value: "second-value" })).stale_services).toEqual([]);
  expect((await secrets.remove("SWAPPED")).stale_services).toMatchObject([{ service: "web" }]);
});

test("after a new key the old one opens nothing, and a lost key is named and can be recovered from", async () => {
  const keyFile = join(server.home, "secrets.key");
  const old = readFileSync(keyFile, "utf8");
  const app = await server.client.create({ secrets: ["TYPED"] });
  await server.client.secrets.rotateKey();
  expect(readFileSync(keyFile, "utf8")).toMatch(new RegExp(`^(?!${old.trim()})\\w{64}\\n$`));
  await server.kill();
  writeFileSync(keyFile, old);
  await server.start();
  expect(await sh(app, `curl -s -H "X-Key: $TYPED" http://${host}`)).toContain("key that the server no longer has");
  await secret(["rotate", "TYPED"], "typed-again");
  expect(await sent(app, "TYPED")).toBe("typed-again");
});

test("a secret that is replaced keeps the terms that are left out, and so is never widened", async () => {
  const { secrets } = server.client;
  const narrow = { hosts: ["api.github.com"], methods: ["GET"], paths: ["/repos/ours/"] };
  await secrets.add({ name: "NARROW", value: "the-first-long-value", preset: "github", ...narrow });
  await server.cli(["secret", "add", "NARROW", "--replace"], { input: "the-second-long-value" });
  const replaced = (await secrets.list()).find(({ name }) => name === "NARROW");
  expect(replaced).toMatchObject({ ...narrow, rotated_at_ms: expect.any(Number) });
  const widened = await secrets.add({ name: "NARROW", value: "the-third-long-value", methods: [], replace: true });
  expect(widened).toMatchObject({ ...narrow, methods: [] });

  await secrets.add({ name: "IN_A_FILE", value: "one", file: "~/key" });
  expect(await secrets.add({ name: "IN_A_FILE", value: "two", written: true, replace: true })).toMatchObject({
    file: "~/key",
  });
  await Promise.all(["NARROW", "IN_A_FILE"].map((name) => secrets.remove(name)));
});
