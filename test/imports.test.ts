import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";

const root = fileURLToPath(new URL("..", import.meta.url));
const folders = ["contract", "sdk", "mcp", "cli", "sandbox", "core", "server"];
const use = (path) => `export { value } from "${path}";`;

// [the file, its text, the rule that it breaks]
const forbidden = [
  ["contract/to-sdk", use("../sdk/leaf.js"), "contract-imports-one-way"],
  ["sdk/to-core", use("../core/leaf.js"), "sdk-imports-one-way"],
  ["sdk/to-a-type-of-core", 'export type { Value } from "../core/leaf.js";', "sdk-imports-one-way"],
  ["mcp/to-server", use("../server/leaf.js"), "mcp-imports-one-way"],
  ["cli/to-sandbox", use("../sandbox/leaf.js"), "cli-imports-one-way"],
  ["cli/lazily-to-another-file", 'await import("../server/leaf.js");', "cli-imports-one-way"],
  ["cli/eagerly-to-launch", use("../server/launch.js"), "cli-loads-entries-lazily"],
  ["cli/eagerly-to-mcp", use("../mcp/main.js"), "cli-loads-entries-lazily"],
  ["cli/to-koffi", 'import "koffi";', "clients-load-no-native-module"],
  ["sdk/to-libsql", 'await import("libsql");', "clients-load-no-native-module"],
  ["sandbox/to-core", use("../core/leaf.js"), "sandbox-imports-one-way"],
  ["core/to-server", use("../server/leaf.js"), "core-imports-one-way"],
  ["server/to-cli", use("../cli/leaf.js"), "server-imports-one-way"],
  ["core/cycle", use("./cycle-back.js"), "no-cycles"],
  ["core/to-nowhere", use("./nowhere.js"), "imports-resolve"],
  ["unlisted/to-core", use("../core/leaf.js"), "folder-has-a-layer"],
];

const allowed = {
  "cli/lazy":
    'await import("../server/launch.js"); await import("../server/doctor.js"); await import("../mcp/main.js");',
  "cli/down": 'import "../sdk/leaf.js"; import "../contract/leaf.js";',
  "server/down": 'import "../core/leaf.js"; import "../mcp/leaf.js"; import "../sdk/leaf.js";',
  "core/down": 'import "../sandbox/leaf.js"; import "../contract/leaf.js"; import "libsql";',
  "sandbox/down": 'import "../contract/leaf.js"; import "koffi";',
};

let project: string;
let check: { status: number | null; stdout: string };

beforeAll(() => {
  project = mkdtempSync(join(tmpdir(), "coppice-imports-"));
  symlinkSync(join(root, "node_modules"), join(project, "node_modules"));
  const leaves = [...folders.map((folder) => `${folder}/leaf`), "server/launch", "server/doctor", "mcp/main"];
  for (const [file, text] of [
    ...leaves.map((leaf) => [leaf, "export const value = 1; export type Value = 1;"]),
    ["core/cycle-back", use("./cycle.js")],
    ...Object.entries(allowed),
    ...forbidden,
  ]) {
    const path = join(project, "src", `${file}.ts`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  const depcruise = join(root, "node_modules/.bin/depcruise");
  check = spawnSync(process.execPath, [depcruise, "src", "--config", join(root, ".dependency-cruiser.cjs")], {
    cwd: project,
    encoding: "utf8",
    env: { ...process.env, NO_COLOR: "1" },
  });
}, 60_000);

afterAll(() => rmSync(project, { recursive: true }));

test.each(forbidden)("src/%s fails the import check", (file, _text, rule) => {
  expect(check.stdout).toContain(`error ${rule}: src/${file}`);
});

test("the check fails for those imports and for no other", () => {
  // dependency-cruiser exits with the number of errors.
  expect(check.status, check.stdout).toBe(forbidden.length);
});
