import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ListToolsResultSchema } from "@modelcontextprotocol/sdk/types.js";
import fc from "fast-check";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { actionsFor } from "../src/core/accounts/actions.js";
import { prefixFor, prefixOf, toolNamer } from "../src/core/external/names.js";
import { Saved } from "../src/core/external/saved-server.js";
import { Coppice } from "../src/sdk/index.js";
import { httpServer, plain, shell, textOf } from "./support/external.js";
import { call } from "./support/rest.js";
import { eventually, startServer } from "./support/server.js";
import { storedBy } from "./support/stored.js";

let server;
let servers;
let tools;
beforeAll(async () => {
  const env = { COPPICE_EXTERNAL_ANSWER_MS: "2000", COPPICE_EXTERNAL_CHECK_MS: "6000", COPPICE_KEEPALIVE_MS: "50" };
  server = await startServer({ env });
  servers = server.client.servers;
  tools = servers.tools;
});
afterEach(async () => Promise.all((await servers.list()).map(({ name }) => servers.remove(name))));
afterAll(() => server.close());

const names = async () => (await tools.list()).map(({ name }) => name);
const ask = async (tool) => JSON.parse(textOf(await tools.call(tool, {})));
const failure = (pattern) => ({ isError: true, content: [{ type: "text", text: expect.stringMatching(pattern) }] });

test("results pass untouched, each to its own caller, over one connection", async () => {
  await servers.add(plain(server, "a"));
  const results = Array.from({ length: 32 }, (_, index) => ({
    content: [{ type: "future", data: "é".repeat(index * 4000) }],
    structuredContent: { index },
    isError: index % 2 === 0,
  }));
  expect(await Promise.all(results.map((result) => tools.call("a__echo", result)))).toEqual(results);
  expect((await ask("a__seen")).filter((method) => method === "tools/call")).toHaveLength(33);
  for (const name of ["a__nothing", "b__echo", "echo"]) expect(await tools.call(name, {})).toBeUndefined();
});

test("an abort and a timeout each cancel the call at the server", async () => {
  const cancellations = async () => (await ask("a__seen")).filter((method) => /cancelled/.test(method)).length;
  await servers.add(plain(server, "a"));
  const caller = new AbortController();
  const options = { signal: caller.signal, onProgress: () => caller.abort() };
  expect(await tools.call("a__wait", {}, options)).toEqual(failure(/cancelled/));
  await eventually(async () => expect(await cancellations()).toBe(1));

  expect(await servers.edit("a", { timeout_ms: 2999 })).toMatchObject({ timeout_ms: 2000 });
  expect(await servers.edit("a", { timeout_ms: 500 })).toMatchObject({ timeout_ms: 1000 });
  expect(await tools.call("a__wait", {})).toEqual(failure(/timed out after 1s/));
  expect(await cancellations()).toBe(1);
});

test.each([
  ["crash", /^UNKNOWN: a: the server exited with code 3/],
  ["flood", /^UNKNOWN: a: .* over 33554432 bytes/],
  ["freeze", /timed out after 1s/],
])("after a %s in a call, the server is started again", async (tool, pattern) => {
  await servers.add({ ...plain(server, "a"), env: { API_KEY: "sk-sesame" }, timeout_ms: tool === "freeze" ? 1 : null });
  expect(await tools.call(`a__${tool}`, {})).toEqual(failure(pattern));
  await eventually(async () => expect(await ask("a__seen")).toContain("initialize"));
  expect(server.log).toContain("dying with ***");
  expect(server.log).not.toContain("sesame");
});

test("servers that are down or slow are saved, left out of the list, and retried", async () => {
  const flag = join(server.dir, "ready");
  const { command, args } = plain(server, "late");
  const saved = await Promise.all([
    servers.add(shell("late", `cat ${flag} && exec ${command} ${args[0]}`)),
    servers.add(shell("mute", "sleep 600")),
  ]);
  expect(saved).toMatchObject([{ state: "down", error: expect.stringContaining("code 1") }, { state: "connecting" }]);
  expect(await names()).toEqual([]);
  expect(await tools.call("late__echo", {})).toEqual(failure(/late is down/));
  writeFileSync(flag, "");
  await eventually(async () => expect(await names()).toContain("late__echo"));
});

