import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { privateUsrFiles } from "./host-files.js";

test("what is private in /usr is found at any depth, apart from the distribution's programs", async () => {
  const usr = mkdtempSync(join(tmpdir(), "coppice-usr-"));
  onTestFinished(() => rmSync(usr, { recursive: true }));
  const modes = {
    "local/lib/a/b/c/key": 0o600,
    "local/bin/backup": 0o700,
    "share/app/key": 0o640,
    "share/app/readme": 0o644,
    "share/shut/file": 0o644,
    "sbin/tool": 0o750,
    "src/hidden-anyway": 0o600,
  };
  for (const [path, mode] of Object.entries(modes)) {
    mkdirSync(dirname(join(usr, path)), { recursive: true });
    writeFileSync(join(usr, path), "", { mode });
  }
  chmodSync(join(usr, "share/shut"), 0o750);
  expect((await privateUsrFiles(usr)).sort()).toEqual([
    "local/bin/backup",
    "local/lib/a/b/c/key",
    "share/app/key",
    "share/shut",
  ]);
});
