import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findPrograms } from "../src/sandbox/programs.js";
import { ballast, checkSequences, startMergingServer, stayBusy, title } from "./support/layer-property.js";
import { eventually, inEachMode, inMode, sh, startServer } from "./support/server.js";

inEachMode("layers", (as) => {
  let server;
  beforeAll(async () => {
    server = await startMergingServer(as);
  });
  afterAll(() => server.close());
  const depth = async (workspace) =>
    (await sh(workspace, "grep ' / overlay' /proc/mounts")).match(/\/layers\//g)?.length ?? 0;

  // layer-sequences.test.ts has many more.
  test(title, () => checkSequences(server, 20_261_225, 2), 180_000);

  test("later forks of a busy workspace store only what changed, and survive the deletion of the earlier ones", async () => {
    const app = await server.client.create();
    const files = "mkdir -p /t/d /t/gone; cd /t; touch d/a d/b gone/c; echo 1 >one; ln one d/same";
    await sh(app, `${files}; ${ballast}; sleep 0.05; ${stayBusy}`);
    await (await app.fork()).delete();
    const usage = async () => (await server.client.diskUsage()).total_bytes;
    const before = await usage();
    expect(before).toBeGreaterThan(4_000_000);

    const look = `cd /t; find . -printf '%p %y %m %s %T@ %n\\n' | grep -av ' d ' | sort; stat -c '%n %a %y' . d; cat one; ls / /etc`;
    const odd = `mkdir "$(printf 'x\\377\\n y')"; echo odd >"$(printf 'x\\377\\n y/-\\376')"`;
    for (const change of ["echo 2 >one", "rm -r d/a gone /etc/hostname /mnt; chmod 700 d", `${odd}; mkfifo gone`]) {
      await sh(app, `cd /t; ${change}`);
      expect(await sh(await app.fork(), look)).toBe(await sh(app, look));
    }
    expect((await usage()) - before).toBeLessThan(1_000_000);

    await sh(app, "mv /t/d /t/e; mv /t/e/b /t/b; mkdir /t/d");
    expect(await sh(await app.fork(), look)).toBe(await sh(app, look));
    await app.pause();
    expect(readdirSync(join(server.home, "disk/scratch"))).toEqual([]);
  });

  test("a fork sees a write through a mapping, to a page that was dirty at the fork before", async () => {
    const app = await server.client.create();
    const writer = `import mmap, os, time
page = mmap.mmap(os.open("/mapped", os.O_RDWR), 1)
while True:
    page[0:1] = open("/dev/shm/wanted", "rb").read(1) or page[0:1]
    time.sleep(0.01)`;
    await sh(app, `${ballast}; printf 0 | tee /mapped >/dev/shm/wanted; python3 -c '${writer}' >/dev/null 2>&1 &`);
    for (const digit of ["1", "2", "3"]) {
      await sh(app, `printf ${digit} >/dev/shm/wanted`);
      await eventually(async () => expect(await sh(app, "sleep 0.05; cat /mapped")).toBe(digit));
      expect(await sh(await app.fork(), "cat /mapped")).toBe(digit);
    }
    await app.pause();
  });

  test("a merge keeps changes to the image's own files, and shows no trace of a file that came and went", async () => {
    const app = await server.client.create();
    const steps = [
      "true",
      "mkdir /etc/new; touch /etc/new/gone /etc/new/stays",
      "rm /etc/new/gone /etc/hostname",
      "mv /etc/pam.d /etc/moved",
    ];
    const look = "ls /etc/new /etc/moved; test ! -e /etc/hostname; test ! -e /etc/pam.d; stat -c '%a %U' /tmp /etc/new";
    for (const script of steps) {
      await sh(app, `date +%N >/stamp; ${script}`);
      await app.pause();
    }
    const expected = await sh(app, look);
    for (let round = 0; round < 6; round++) {
      await sh(app, "date +%N >/stamp");
      await app.pause();
    }
    expect([await sh(app, look), expected.includes("gone")]).toEqual([expected, false]);
    expect(await depth(app)).toBeLessThanOrEqual(4);
  });
});

inMode("root", "a full disk", () => {
  test("refuses a capture and an import cleanly, allows a pause, and loses nothing", async () => {
    const node = join(mkdtempSync(join(tmpdir(), "coppice-small-")), "node");
    const small = "$COPPICE_HOME/disk";
    const mountAndRun = `mkdir -p -m 700 $COPPICE_HOME ${small}; mount -t tmpfs small ${small}; exec ${process.execPath} "$@"`;
    writeFileSync(node, `#!/bin/sh\nexec unshare --mount sh -ec '${mountAndRun}' sh "$@"\n`, { mode: 0o755 });
    const server = await startServer({ as: "root", node, env: { COPPICE_DISK_FLOOR: "0" } });
    try {
      const { client } = server;
      const leave20MiB = () => {
        const resize = `cd ${server.home}; mount -o remount,size=$(($(du -sk disk | cut -f1) + 20480))k disk`;
        execFileSync(findPrograms(process.env).nsenter, [`--target=${server.pid}`, "--mount", "sh", "-ec", resize]);
      };
      leave20MiB();
      const app = await client.create();
      const sum = await sh(app, `head -c 12M /dev/urandom >/large; cksum /large; ${stayBusy}`);
      await expect(app.fork()).rejects.toThrow("workspace_disk_full");
      expect(await sh(app, "ps -o stat= -C sleep")).toMatch(/^S/);
      await app.pause();
      const file = await buffer(await client.exports.export(app.name));
      await expect(client.exports.import(file, { name: "copy" })).rejects.toThrow("workspace_disk_full");
      expect((await client.list()).map(({ name }) => name)).toEqual([app.name]);

      // What the failures had written is free again.
      expect(Number(await sh(app, "cat /dev/zero >/filler || wc -c </filler"))).toBeGreaterThan(7_000_000);
      await app.pause();
      await expect(app.run(["true"])).rejects.toThrow("workspace_disk_full");
      leave20MiB();
      expect(await sh(app, "cksum /large")).toBe(sum);
    } finally {
      await server.close();
      rmSync(dirname(node), { recursive: true });
    }
  });
});
