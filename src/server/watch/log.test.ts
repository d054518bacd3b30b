import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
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

test("the home's log is moved aside once it is full, and any other file is left to grow", () => {
  const dir = mkdtempSync(join(tmpdir(), "coppice-log-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const [own, other, full] = [join(dir, "server.log"), join(dir, "other.log"), 8 * 2 ** 20];
  for (const file of [own, other]) writeFileSync(file, Buffer.alloc(full), { mode: 0o600 });
  for (const file of [other, own]) {
    const fd = openSync(file, "a");
    const log = openLog("info", fd, own);
    for (const line of ["one", "two"]) log.error(line);
    closeSync(fd);
  }
  expect(readFileSync(own, "utf8").match(/^\{.*"(one|two)"\}$/gm)).toHaveLength(2);
  expect(statSync(own).size).toBeLessThan(1000);
  expect(statSync(`${own}.1`)).toMatchObject({ size: full, mode: 0o100600 });
  expect(statSync(other).size).toBeGreaterThan(full);
});
