import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { Coppice } from "../src/sdk/index.js";
import { send } from "./support/rest.js";
import { eventually, freshHome, inEachMode, inMode, sh, startServer } from "./support/server.js";
import { hasOneUser } from "./support/subordinate.js";

const tree = (app) => sh(app, "find . -mindepth 1 -printf '%P %y %m\\n' | sort; grep -r '' . | sort");
const stages = (app) => sh(app, "find . -name '.coppice-*'");

async function archiveOf(app, script) {
  await sh(app, `rm -rf /tmp/made; mkdir /tmp/made; cd /tmp/made; ${script}`);
  return buffer(app.files.downloadArchive("/tmp/made"));
}

inEachMode("transfers", (as, testOnce) => {
  let server;
  let app;
  beforeAll(async () => {
    server = await startServer({ as });
    app = await server.client.create();
  });
  beforeEach(() => sh(app, "cd; rm -rf work; mkdir work"));
  afterAll(() => server.close());

  /** An upload that has reached the guest, and goes no further. */
  async function halfWay(method, path, start) {
    const source = new PassThrough();
    source.write(start);
    const outcome = app.files[method](path, source).catch((error) => error);
    await eventually(async () => expect(await stages(app)).not.toBe(""));
    return { source, outcome };
  }

  test("10 MB of random bytes come back identical", async () => {
    const bytes = randomBytes(10_000_000);
    expect(await app.files.write("a/b/c", bytes)).toEqual({ path: "/root/work/a/b/c", bytes: 1e7, created: true });
    await app.pause();
    expect((await buffer(app.files.download("a/b/c"))).equals(bytes)).toBe(true);
  });

  test("a change keeps a file's mode and owner, and goes through symlinks as the guest sees them", async () => {
    const owner = (await hasOneUser(server)) ? "0:0" : "12:34";
    await sh(app, `mkdir d real; cd d; echo old | tee f ../real/g; chown ${owner} f ../real/g; chmod 4750 f ../real/g`);
    await sh(app, `ln -s /root/work/real/g d/g; ln -s real d/dir; ln -s ${server.dir}/escape out`);
    const facts = () => sh(app, "stat -c '%a %u:%g' d/f real/g; cat d/f real/g");
    const expected = (text) => `4750 ${owner}\n4750 ${owner}\n${text}\n${text}`;
    for (const path of ["d/f", "d/g"]) await app.files.write(path, "written\n", { mode: "600" });
    for (const path of ["d/f", "d/g"]) await app.files.edit(path, "written", "edited");
    expect(await facts()).toBe(expected("edited"));
    await app.files.uploadArchive("d", await archiveOf(app, "echo sent | tee f g"));
    expect(await facts()).toBe(expected("sent"));
    await app.files.write("out", "x");
    expect([await sh(app, "cat out"), readdirSync(server.dir)]).toEqual(["x", ["home"]]);
  });

  test("a write that cannot be made names the cause, and leaves nothing", async () => {
    await sh(app, "mkdir d; echo a >f; mkfifo pipe; ln -s loop loop");
    const before = await tree(app);
    const causes = {
      d: "is_a_directory",
      "new/": "is_a_directory",
      "f/x/y": "not_a_directory",
      pipe: "not_a_regular_file",
      loop: "invalid_path",
      ["x".repeat(300)]: "invalid_path",
      "/dev/null": "not_a_regular_file",
      "/sys/x": "file_read_only",
    };
    for (const [path, code] of Object.entries(causes)) {
      await expect(app.files.write(path, Buffer.alloc(3_000_000)), path).rejects.toMatchObject({ code });
    }
    expect(await tree(app)).toBe(before);
  });

  test("an archive that clashes, or is not whole, changes nothing", async () => {
    await sh(app, "mkdir -p d/z/clash; echo old >d/a");
    const before = await tree(app);
    const archive = await archiveOf(app, "mkdir z; echo new | tee a z/clash");
    await expect(app.files.uploadArchive("d", archive)).rejects.toThrow(/is_a_directory: \/root\/work\/d\/z\/clash/);
    for (const bytes of [archive.subarray(0, 512), Buffer.alloc(0), Buffer.alloc(9000, "no tar")]) {
      await expect(app.files.uploadArchive("d", bytes)).rejects.toMatchObject({ code: "invalid_archive" });
    }
    expect(await tree(app)).toBe(before);
  });

  testOnce("an upload that is cut by its client, a pause or the server's death leaves the old state", async () => {
    await sh(app, "mkdir d; echo old | tee f d/f");
    const before = await tree(app);
    const archive = await archiveOf(app, "echo new >f");
    const cuts = [
      (source) => source.destroy(new Error("cut")),
      () => app.pause(),
      async () => {
        await server.kill();
        await server.start();
      },
    ];
    const uploads = [
      ["write", "f", "new"],
      ["uploadArchive", "d", archive],
    ];
    for (const cut of cuts) {
      for (const upload of uploads) {
        const { source, outcome } = await halfWay(...upload);
        await cut(source);
        expect(await outcome).toBeInstanceOf(Error);
        await eventually(async () => expect(await tree(app)).toBe(before), 5000);
      }
    }
  });

  testOnce("a download that is cut fails, and one that its client leaves ends in the guest", async () => {
    await sh(app, "truncate -s 1G big");
    const left = app.files.download("big");
    await left.next();
    await left.return();
    await eventually(async () => expect(await sh(app, "grep -lx cat /proc/*/comm || :")).toBe(""));
    const cut = app.files.download("big");
    await cut.next();
    await app.pause();
    await expect(buffer(cut)).rejects.toThrow(/download of big broke off/);
    const refused = await send(server, "GET", `/workspaces/${app.id}/files/content?path=/dev/zero`);
    expect([refused.status, (await refused.json()).error]).toEqual([409, "not_a_regular_file"]);
  });
});

inMode("root", "a full disk", () => {
  test("is named, leaves the old state whole, and gets its space back", async () => {
    const server = await freshHome({ env: { COPPICE_DISK_FLOOR: "0" } });
    onTestFinished(() => server.close());
    const { command, args, ...options } = server.command(["serve", "--json", "--port", "0"]);
    const script = 'mkdir home; mount -t tmpfs -o size=88m none home; exec "$@"';
    const child = spawn("unshare", ["--mount", "sh", "-ec", script, "sh", command, ...args], options);
    await once(child.stdout, "data");
    const client = new Coppice({ env: { COPPICE_HOME: `/proc/${child.pid}/root${server.home}` } });
    try {
      const app = await client.create();
      await sh(app, "mkdir -p work/d; cd work; echo old | tee f d/f; seq 1000000 >/tmp/text; truncate -s 80M /tmp/big");
      const before = await tree(app);
      const full = { code: "workspace_disk_full", status: 507 };
      await expect(app.files.write("f", Buffer.alloc(80e6))).rejects.toMatchObject(full);
      await expect(app.files.uploadArchive("d", app.files.downloadArchive("/tmp"))).rejects.toMatchObject(full);
      await sh(app, "cat /dev/zero >/tmp/filler 2>&- || truncate -s -2M /tmp/filler");
      await expect(app.files.edit("/tmp/text", "\n77\n", "\n")).rejects.toMatchObject(full);
      expect([await tree(app), await sh(app, "wc -l </tmp/text; ls -A /tmp")]).toEqual([
        before,
        "1000000\nbig\nfiller\ntext",
      ]);
      await app.files.write("f", Buffer.alloc(500_000));
    } finally {
      await Promise.all([once(child, "exit"), client.stopServer()]);
    }
  });
});
