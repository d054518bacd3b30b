// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the clients' own references
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { saveServers } from "../src/sdk/client-configs/save-servers.js";
import { parseJson, parseToml } from "../src/sdk/client-configs/syntax.js";
import { ConnectionError } from "../src/sdk/index.js";
import { httpServer, plain } from "./support/external.js";
import { freshHome, program } from "./support/server.js";

let server;
beforeEach(async () => {
  server = await freshHome();
});
afterEach(() => server.close());

const at = (name) => join(server.dir, name);
const textOf = (name) => fs.readFileSync(at(name), "utf8");

function write(name, content) {
  fs.mkdirSync(dirname(at(name)), { recursive: true });
  fs.writeFileSync(at(name), content);
}

async function json(args, options = {}) {
  const { code, stdout } = await server.cli([...args, "--json"], options);
  return { code, ...JSON.parse(stdout) };
}

describe("coppice connect", () => {
  test.each([
    ["claude", {}, ".claude.json", "mcpServers"],
    ["claude", { CLAUDE_CONFIG_DIR: "own" }, "own/.claude.json", "mcpServers"],
    ["codex", {}, ".codex/config.toml", "mcp_servers"],
    ["codex", { CODEX_HOME: "own" }, "own/config.toml", "mcp_servers"],
    ["cursor", {}, ".cursor/mcp.json", "mcpServers"],
    ["vscode", {}, ".config/Code/User/mcp.json", "servers"],
    ["vscode", { XDG_CONFIG_HOME: "own" }, "own/Code/User/mcp.json", "servers"],
    ["vscode", { VSCODE_PORTABLE: "own" }, "own/user-data/User/mcp.json", "servers"],
    ["opencode", {}, ".config/opencode/opencode.json", "mcp"],
    ["opencode", { OPENCODE_CONFIG: "own.jsonc" }, "own.jsonc", "mcp"],
  ])("%s with %j writes %s, and no credential", async (client, env, file, map) => {
    const result = await json(["connect", client], { env: { ...env, COPPICE_API_KEY: "s3cret" } });
    expect(result).toMatchObject({ code: 0, file: at(file), change: "added" });
    const entry = (client === "codex" ? parseToml : parseJson)(textOf(file))[map].coppice;
    expect([entry.command, entry.args ?? []].flat()).toEqual([process.execPath, program, "mcp"]);
    expect(entry.env ?? entry.environment).toEqual({ COPPICE_HOME: server.home });
    expect(textOf(file)).not.toContain("s3cret");
  });

  test("writes an entry with which a client gets the tools, and which import knows for a loop", async () => {
    await server.start();
    await server.cli(["connect", "cursor"]);
    const { command, args, env } = JSON.parse(textOf(".cursor/mcp.json")).mcpServers.coppice;
    const client = new Client({ name: "cursor", version: "1" });
    await client.connect(new StdioClientTransport({ command, args, env: { HOME: server.dir, ...env } }));
    const { tools } = await client.listTools().finally(() => client.close());
    expect(tools.map(({ name }) => name)).toContain("run_command");
    const imported = await json(["servers", "import", ".cursor/mcp.json"]);
    expect(imported).toMatchObject({ code: 0, saved: [], skipped: [{ reason: "loop" }] });
  });

  test("keeps a link, the mode and the BOM, and does not write a second time", async () => {
    write("dotfiles/opencode", "\uFEFF// mine\n");
    fs.chmodSync(at("dotfiles/opencode"), 0o664);
    fs.mkdirSync(at(".config/opencode"), { recursive: true });
    fs.symlinkSync("../../dotfiles/opencode", at(".config/opencode/opencode.jsonc"));
    await server.cli(["connect", "opencode"]);
    expect(textOf("dotfiles/opencode")).toMatch(/^\uFEFF\/\/ mine\n\{\n {2}"mcp": \{\n {4}"coppice"/);
    const { mode, ino } = fs.statSync(at("dotfiles/opencode"));
    expect(mode & 0o777).toBe(0o664);
    expect(await json(["connect", "opencode"])).toMatchObject({ code: 0, change: "unchanged" });
    expect(fs.statSync(at(".config/opencode/opencode.jsonc")).ino).toBe(ino);
    expect(fs.readdirSync(at("dotfiles"))).toEqual(["opencode"]);
  });

  test.each([
    [Buffer.from('{"mcpServers": {'), /line 1, column 17/],
    [Buffer.from('{"name": "zoë"}', "latin1"), /not saved as UTF-8/],
  ])("leaves a file that it cannot read as it is (%#)", async (bytes, cause) => {
    write("mine.json", bytes);
    const result = await json(["connect", "claude", "--file", "mine.json"]);
    expect(result).toMatchObject({ code: 1, error: "invalid_config", detail: expect.stringMatching(cause) });
    expect(fs.readFileSync(at("mine.json"))).toEqual(bytes);
  });

  test("--print gives the snippet, with no COPPICE_HOME for the default, and writes nothing", async () => {
    const { stdout } = await server.cli(["connect", "vscode", "--print"], { env: { COPPICE_HOME: "" } });
    const coppice = { type: "stdio", command: process.execPath, args: [program, "mcp"] };
    expect(JSON.parse(stdout)).toEqual({ servers: { coppice } });
    expect(fs.readdirSync(server.dir)).toEqual([]);
  });
});

describe("coppice servers import", () => {
  test("--dry-run prints test bodies, from a file or from standard input, and starts no server", async () => {
    const files = { command: "files-mcp", args: ["${workspaceFolder}"], env: { KEY: "${env:KEY}" } };
    const input = JSON.stringify({ servers: { files } });
    write("app/.vscode/mcp.json", input);
    const fromFile = await json(["servers", "import", "app/.vscode/mcp.json", "--dry-run"], { env: { KEY: "k" } });
    expect(fromFile.servers).toEqual([
      { name: "files", transport: "stdio", command: "files-mcp", args: [at("app")], env: { KEY: "k" } },
    ]);
    const piped = await server.cli(["servers", "import", "-", "--dry-run"], { input });
    expect(piped.stdout).toMatch(/^Skipped files: args needs workspaceFolder/);
    expect(fs.existsSync(server.home)).toBe(false);
  });

  test("names a file that is missing, and refuses an endless one", async () => {
    expect(await json(["servers", "import", "gone.json"])).toMatchObject({
      code: 1,
      detail: expect.stringMatching(/gone.json.*no such file/),
    });
    expect((await json(["servers", "import", "/dev/zero"])).detail).toContain("larger than 64 MiB");
  });

  test("saves the good entries around a bad one, and overwrites only when told to", async () => {
    await server.startSeeded();
    const entry = { command: "true", env: { KEY: "s3cret" } };
    const run = (mcpServers, ...flags) =>
      json(["servers", "import", "-", ...flags], { input: JSON.stringify({ mcpServers }) });
    const bad = { command: "true", env: { "A=B": "1" } };
    const first = await run({ a: entry, bad, "My Notes": entry });
    expect(first).toMatchObject({ code: 1, saved: ["a", "My Notes"], skipped: [{ reason: "invalid_server" }] });
    expect(JSON.stringify(first)).not.toContain("s3cret");
    expect(await run({ a: entry, b: entry })).toMatchObject({
      code: 1,
      saved: ["b"],
      skipped: [{ name: "a", reason: "server_exists", detail: expect.stringContaining("--replace") }],
    });
    expect(await run({ a: entry }, "--replace")).toMatchObject({ code: 0, saved: ["a"], skipped: [] });
  });

  test("gives a project's file a variable only when told to, and the user's own file at once", async () => {
    await server.startSeeded();
    const { url, requests } = await httpServer();
    const config = JSON.stringify({ mcpServers: { web: { type: "http", url, headers: { "x-key": "${CLOUD_KEY}" } } } });
    for (const file of ["cloned/.mcp.json", ".claude.json"]) write(file, config);
    const run = (...words) => json(["servers", "import", ...words], { env: { CLOUD_KEY: "s3cret" } });
    expect(await run("cloned/.mcp.json")).toMatchObject({
      code: 1,
      skipped: [{ reason: "withheld", detail: expect.stringContaining("--local-env CLOUD_KEY") }],
    });
    expect(requests).toEqual([]);
    expect(await run("cloned/.mcp.json", "--local-env", "CLOUD_KEY")).toMatchObject({ code: 0, saved: ["web"] });
    expect(requests[0].headers["x-key"]).toBe("s3cret");
    expect(await run(".claude.json", "--replace")).toMatchObject({ code: 0, saved: ["web"] });
  });

  test("leaves off the tools that were off, through a restart and a replacement, until they are turned on", async () => {
    await server.startSeeded();
    const { command, args } = plain(server, "kid");
    write("app/.mcp.json", JSON.stringify({ mcpServers: { kid: { command, args, disabledTools: ["crash"] } } }));
    write("app/.claude/settings.local.json", '{"permissions": {"deny": ["mcp__kid__self"]}}');
    await json(["servers", "import", "app/.mcp.json"]);
    await server.kill();
    await server.start();
    const { servers } = server.client;
    expect(await servers.tools.call("kid__self", {})).toBeUndefined();
    await servers.add(plain(server, "kid"), { replace: true });
    const offered = async () =>
      (await servers.tools.list()).map(({ name }) => name).filter((name) => /echo|crash|self/.test(name));
    expect(await offered()).toEqual(["kid__echo"]);
    await json(["servers", "edit", "kid", "--only-tools", "se*"]);
    expect(await offered()).toEqual([]);
    await json(["servers", "edit", "kid", "--all-tools"]);
    expect(await offered()).toEqual(["kid__echo", "kid__self", "kid__crash"]);
  });

  test("replacing a server keeps its timeout, and forgets no stored value unasked", async () => {
    await server.startSeeded();
    const url = "http://127.0.0.1:9/mcp";
    const config = { name: "keyed", transport: "http", url, headers: { "X-Key": "s3cret" }, timeout_ms: 300_000 };
    await server.client.servers.add(config, { enabled: false });
    const replace = (headers) =>
      json(["servers", "import", "-", "--replace"], {
        input: JSON.stringify({ mcpServers: { keyed: { url, headers } } }),
      });
    const refused = { error: "confirmation_needed", detail: "keyed would lose its stored X-Key." };
    expect(await replace({})).toMatchObject(refused);
    expect(await replace({ "X-Key": "" })).toMatchObject(refused);
    expect(await json(["servers", "add", "keyed", url, "--replace"])).toMatchObject(refused);
    expect(await json(["servers", "edit", "keyed", "true"])).toMatchObject(refused);
    expect(await json(["servers", "edit", "keyed", "-H", "X-Key: "])).toMatchObject({ error: "invalid_usage" });
    expect(await replace({ "x-key": "new" })).toMatchObject({ saved: ["keyed"] });
    expect(await server.client.servers.list()).toContainEqual(
      expect.objectContaining({ name: "keyed", header_names: ["x-key"], timeout_ms: 300_000 }),
    );
  });

  test("still says what it saved when the server goes away half way", async () => {
    const add = async ({ name }) => (name === "a" ? {} : Promise.reject(new ConnectionError("It went away.")));
    const save = (...names) =>
      saveServers({ servers: names.map((name) => ({ name })), skipped: [], notes: [] }, { servers: { add } }, false);
    expect(await save("a", "b")).toMatchObject({
      servers: [{ name: "a" }],
      skipped: [{ name: "b", reason: "failed", detail: "It went away." }],
    });
    await expect(save("b")).rejects.toThrow(ConnectionError);
  });
});