test("a changed list is followed, and what a strict client would reject is mended or left out", async () => {
  await servers.add(plain(server, "io.example/my server"));
  const object = { type: "object" };
  const added = [
    { name: "files.read", description: null, annotations: { readOnlyHint: "yes" } },
    { name: "loose", inputSchema: { anyOf: [{ properties: { a: true, b: { type: "array" } } }], required: null } },
    { name: "dangling", inputSchema: object, outputSchema: { ...object, properties: { a: { $ref: "#/nowhere" } } } },
    { name: "scalar", inputSchema: { type: "string" } },
    { name: "echo", inputSchema: object },
    "no tool at all",
  ];
  await tools.call("io_example_my_server__grow", { tools: added });
  await eventually(async () => expect(await names()).toHaveLength(12), 3000);
  const listed = ListToolsResultSchema.parse({ tools: await tools.list() }).tools;
  const inputSchema = { ...object, properties: {} };
  expect(listed.slice(9).map(({ annotations: _, ...rest }) => rest)).toEqual([
    { name: "io_example_my_server__files_read", inputSchema },
    {
      name: "io_example_my_server__loose",
      inputSchema: { ...object, properties: { a: {}, b: { type: "array", items: {} } } },
    },
    { name: "io_example_my_server__dangling", inputSchema },
  ]);
  expect(await ask("io_example_my_server__files_read")).toBe("files.read");
  expect((await servers.list())[0].left_out).toEqual([
    "scalar: its input is not an object",
    "echo: it is listed twice",
  ]);
  await expect(servers.add(plain(server, "io_example.my_server"), { replace: true })).rejects.toThrow("server_exists");
});

test("any names give valid, distinct tool names that lead back to their server", () => {
  const name = fc.string({ unit: fc.constantFrom("a", "_", ".", " ", "-", "語", "b".repeat(30)), maxLength: 6 });
  const holds = (owner, originals) => {
    const given = originals.map(toolNamer(prefixFor(owner), originals));
    expect(new Set(given).size).toBe(originals.length);
    for (const tool of given)
      expect([tool, prefixOf(tool)]).toEqual([/^[\w-]{1,64}$/.exec(tool)?.[0], prefixFor(owner)]);
  };
  fc.assert(fc.property(name, fc.uniqueArray(name), holds), { seed: 1, numRuns: 500 });
});

test("secrets are encrypted, never read back, and kept, set or dropped one by one", async () => {
  const { url, requests } = await httpServer();
  const secretUrl = `${url.replace("//", "//me:sesame1@")}/sesame2sesame2sesame2?key=sesame3`;
  const answers = [
    await servers.add({ ...plain(server, "a"), env: { KEEP: "sesame4", SET: "sesame5", DROP: "sesame6" } }),
    await servers.add({ name: "b", transport: "http", url: secretUrl, headers: { "X-Key": "sesame7" } }),
    await servers.edit("a", { env: { SET: "sesame8", DROP: null } }),
    await servers.edit("b", { headers: { "x-key": "sesame9" } }),
    await servers.test("b"),
    await servers.list(),
  ];
  expect(answers.at(-1)).toMatchObject([
    { state: "up", env_names: ["KEEP", "SET"] },
    { state: "up", header_names: ["x-key"], url: `${url.replace("//", "//***@")}/***?key=***` },
  ]);
  const { env } = await ask("a__self");
  expect([env.KEEP, env.SET, env.DROP]).toEqual(["sesame4", "sesame8", undefined]);
  expect(requests.at(-1)).toMatchObject({
    url: expect.stringMatching(/key=sesame3$/),
    headers: { "x-key": "sesame9" },
  });
  const stored = await storedBy(server);
  expect(stored).toContain('"KEEP"');
  expect((JSON.stringify(answers) + stored + server.log).includes("sesame")).toBe(false);
});

