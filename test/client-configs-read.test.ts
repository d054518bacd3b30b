// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the clients' own references
import { readFileSync } from "node:fs";
import { build } from "esbuild";
import { describe, expect, test } from "vitest";
import { isOffered } from "../src/contract/tool-filter.js";
import { readServers } from "../src/sdk/client-configs/read-servers.js";

const fixture = (name) => readFileSync(new URL(`fixtures/client-configs/${name}.txt`, import.meta.url), "utf8");
const variables = { TOKEN: "t0k", EMPTY: "", NESTED: "${TOKEN}", COPPICE_INPUT_API_KEY: "typed" };
const read = (config) =>
  readServers(typeof config === "string" ? config : JSON.stringify(config), {
    variables,
    ownUrls: ["http://127.0.0.1:7420"],
  });
const one = (entry) => read({ mcpServers: { a: entry } });
const reasons = ({ skipped }) => skipped.map(({ name, reason }) => `${name}: ${reason}`);
const notes = (result) => result.notes.map(({ detail }) => detail).join("\n");
const stdio = (name, command, args = [], env = {}) => ({ name, transport: "stdio", command, args, env });
const remote = (name, transport, url, headers = {}) => ({ name, transport, url, headers });

describe.each([
  ["as it is", (text) => text],
  ["with a BOM and CRLF", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
])("a file %s", (_, saved) => {
  test("of Claude Code's gives the user's servers and every project's", () => {
    const result = read(saved(fixture("claude.json")));
    expect(result.servers).toEqual([
      {
        ...remote("github", "http", "https://github.example/mcp", { Authorization: "Bearer t0k" }),
        timeout_ms: 90_000,
      },
      stdio("notes", "npx", ["-y", "notes-mcp", "/home/zoë/My Notes"], { PORT: "8080" }),
      stdio("db", "db-mcp", ["shop"]),
      stdio("db-2", "db-mcp", ["blog"]),
    ]);
    expect(reasons(result)).toEqual(["old: disabled", "db: duplicate"]);
    expect(result.notes).toContainEqual({ name: "db-2", detail: "It comes from the project /src/blog." });
  });

  test("of Codex's has seconds, named variables, and no references in its strings", () => {
    const result = read(saved(fixture("codex.toml")));
    const headers = { "X-Region": "eu", "X-Key": "t0k", Authorization: "Bearer t0k" };
    expect(result.servers).toEqual([
      {
        ...stdio("docs", "sh", ["-c", 'docs-mcp "${HOME}"'], { TOKEN: "t0k", LANGUAGE: "français" }),
        timeout_ms: 90_500,
      },
      remote("figma", "http", "https://figma.example/mcp", headers),
    ]);
    expect(reasons(result)).toEqual(["off: disabled"]);
    expect(notes(result)).toContain("UNSET is not set");
  });

  test("of OpenCode's has comments, and commands as lists", () => {
    const result = read(saved(fixture("opencode.jsonc")));
    expect(result.servers).toEqual([
      stdio("files", "bun", ["x", "files-mcp"], { KEY: "t0k" }),
      { ...remote("jira", "http", "https://jira.example/mcp"), timeout_ms: 8000 },
    ]);
    expect(reasons(result)).toEqual(["off: disabled"]);
  });
});

const a = { command: "run" };

test.each([
  ["VS Code's mcp.json", { inputs: [{ id: "key" }], servers: { a } }],
  ["VS Code's settings.json", { "editor.tabSize": 2, mcp: { inputs: [], servers: { a } } }],
  ["OpenCode 2's config", { mcp: { timeout: { catalog: 5000 }, servers: { a: { type: "local", command: ["run"] } } } }],
  ["Gemini's settings", { mcp: { excluded: ["b"] }, mcpServers: { a, b: { command: "other" } } }],
  ["a bare map", { $schema: "x", a: { ...a, url: null, args: null } }],
])("%s gives its server", (_, config) => {
  expect(read(config).servers).toEqual([stdio("a", "run")]);
});

test.each([
  [{ url: "https://x.example/mcp" }, { transport: "http" }, /taken for http/],
  [{ url: "https://x.example/sse?key=1" }, { transport: "sse" }, /taken for sse/],
  [{ httpUrl: "https://x.example/sse" }, { transport: "http", url: "https://x.example/sse" }, /^$/],
  [{ type: "sse", url: "https://x.example/mcp" }, { transport: "sse" }, /^$/],
  [{ type: "streamable-http", url: "https://x.example/sse" }, { transport: "http" }, /^$/],
  [{ command: "npx -y thing" }, { command: "npx", args: ["-y", "thing"] }, /split/],
  [{ command: "/opt/My Tools/run" }, { command: "/opt/My Tools/run", args: [] }, /^$/],
  [{ ...a, timeout: { catalog: 1000, execution: 5000 } }, { timeout_ms: 5000 }, /^$/],
  [{ ...a, timeout: "5000" }, { timeout_ms: 5000 }, /^$/],
  [{ ...a, timeout: 60 }, a, /timeout is left out/],
  [{ ...a, cwd: "/src" }, a, /cwd is left out: .*absolute/],
  [{ ...a, args: ["./server.js"] }, a, /relative path/],
  [{ ...a, excludeTools: ["drop"] }, { tool_filter: { exclude: ["drop"] } }, /stay off: drop/],
  [{ ...a, args: ["${TOKEN}"] }, { args: ["t0k"] }, /TOKEN goes into args, which may be stored in the clear/],
  [{ ...a, args: ["echo $TOKEN"] }, { args: ["echo $TOKEN"] }, /stays text/],
])("%j is read as %j, and says so", (entry, server, said) => {
  const result = one(entry);
  expect(result.servers).toMatchObject([server]);
  expect(notes(result)).toMatch(said);
});

test.each([
  ["${TOKEN}/${env:TOKEN}/{env:TOKEN}", "t0k/t0k/t0k"],
  ["Bearer $TOKEN", "Bearer t0k"],
  ["${UNSET:-one} ${EMPTY:-two} ${TOKEN:-three}", "one two t0k"],
  ["${input:api-key}", "typed"],
  ["${NESTED}", "${TOKEN}"],
  ['pa$TOKEN $& {"json": 1}', 'pa$TOKEN $& {"json": 1}'],
])("the value %s becomes %s", (value, expected) => {
  expect(one({ ...a, env: { KEY: value } }).servers[0].env).toEqual({ KEY: expected });
});

test.each([
  ["text", /not an object/],
  [{}, /no command and no url/],
  [{ command: [] }, /no command/],
  [{ ...a, url: "https://x.example" }, /both/],
  [{ ...a, args: "-y" }, /args: expected a list/],
  [{ ...a, env: { KEY: {} } }, /env.KEY: expected text/],
  [{ type: "ws", url: "wss://x.example" }, /type is ws/],
  [{ url: "x.example/mcp" }, /no http or https url/],
  [{ ...a, env: { KEY: "${UNSET}" } }, /env needs UNSET/],
  [{ ...a, env: { KEY: "${constructor}" } }, /env needs constructor/],
  [{ ...a, env: { KEY: "${input:other}" } }, /needs COPPICE_INPUT_OTHER/],
  [{ ...a, env: { KEY: "{file:~/key}" } }, /only its client can fill in/],
])("the entry %j is skipped with its cause, and the next is kept", (bad, cause) => {
  const { servers, skipped } = read({ mcpServers: { bad, a } });
  expect(skipped).toEqual([{ name: "bad", reason: "invalid", detail: expect.stringMatching(cause) }]);
  expect(servers).toEqual([stdio("a", "run")]);
});

test.each([
  [{ command: "coppice", args: ["mcp"] }, true],
  [{ command: "/usr/bin/node", args: ["/my apps/dist/coppice.js", "mcp"] }, true],
  [{ command: "npx", args: ["-y", "coppice@latest", "mcp"] }, true],
  [{ url: "http://localhost:7420/mcp" }, true],
  [{ command: "npx", args: ["mcp-remote", "http://127.0.0.1:7420/mcp"] }, true],
  [{ url: "http://localhost:7421/mcp" }, false],
  [{ command: "files-mcp", args: ["/src/coppice"] }, false],
])("whether %j is Coppice itself: %s", (entry, isLoop) => {
  expect(reasons(one(entry))).toEqual(isLoop ? ["a: loop"] : []);
});

test("names are kept, but for a second server of one name, which takes no other entry's", () => {
  const project = (mcpServers) => ({ mcpServers });
  const projects = { "/a": project({ "My DB": { command: "two" } }), "/b": project({ "My DB-2": a }) };
  const result = read({ mcpServers: { "My DB": a }, projects });
  expect(result.servers.map(({ name }) => name)).toEqual(["My DB", "My DB-3", "My DB-2"]);
  expect(result.notes).toContainEqual({ name: "My DB-3", detail: "The file calls it My DB." });
});

test.each([
  ['{\n  "mcpServers": {\n    "a": {} "s3cret": {}', /JSON at line 3, column 13: comma expected/],
  ['[mcp_servers.a]\nkey = "s3cret', /TOML at line 2/],
  ["```json\n{}\n```", /neither JSON nor TOML/],
  ["", /no server/],
  ['{"name": "app", "version": "1", "bugs": {"url": "https://x.example"}}', /no server/],
])("%j is refused with its cause, and without its values", (text, cause) => {
  expect(() => read(text)).toThrow(cause);
  expect(() => read(text)).not.toThrow(/s3cret/);
});

test("the reader bundles for a browser", async () => {
  const entryPoints = ["src/sdk/client-configs/read-servers.ts"];
  await expect(build({ entryPoints, bundle: true, platform: "browser", write: false })).resolves.toMatchObject({
    warnings: [],
  });
});

const toml = (lines) => `[mcp_servers.db]\ncommand = "x"\n${lines}`;
const withEntry = (fields) => ({ mcpServers: { db: { command: "x", ...fields } } });
const beside = (settings) => ({ ...withEntry({}), ...settings });
const denial = (action) => ({ action, resource: "*", effect: "deny" });

test.each([
  ["Codex, allowed", toml('enabled_tools = ["read", "drop"]\ndisabled_tools = ["drop"]'), "read"],
  ["Codex, none allowed", toml("enabled_tools = []"), ""],
  ["Codex, one by one", toml("[mcp_servers.db.tools.drop]\nenabled = false"), "read read.all"],
  ["Gemini", withEntry({ includeTools: ["read(x)", "drop"], excludeTools: ["drop"] }), "read"],
  ["Gemini, for all servers", beside({ tools: { exclude: ["mcp_db_drop", "db__read", "mcp_other_*"] } }), "read.all"],
  ["Gemini, by bare name", beside({ excludeTools: ["drop"] }), "read read.all"],
  ["Roo, Kiro and Windsurf", withEntry({ disabledTools: ["drop"] }), "read read.all"],
  ["Copilot", withEntry({ tools: ["read"] }), "read"],
  ["Copilot, all", withEntry({ tools: "*" }), "read read.all drop"],
  ["Claude Code", beside({ permissions: { deny: ["mcp__db__read_all", "mcp__dbx", "Bash(*)"] } }), "read drop"],
  ["Claude Code, the server", beside({ permissions: { deny: ["mcp__db"] } }), ""],
  ["OpenCode", beside({ tools: { "db*": false, "db_read*": true, write: false } }), "read read.all"],
  ["OpenCode, in any server", beside({ permission: { "*": "ask", "*_drop": "deny" } }), "read read.all"],
  ["OpenCode, in both places", beside({ tools: { db_drop: false }, permission: { "*": "ask" } }), "read read.all"],
  ["OpenCode, on again", beside({ permission: { "*": "deny", "db_*": "allow" } }), "read read.all drop"],
  ["OpenCode 2", beside({ permissions: [denial("db_read*"), denial("other_*")] }), "drop"],
])("the tools that were off stay off: %s", (_, config, on) => {
  const [{ tool_filter = {} }] = read(config).servers;
  expect(["read", "read.all", "drop"].filter((tool) => isOffered(tool_filter, tool)).join(" ")).toBe(on);
});

test.each([{ blockedTools: ["drop"] }, { excludeTools: { drop: true } }, { sandboxEnabled: true }])(
  "an entry is not imported without its guard %j",
  (guard) => expect(reasons(read(withEntry(guard)))).toEqual(["db: invalid"]),
);

test("a number keeps its digits", () => {
  const text = '{"a": {"command": "x", "args": [1.10], "env": {"ID": 7205759403792793607}, "timeout": 6e4}}';
  expect(read(text).servers).toMatchObject([{ args: ["1.10"], env: { ID: "7205759403792793607" }, timeout_ms: 60000 }]);
});
