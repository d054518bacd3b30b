import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { resolveInLayer } from "./skeleton-paths.js";

test("a link in a layer leads where it would in a guest, and never out of the layer", () => {
  const dir = mkdtempSync(join(tmpdir(), "coppice-layer-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  mkdirSync(join(dir, "root/etc"), { recursive: true });
  const links = {
    absolute: "/etc/pki",
    up: "../../../../../tmp",
    usr: "/usr/share",
    chain: "absolute/tls",
    self: "self",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(dir, "root/etc", name));
  const resolved = (name) => resolveInLayer(dir, `/etc/${name}/file`).replace(dir, "");
  expect(["plain", "absolute", "up", "usr", "chain"].map(resolved)).toEqual([
    "/root/etc/plain/file",
    "/root/etc/pki/file",
    "/root/tmp/file",
    "/usr/share/file",
    "/root/etc/pki/tls/file",
  ]);
  expect(() => resolved("self")).toThrow("circle");
});
