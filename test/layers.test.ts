import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findPrograms } from "../src/sandbox/programs.js";
import { eventually, inEachMode, inMode, modes, sh, startServer } from "./support/server.js";

const { SEED = 20_261_225, RUNS = 2 } = process.env;
const path = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
const change = fc.oneof(
  fc.tuple(path, fc.nat(99)).map(([file, text]) => `mkdir -p ${file}; echo ${text} >${file}/f${text % 3}`),
  fc.tuple(path, fc.nat(99)).map(([file, text]) => `rm -rf ${file}; echo ${text} >${file}`),
  path.map((file) => `rm -rf ${file}`),
  path.map((file) => `rm -rf ${file}; mkdir ${file}`),
  path.map((file) => `rm -f ${file}/f0 ${file}/f1`),
  path.map((file) => `chmod 750 ${file}`),
  fc.tuple(path, fc.nat(9)).map(([dir, digit]) => `[ -f ${dir}/f0 ] && printf ${digit} 1<>${dir}/f0`),
  fc.tuple(path, path).map(([dir, target]) => `ln -sfT ${target} ${dir}/link`),
  path.map((dir) => `mv ${dir}/f1 ${dir}/.wh.f2`),
  { weight: 3, arbitrary: fc.tuple(path, path).map(([from, to]) => `[ -e ${to} ] || mv ${from} ${to}`) },
);
const stayBusy = "sleep 300 >/dev/null 2>&1 &";
/** A capture is a delta only while that costs less than a whole copy. */
const ballast = "head -c 2000000 /dev/zero >/ballast";
const moves = {
  "fork while busy": 6,
  "go on in a fork": 2,
  pause: 2,
  fork: 1,
  snapshot: 2,
  rewind: 1,
  "delete a relative": 2,
  "go on in an import": 1,
};
const step = fc.record({
  changes: fc.array(change, { minLength: 1, maxLength: 4 }),
  move: fc.oneof(...Object.entries(moves).map(([move, weight]) => ({ weight, arbitrary: fc.constant(move) }))),
  pick: fc.nat(99),
});
const seed = "for d in a/a a/b b/a b/b/c; do mkdir -p $d; for f in 0 1 2; do echo $d >$d/f$f; done; done";
const listing = "find . -mindepth 1 -printf '%p %y %m %l\\n' | LC_ALL=C sort; grep -r . . | LC_ALL=C sort";

inEachMode("layers", (as) => {
  let server;
  beforeAll(async () => {
    // With so short a limit, nearly every boot merges, over one layer that is kept.
    server = await startServer({ as, env: { COPPICE_MAX_LAYERS: "4" } });
  });
  afterAll(() => server.close());
  const depth = async (workspace) =>
    (await sh(workspace, "grep ' / overlay' /proc/mounts")).match(/\/layers\//g)?.length ?? 0;

  const layersOnDisk = () => readdirSync(join(server.home, "disk/layers"));

  async function follow(steps) {
    const onHost = (cwd, script) =>
      execFileSync("sh", ["-c", `umask 022; ${script}`], { cwd, encoding: "utf8", stdio: "pipe" }).trim();
    const copyOf = (dir) => {
      const copy = mkdtempSync(join(server.dir, "model-"));
      if (dir) onHost(dir, `cp -a . ${copy}`);
      return copy;
    };
    const check = async (workspace, model) =>
      expect(await sh(workspace, `cd /t; ${listing}; true`)).toBe(onHost(model, `${listing}; true`));

    const { client } = server;
    let workspace = await client.create();
    let model = copyOf();
    let isBusy = false;
    let imports = 0;
    const relatives = [];
    const snapshots = [];
    const leave = (other) => relatives.push({ workspace: other, model: copyOf(model) });
    const goOnIn = (next) => {
      leave(workspace);
      [workspace, isBusy] = [next, false];
    };
    const make = {
      "fork while busy": async () => leave(await workspace.fork()),
      fork: async () => leave(await workspace.fork()),
      "go on in a fork": async () => goOnIn(await workspace.fork()),
      async "go on in an import"() {
        const file = await client.exports.export(workspace.name);
        goOnIn(await client.exports.import(file, { name: `imported-${++imports}` }));
      },
      async pause() {
        await workspace.pause();
        isBusy = false;
      },
      snapshot: async () => snapshots.push({ workspace, id: (await workspace.snapshot()).id, model: copyOf(model) }),
      async rewind(pick) {
        const own = snapshots.filter((snapshot) => snapshot.workspace === workspace);
        if (own.length === 0) return make.snapshot();
        const target = own[pick % own.length];
        snapshots.push({ workspace, id: (await workspace.rewind(target.id)).saved.id, model });
        [model, isBusy] = [copyOf(target.model), false];
      },
      async "delete a relative"(pick) {
        for (const gone of relatives.splice(pick % relatives.length, 1)) await gone.workspace.delete();
      },
    };

    for (const { changes, move, pick } of [{ changes: [seed], move: "snapshot" }, ...steps]) {
      const script = `${changes.join("; ")}; true`;
      const getsBusy = move === "fork while busy" && !isBusy;
      isBusy ||= getsBusy;
      onHost(model, script);
      const start = `mkdir -p /t; cd /t; date +%N >/stamp; ${getsBusy ? `${ballast}; ${stayBusy}` : ""}`;
      await workspace.run(["sh", "-c", `${start} ${script}`]);
      await make[move](pick);
      await check(workspace, model);
    }

    leave(workspace);
    for (const { workspace: owner, id, model } of snapshots) {
      if (!relatives.some((relative) => relative.workspace === owner)) continue;
      relatives.push({ workspace: await owner.fork(undefined, { snapshot: id }), model });
    }
    // Each is checked after those before it have been deleted, and their layers collected.
    for (const relative of relatives) {
      await check(relative.workspace, relative.model);
      await relative.workspace.delete();
    }
    expect(layersOnDisk()).toEqual([]);
  }

  test(
    "files are those of a plain directory, through pauses, forks, snapshots, rewinds, merges, deletions and imports",
    async () => {
      const property = fc.asyncProperty(fc.array(step, { minLength: 16, maxLength: 22 }), follow);
      await fc.assert(property, { seed: Number(SEED) + modes.indexOf(as), numRuns: Number(RUNS), endOnFailure: true });
      expect(server.log).toBe("");
    },
    Number(RUNS) * 90_000,
  );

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
