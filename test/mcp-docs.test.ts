import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const check = (page) =>
  spawnSync(process.execPath, ["scripts/tool-reference.js", "--check", page], { encoding: "utf8" });

test("the tool reference in the docs matches the declarations", () => {
  expect(check("docs/mcp.md")).toMatchObject({ status: 0, stderr: "" });
});

test("a stale tool reference is caught", () => {
  const dir = mkdtempSync(join(tmpdir(), "coppice-docs-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const page = join(dir, "mcp.md");
  writeFileSync(page, readFileSync("docs/mcp.md", "utf8").replace("| `argv` |", "| `command` |"));
  expect(check(page)).toMatchObject({ status: 1, stderr: expect.stringContaining("is stale") });
});
