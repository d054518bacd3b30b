import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openLog } from "./log.js";

test("an error is written at once, after the lines before it, and without the token that it quotes", () => {
  const dir = mkdtempSync(join(tmpdir(), "coppice-log-"));
  const fd = openSync(join(dir, "log"), "w");
  const log = openLog("info", fd);
  log.info("before");
  log.error({ err: new Error(`No such thing as cpb_${"sesame-_".repeat(5)}.sesame, sorry`) }, "failed");
  const written = readFileSync(join(dir, "log"), "utf8");
  closeSync(fd);
  rmSync(dir, { recursive: true });
  expect(written).not.toContain("sesame");
  expect(written.split("\n", 2).map((line) => JSON.parse(line))).toMatchObject([
    { level: "info", msg: "before" },
    { level: "error", err: { message: "No such thing as [token], sorry" } },
  ]);
});
