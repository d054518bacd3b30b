import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { addCoppice } from "../src/cli/client-configs/add-coppice.js";
import { clients } from "../src/cli/client-configs/clients.js";
import { parseToml } from "../src/sdk/client-configs/syntax.js";

const fixture = (name) => readFileSync(new URL(`fixtures/client-configs/${name}.txt`, import.meta.url), "utf8");
const launch = { command: "/bin/node", args: ["/app/coppice.js", "mcp"], home: "/h", homeIsDefault: true };
const add = (text, name, more = {}) => addCoppice(text, clients[name], { ...launch, ...more });

describe.each([
  ["as it is", (text) => text],
  ["with a BOM and CRLF", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
])("a file %s", (_, saved) => {
  function becomes(name, before, after, change, more = {}) {
    expect(add(saved(before), name, more)).toMatchObject({ text: saved(after), change });
    expect(add(saved(after), name, more)).toMatchObject({ text: saved(after), change: "unchanged" });
  }

  test("in JSONC gains only the entry, in the file's indentation", () => {
    const before = fixture("opencode.jsonc");
    const entry = `
\t\t"coppice": {
\t\t\t"type": "local",
\t\t\t"command": [
\t\t\t\t"/bin/node",
\t\t\t\t"/app/coppice.js",
\t\t\t\t"mcp"
\t\t\t]
\t\t},`;
    becomes("opencode", before, before.replace("// for work", `// for work${entry}`), "added");
  });

  test("in TOML gains only the table, though a string looks like it", () => {
    const table = `
[mcp_servers.coppice]
command = "/bin/node"
args = ["/app/coppice.js", "mcp"]
tool_timeout_sec = 765
`;
    becomes("codex", fixture("codex.toml"), fixture("codex.toml") + table, "added");
  });

  test("in JSON with an older entry has only its paths changed", () => {
    const file = (command, args, home) => `{"mcpServers": {"coppice": {
  "type": "stdio", "command": "${command}", // mine
  "args": ${args}, "env": {"KEPT": "1"${home}}
}}}`;
    const after = file("/bin/node", '["/app/coppice.js", "mcp"]', ', "COPPICE_HOME": "/h"');
    becomes("cursor", file("coppice", '["mcp"]', ""), after, "updated", { homeIsDefault: false });
  });

  test.each([
    ["an inline table", 'env = { KEPT = "#1" } # mine', 'env = { KEPT = "#1", COPPICE_HOME = "/h" } # mine'],
    ["a table", '[mcp_servers.coppice.env]\nKEPT = "1"', '[mcp_servers.coppice.env]\nCOPPICE_HOME = "/h"\nKEPT = "1"'],
    ["a dotted key", "env.COPPICE_HOME = '/old'", 'env.COPPICE_HOME = "/h"'],
  ])("in TOML with an older entry and its env as %s has only its paths changed", (_kind, envBefore, envAfter) => {
    const file = (command, args, env) =>
      `${fixture("codex.toml")}[ mcp_servers.'coppice' ]\n  command = "${command}" # mine\nargs = ${args}\n${env}\n\n# next\n[tui]\n`;
    const after = file("/bin/node", '["/app/coppice.js", "mcp"]', envAfter);
    becomes("codex", file("coppice", '[\n"mcp",\n]', envBefore), after, "updated", { homeIsDefault: false });
  });
});

test("a comment at the end of the last entry's line stays with that entry", () => {
  const { text } = add('{\n    "servers": {\n        "a": {"command": "a"} // a, mine\n    }\n}', "vscode");
  expect(text).toContain('{"command": "a"}, // a, mine\n        "coppice": {\n            "type": "stdio",');
});

test("OpenCode 2's map is used where the file has it", () => {
  expect(Object.keys(JSON.parse(add('{"mcp": {"servers": {}}}', "opencode").text).mcp.servers)).toEqual(["coppice"]);
});

test("strict JSON stays strict, and loses no character", () => {
  const objects = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }));
  const indents = fc.constantFrom("", "  ", "    ", "\t");
  const property = fc.property(objects, fc.option(objects, { nil: undefined }), indents, (rest, mcpServers, indent) => {
    const before = JSON.stringify({ mcpServers, ...rest }, null, indent);
    const { text } = add(before, "claude");
    const coppice = { type: "stdio", command: launch.command, args: launch.args };
    expect(JSON.parse(text)).toEqual({
      ...JSON.parse(before),
      mcpServers: { ...JSON.parse(before).mcpServers, coppice },
    });
    expect([...text].reduce((left, character) => (left[0] === character ? left.slice(1) : left), before)).toBe("");
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("any path survives in TOML", () => {
  const home = 'C:\\Users\\zoë "the" #1\n$&';
  const { text } = add("# only a comment", "codex", { home, homeIsDefault: false });
  expect(parseToml(text).mcp_servers.coppice.env.COPPICE_HOME).toBe(home);
});

test.each([
  ["cursor", '{"mcpServers": {', /not valid JSON/],
  ["cursor", "[]", /not a JSON object/],
  ["cursor", '{"mcpServers": []}', /mcpServers is not an object/],
  ["cursor", '{"mcpServers": {}, "mcpServers": {}}', /cannot be edited safely/],
  ["cursor", '{"mcpServers": {"coppice": {"url": "https://x.example/mcp"}}}', /would be lost/],
  ["codex", "model = ", /not valid TOML/],
  ["codex", "[[mcp_servers]]\n", /cannot be edited safely/],
])("%s's file %j is refused", (name, text, cause) => {
  expect(() => add(text, name)).toThrow(cause);
});