test("a call that Coppice does not survive is UNKNOWN, and a wrong key downs only servers with secrets", async () => {
  const locked = { ...plain(server, "a"), env: { KEY: "sesame" } };
  await Promise.all([servers.add(locked), servers.add(plain(server, "b"))]);
  let killed;
  expect(await tools.call("a__wait", {}, { onProgress: () => (killed = server.kill()) })).toEqual(failure(/^UNKNOWN/));
  await killed;
  writeFileSync(join(server.home, "encryption.key"), "ab".repeat(32));
  await server.start();
  expect(await ask("b__seen")).toContain("initialize");
  expect((await servers.list())[0]).toMatchObject({ state: "down", error: expect.stringContaining("encryption key") });
  expect(await servers.add(locked, { replace: true })).toMatchObject({ state: "up" });
});

test("only an administrator's credential manages servers, and a biscuit sees no tool", async () => {
  await servers.add(plain(server, "a"), { access: "everyone" });
  const { identity_token, user_id } = (await call(server, "POST", "/identity/session", {})).body;
  const { biscuit } = (await call(server, "POST", "/workspaces", {})).body;
  const [identity, confined] = [identity_token, biscuit].map(
    (token) => new Coppice({ endpoint: server.url, token }).servers,
  );
  for (const attempt of ["list", "add", "test", "edit", "remove"]) {
    await expect(identity[attempt]("a", {})).rejects.toMatchObject({ status: 403 });
  }
  await expect(identity.test(plain(server, "b"))).rejects.toMatchObject({ status: 403 });
  expect([await confined.tools.list(), await confined.tools.call("a__echo", {})]).toEqual([[], undefined]);
  await servers.edit("a", { access: [] });
  expect([await identity.tools.list(), await identity.tools.call("a__echo", {})]).toEqual([[], undefined]);
  await servers.edit("a", { access: [user_id] });
  expect(await identity.tools.list()).toHaveLength(9);
  await expect(servers.edit("a", { access: ["usr_nobody"] })).rejects.toThrow("no account is called");
});

test("an account that is no administrator's is served only where it is let in", () => {
  const member = { accountId: "usr_1", ofAdministrator: false, actions: actionsFor("credential", false) };
  const serves = (access, principal = member) =>
    new Saved({ outline: "{}", enabled: 1, access: JSON.stringify(access) }).serves(principal);
  const choices = ["administrators", ["usr_2"], ["usr_1"], "everyone"];
  expect(choices.map((access) => serves(access))).toEqual([false, false, true, true]);
  expect(serves("everyone", { ...member, actions: actionsFor("biscuit", false) })).toBe(false);
});

test("the command line saves, tests, edits, disables and removes a server", async () => {
  const cli = (...args) => server.cli(["servers", ...args], { env: { TOKEN: "from the shell" } });
  const { command, args } = plain(server, "");
  const added = await cli("add", "my/files", "-e", "TOKEN", "-e", "A=b=c", "--", command, ...args, "--json");
  expect(added.stdout).toBe("my/files is up, with 9 tools named my_files__…\n");
  expect((await ask("my_files__self")).env).toMatchObject({ TOKEN: "from the shell", A: "b=c" });
  expect((await cli("add", "my/files", "true")).stderr).toContain("server_exists");
  expect((await cli("test", "my/files")).stdout).toMatch(/with 9 tools\n {2}echo\n/);
  expect(await cli("test", "new", "false")).toMatchObject({ code: 1, stdout: expect.stringContaining("code 1") });
  const edited = await cli("edit", "my/files", "--drop-env", "A", "--timeout", "2m", "--access", "everyone", "--json");
  expect(JSON.parse(edited.stdout).server).toMatchObject({ env_names: ["TOKEN"], timeout_ms: 120_000, state: "up" });
  await cli("disable", "my/files");
  expect(await names()).toEqual([]);
  expect((await cli("list")).stdout).toMatch(/my\/files +disabled +0 +everyone +stdio/);
  expect((await cli("enable", "my/files")).stdout).toContain("is up");
  await cli("remove", "my/files");
  expect(await cli("remove", "my/files")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("server_not_found"),
  });
});
