import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually, inEachMode, sh, startServer } from "./support/server.js";

/** An archive from Python's tarfile, which writes whatever it is told to. */
function tarOf(entries) {
  const script = `import json, sys, tarfile
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", format=tarfile.PAX_FORMAT) as tar:
    for fields in json.loads(sys.argv[1]):
        entry = tarfile.TarInfo()
        for key, value in fields.items(): setattr(entry, key, value.encode() if key == "type" else value)
        tar.addfile(entry)`;
  return execFileSync("python3", ["-c", script, JSON.stringify(entries)]);
}

function exportOf(tar, manifest = {}, beforeDigest = "") {
  const head = `coppice-export 1\n${JSON.stringify({ name: "made", image_fingerprint: "other", services: [], ...manifest })}\n`;
  const body = Buffer.concat([Buffer.from(head), gzipSync(tar), Buffer.from(beforeDigest)]);
  return Buffer.concat([body, Buffer.from(`sha256:${createHash("sha256").update(body).digest("hex")}\n`)]);
}

const dir = (name, more = {}) => ({ name, type: "5", mode: 0o755, ...more });
const symlink = (name, linkname) => ({ name, type: "2", linkname });
const link = (name, linkname) => ({ name, type: "1", linkname });

inEachMode("imports of bad files", (as) => {
  let server;
  let good;
  let outside;
  beforeAll(async () => {
    server = await startServer({ as });
    const app = await server.client.create({ name: "app" });
    await sh(app, "head -c 300000 /dev/urandom >/random");
    good = await buffer(await server.client.exports.export("app"));
    outside = join(server.dir, "outside");
    mkdirSync(outside);
    writeFileSync(join(outside, "secret"), "");
    execFileSync("chown", ["-R", `--reference=${server.dir}`, outside]);
  });
  afterAll(() => server.close());

  const state = async () => ({
    workspaces: (await server.client.list()).map(({ name }) => name),
    disk: ["layers", "scratch"].map((name) => readdirSync(join(server.home, "disk", name))),
    outside: execFileSync("find", [outside, "-printf", "%p %m %n %U %C@\\n"], { encoding: "utf8" }),
  });
  async function expectRefusal(file, message, name = "new") {
    const before = await state();
    await expect(server.client.exports.import(file, { name })).rejects.toThrow(message);
    await eventually(async () => expect(await state()).toEqual(before), 5000);
  }
  const replaced = (from, to) => Buffer.from(good.toString("latin1").replace(from, to), "latin1");

  test("a foreign, newer, cut or altered file is refused with its cause, and leaves nothing", async () => {
    for (const file of [Buffer.alloc(0), gzipSync(tarOf([])), Buffer.alloc(5_000_000)])
      await expectRefusal(file, "not_an_export");
    await expectRefusal(replaced("export 1", "export 3"), "export_too_new");
    await expectRefusal(replaced(/\n/g, "\r\n"), "line ends were converted");
    await expectRefusal(replaced('"app"', '"ppa"'), "does not match its digest");
    for (const length of [30, 200, 150_000, good.length - 72, good.length - 1]) {
      await expectRefusal(good.subarray(0, length), /export_damaged.*cut short/);
    }
    for (const at of [100, 150_000, good.length - 75, good.length - 5]) {
      await expectRefusal(Buffer.from(good).fill(good[at] ^ 1, at, at + 1), "export_damaged");
    }
    await expectRefusal(Buffer.concat([good, good]), "export_damaged");
    await expectRefusal(exportOf(tarOf([]), {}, "junk".repeat(200_000)), "export_damaged");
    await expectRefusal(exportOf(tarOf([{ name: "a" }]).subarray(0, 512)), "ends early");
    await expectRefusal(exportOf(tarOf([]), { services: [{ name: "web", argv: [] }] }), "services.0.argv");
  });

  test("a taken name is refused before the file is read, and an upload that breaks leaves nothing", async () => {
    async function* stalled() {
      yield good.subarray(0, 200_000);
      await new Promise(() => {});
    }
    await expectRefusal(stalled(), "name_taken", "app");
    await expect(server.client.exports.import(stalled())).rejects.toThrow("name_taken");
    async function* broken() {
      yield good.subarray(0, 200_000);
      await eventually(() => expect(readdirSync(join(server.home, "disk/scratch"))).toHaveLength(1));
      throw new Error("unplugged");
    }
    await expectRefusal(broken(), "unplugged");
  });

  test("an archive can touch nothing outside its layer, and can make no device", async () => {
    const cases = [
      ["no plain path", { name: `${outside}/new` }],
      ["no plain path", { name: "../../../../../outside/new" }],
      ["no plain path", link("a", "../../../../../outside/secret")],
      ["no plain path", dir("a"), { name: "a/.wh..." }],
      ["does not follow its directory", symlink("a", outside), { name: "a/new" }],
      ["is there twice", symlink("a", outside), dir("a")],
      ["is there twice", symlink("a", `${outside}/secret`), { name: "a" }],
      ["is there twice", symlink("usr", outside)],
      ["links to no earlier file", symlink("a", outside), link("b", "a/secret")],
      ["has a mount", symlink("proc", outside)],
      ["hides what a workspace needs", { name: ".wh.usr" }],
      ["hides what a workspace needs", { name: ".wh..wh..opq" }],
      ["is a device", { name: "null", type: "3", devmajor: 1, devminor: 3 }],
      ["owner that no workspace has", { name: "a", uid: 2 ** 32 - 1_900_000_000 }],
      ["too long a name", { name: "a".repeat(256) }],
      ["oversized header", { name: "a".repeat(70_000) }],
    ];
    for (const [message, ...entries] of cases) await expectRefusal(exportOf(tarOf(entries)), message);
  });

  test("an archive chooses no overlay attribute, and makes nothing setuid to a user of the host", async () => {
    const attributes = ["trusted", "user"].map((space) => [`SCHILY.xattr.${space}.overlay.opaque`, "y"]);
    const entries = [dir("etc", { pax_headers: Object.fromEntries(attributes) }), { name: "etc/setuid", mode: 0o6755 }];
    const made = await server.client.exports.import(exportOf(tarOf(entries)));
    expect(await sh(made, "ls /etc/passwd /etc/setuid")).toBe("/etc/passwd\n/etc/setuid");
    const onHost = execFileSync("find", [join(server.home, "disk/layers"), "-name", "setuid", "-printf", "%m %U"]);
    expect(String(onHost)).toMatch(as === "root" ? /^6755 1900000000$/ : /^755 /);
    expect((await made.status()).image.changed).toBe(true);
  });
});
