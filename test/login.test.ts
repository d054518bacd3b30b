import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Coppice } from "../src/sdk/index.js";
import { addUser, clientWith } from "./support/accounts.js";
import { startBehindCaddy } from "./support/caddy.js";
import { connectStdio } from "./support/mcp.js";
import { freshHome } from "./support/server.js";

let [server, url, laptop, user, asMac] = [];
const file = () => join(laptop.home, "login.json");
const saved = () => JSON.parse(readFileSync(file(), "utf8"));
const json = async (args, input = "") => JSON.parse((await laptop.cli([...args, "--json"], { input })).stdout);

beforeAll(async () => {
  const behind = await startBehindCaddy({ name: "localhost" });
  [server, url] = [behind.server, behind.caddy.url];
  user = await addUser(server, "colleague");
  await user.client.create({ name: "theirs" });
  laptop = await freshHome({ env: { NODE_EXTRA_CA_CERTS: behind.caddy.certificate.cert } });
  writeFileSync(join(laptop.dir, "mac.cjs"), 'Object.defineProperty(process, "platform", { value: "darwin" });');
  asMac = { NODE_OPTIONS: `-r ${laptop.dir}/mac.cjs` };
});
afterAll(() => Promise.all([server?.close(), laptop?.close()]));

test("off Linux, commands and tools explain how to log in, and start no server", async () => {
  const explanation = expect.stringMatching(/needs Linux.*coppice login ssh:\/\/.*coppice login https:/s);
  const results = await Promise.all(["list", "serve", "doctor"].map((name) => laptop.cli([name], { env: asMac })));
  expect(results).toMatchObject(Array(3).fill({ code: 1, stderr: explanation }));
  const mcp = await connectStdio(laptop, { env: asMac });
  onTestFinished(() => mcp.close());
  expect(await mcp.call("list_environments")).toMatchObject({ isError: true, text: explanation });
  expect(existsSync(laptop.home)).toBe(false);
});

test("a credential is traded over TLS for this machine's own token, which commands then use", async () => {
  const login = await json(["login", url], `\uFEFF${user.credential}\r\n`);
  expect(login).toMatchObject({ url, user_id: user.user_id, user_name: "colleague" });
  expect(await user.client.devices()).toMatchObject([{ device_id: login.device_id }]);
  expect(readFileSync(file(), "utf8")).not.toContain(user.credential);
  expect(statSync(file()).mode & 0o777).toBe(0o600);
  expect(await json(["login"])).toEqual(login);
  expect((await laptop.cli(["list"], { env: asMac })).stdout).toContain("theirs");
});

test("a login that fails says why, and leaves the one before", async () => {
  const before = saved();
  const untrusting = { input: user.credential, env: { NODE_EXTRA_CA_CERTS: "" } };
  const results = await Promise.all([
    laptop.cli(["login", url], { input: "cpc_wrong" }),
    laptop.cli(["login", url]),
    laptop.cli(["login", url], untrusting),
    laptop.cli(["login", user.credential]),
    laptop.cli(["login", "ssh://-oProxyCommand=true"]),
  ]);
  const causes = [
    /credential|token/i,
    /No credential was given/,
    /certificate/i,
    /never an argument/,
    /not of the form/,
  ];
  for (const [index, { code, stderr }] of results.entries()) {
    expect([code > 0, stderr]).toEqual([true, expect.stringMatching(causes[index])]);
    expect(stderr).not.toContain(user.credential);
  }
  expect(saved()).toEqual(before);
});

test("the saved token goes to no other endpoint", async () => {
  const elsewhere = new Coppice({ env: { COPPICE_HOME: laptop.home, COPPICE_ENDPOINT: server.url } });
  await expect(elsewhere.info()).rejects.toMatchObject({ code: "no_authority" });
});

test("stop ends this machine's server, and never the one that is logged in to", async () => {
  await laptop.start();
  const { code, stderr } = await laptop.cli(["stop"]);
  expect([code, stderr]).toEqual([0, expect.stringContaining(`Other commands use ${url}`)]);
  expect(existsSync(join(laptop.home, "server.json"))).toBe(false);
  expect(await user.client.info()).toMatchObject({ user_name: "colleague" });
});

test("a pairing code logs in too, and each token is revoked when it is replaced or logged out", async () => {
  const first = saved().token;
  await json(["login", url], (await user.client.pairingCode()).code);
  const second = saved().token;
  await expect(clientWith(server, first).info()).rejects.toMatchObject({ status: 401 });
  await clientWith(server, second).info();

  expect(await json(["logout"])).toEqual({ logged_out: true, url, revoked: true });
  await expect(clientWith(server, second).info()).rejects.toMatchObject({ status: 401 });
  expect(await user.client.devices()).toEqual([]);
  expect(await json(["logout"])).toMatchObject({ logged_out: false });
});

test("an API key is kept with its role, and once it is revoked the refusal says to log in again", async () => {
  const { key, key_id } = await user.client.keys.create({ role: "viewer" });
  expect(await json(["login", url], key)).toMatchObject({ role: "viewer", device_id: null });
  await user.client.keys.revoke(key_id);
  expect(await json(["list"])).toMatchObject({
    error: "api_key_revoked",
    remedy: expect.stringContaining(`coppice login ${url}`),
  });
});

test("a damaged login is named without its token, and logout removes it", async () => {
  writeFileSync(file(), '{"token": cpd_sesame');
  expect((await json(["list"])).detail).toMatch(/^(?!.*sesame).*login\.json is damaged/);
  expect(await json(["logout"])).toMatchObject({ logged_out: true, revoked: false });
  expect(existsSync(file())).toBe(false);
});
