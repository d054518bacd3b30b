import { createHash } from "node:crypto";
import { chmodSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { shippedSettings } from "./host-packages.js";

test("of a package's settings, a guest gets only those that are public and unchanged", () => {
  const root = mkdtempSync(join(tmpdir(), "coppice-packages-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  chmodSync(root, 0o755);
  const write = (path: string, text: string, mode = 0o644) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text, { mode });
  };
  write("etc/init.d/kept", "shipped", 0o755);
  write("etc/edited", "password=hush");
  write("etc/private", "shipped", 0o640);
  write("etc/closed/inner", "shipped");
  chmodSync(join(root, "etc/closed"), 0o750);
  write("etc/ssh/ssh_config", "shipped");
  symlinkSync("private", join(root, "etc/link"));
  const md5 = createHash("md5").update("shipped").digest("hex");
  const names = ["init.d/kept", "edited", "private", "closed/inner", "ssh/ssh_config", "link", "deleted"];
  write("var/lib/dpkg/status", `Package: one\nConffiles:\n${names.map((name) => ` /etc/${name} ${md5}\n`).join("")}`);

  expect(shippedSettings(root)).toEqual([{ path: "/etc/init.d/kept", content: Buffer.from("shipped"), mode: 0o755 }]);
});
