import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { constants, opendirSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { newLayerId } from "../../src/core/ids.js";
import { identify } from "../../src/sandbox/linux/process-id.js";
import { unpackedImage } from "../../src/sandbox/machine.js";
import { until } from "../fleet/machine/cases.js";

const hasEnded = (pid) => identify(pid) === undefined;
const fieldOf = (status, name) => new RegExp(`^${name}:\\s*(.*)$`, "m").exec(status)[1].trim();
const textOf = (call, path) => call("read", { path }).then((data) => data?.toString());

/** Whether it is still unsettled after a moment. That can only fail to find a fault, never invent one. */
const waits = (promise) => Promise.race([promise.then(() => false).catch(() => false), sleep(300, true)]);

/** A call that is in the middle of one turn, until `go`. */
async function halfWay({ caller, sh }, guest) {
  const input = new PassThrough();
  await sh(guest, "touch /dev/shm/wait");
  const calling = caller(guest)("halves", { path: "/halves", wait: "/dev/shm/wait" }, input);
  calling.catch(() => {});
  await until(() => textOf(caller(guest), "/halves"));
  return { calling, input, go: () => sh(guest, "rm /dev/shm/wait") };
}

export const cases = {
  async "it sees the guest's files and mounts, and the guest sees what it writes"({ boot, caller, sh }) {
    const guest = await boot();
    const call = caller(guest);
    for (const dir of ["/root", "/tmp", "/dev/shm", "/usr/local/mine"]) {
      if (dir.startsWith("/usr") && (await sh(guest, `mkdir -p ${dir} 2>/dev/null || echo no`))) continue;
      await call("save", { path: `${dir}/a/file`, data: dir });
      assert.equal(await sh(guest, `cat ${dir}/a/file; stat -c ' %u %g %a' ${dir}/a/file`), `${dir} 0 0 644`);
    }
    assert.deepEqual((await call("list", { path: "/../.." })).sort(), (await sh(guest, "ls -A /")).split("\n").sort());
    assert.equal(await textOf(call, "/proc/sys/kernel/hostname"), `${await sh(guest, "uname -n")}\n`);
    assert.deepEqual(await call("list", { path: "/proc/sys/net/ipv4/conf" }), ["all", "default", "lo"]);
    await assert.rejects(call("sync", ["writeFile", "/dev/init", ""]), { code: /EROFS|EACCES|ETXTBSY/ });
    await assert.rejects(call("sync", ["open", "/dev/tty", "r"]), { code: "ENXIO" });
  },

  async "it has a job's powers, holds nothing of the host's, and cannot be seen"({ boot, caller, sh }) {
    const guest = await boot();
    const call = caller(guest);
    await call("pooled", ["stat", "/"]).catch(() => {});
    const dir = `/proc/${await call("pid")}`;
    const [own, job] = [readFileSync(`${dir}/status`, "utf8"), await sh(guest, "cat /proc/self/status")];
    for (const name of ["CapEff", "CapPrm", "CapInh", "CapAmb", "NoNewPrivs", "Umask"])
      assert.equal(fieldOf(own, name), fieldOf(job, name), name);
    // The thread pool starts last, and /proc lists threads in the order of their starts.
    let pool;
    for await (const { name } of opendirSync(`${dir}/task`)) pool = name;
    assert.equal(fieldOf(readFileSync(`${dir}/task/${pool}/status`, "utf8"), "CapPrm"), fieldOf(job, "CapPrm"));

    for (const kind of ["user", "net", "ipc", "uts", "cgroup"])
      assert.equal(readlinkSync(`${dir}/ns/${kind}`), await sh(guest, `readlink /proc/self/ns/${kind}`));
    assert.equal(readlinkSync(`${dir}/ns/pid`), readlinkSync("/proc/self/ns/pid"));
    assert.equal(await call("stat", { path: "/proc/self" }), undefined);

    const guestMounts = (await sh(guest, "cut -d' ' -f1 /proc/self/mountinfo")).split("\n");
    for (const fd of readdirSync(`${dir}/fd`)) {
      const target = readlinkSync(`${dir}/fd/${fd}`);
      const mount = fieldOf(readFileSync(`${dir}/fdinfo/${fd}`, "utf8"), "mnt_id");
      assert.ok(/^(socket|pipe|anon_inode):/.test(target) || guestMounts.includes(mount), `${fd} is ${target}`);
    }
  },

  async "it runs as the image's user, with that user's groups, or as another when asked"(kit) {
    const { guests, caller, sh, layerOf, identity } = kit;
    const users = "echo ann:x:1500:1600::/:/bin/sh >>/etc/passwd; echo crew:x:1700:ann >>/etc/group";
    const guest = await kit.boot([await layerOf([], users)], undefined, undefined, { user: "ann" });
    const [call, asRoot] = [caller(guest), caller(guest, { user: "root" })];
    await call("save", { path: "/tmp/mine", data: "" });
    await asRoot("save", { path: "/tmp/roots", data: "secret", mode: 0o600 });
    const ids = guests.idCount > 1 ? "1500 1600" : "0 0";
    assert.equal(await sh(guest, "stat -c '%u %g' /tmp/mine /tmp/roots"), `${ids}\n0 0`);
    await assert.rejects(caller(guest, { user: "nobody-here" })("pid"), /there is no user "nobody-here"/);
    if (identity.idCount === 1) return;

    await assert.rejects(call("read", { path: "/tmp/roots" }), { code: "EACCES", path: "/tmp/roots", syscall: "open" });
    await assert.rejects(call("pooled", ["readFile", "/tmp/roots"]), { code: "EACCES" });
    await assert.rejects(call("sync", ["chown", "/tmp/mine", 0, 0]), { code: "EPERM" });
    await asRoot("sync", ["chown", "/tmp/roots", 0, 1700]);
    await asRoot("sync", ["chmod", "/tmp/roots", 0o640]);
    assert.equal(await textOf(call, "/tmp/roots"), "secret");
  },

  async "it needs nothing of the image, and opens none of its libraries or settings"(kit) {
    const { boot, sh, guests, disks, caller } = kit;
    const [maker, image] = [await boot(), newLayerId()];
    // Whatever opened one of these would wait for good.
    const traps = "nsswitch.conf ld.so.cache ld.so.preload localtime ssl/openssl.cnf";
    await sh(
      maker,
      `mkdir -p ${unpackedImage}/etc/ssl; cd ${unpackedImage}/etc; mkfifo ${traps}
      echo ann:x:1500:1600::/:/ >passwd; echo crew:x:1700:ann >group; mkdir ../usr; mkdir -m 777 ../open`,
    );
    await guests.stop(maker);
    await disks.keepImage(maker, image);
    const call = caller(await boot([], undefined, undefined, { image, user: "ann" }));
    assert.equal((await call("digest", { path: "/open/how" }, [Buffer.from("a")])).chunks, 1);
    assert.equal((await call("sync", ["stat", "/open/how"])).uid, guests.idCount > 1 ? 1500 : 0);
    assert.equal((await call("sync", ["lstat", "/etc/nsswitch.conf"])).mode & constants.S_IFMT, constants.S_IFIFO);
    await kit.tidy();
    await disks.remove(image);
  },

  async "values, errors and refusals cross whole"({ boot, caller }) {
    const call = caller(await boot());
    const value = { map: new Map([["a", 2n ** 70n]]), data: randomBytes(30_000_000), none: undefined };
    assert.deepEqual(await call("echo", value), value);
    const missing = { code: "ENOENT", path: "/no", syscall: "rmdir", message: /no such file/ };
    await assert.rejects(call("sync", ["rmdir", "/no"]), missing);
    await assert.rejects(call("refuse"), { name: "Refusal", code: "name_taken", status: 409 });
    await assert.rejects(call("sync", ["writeFile", "/dev/full", "x"]), { code: "workspace_disk_full" });
    await assert.rejects(call("uncloneable"), /could not be cloned/);
    await assert.rejects(
      call("echo", () => {}),
      /could not be cloned/,
    );
    await assert.rejects(call("toString"), /no operation toString/);
    assert.deepEqual(await Promise.all(Array.from({ length: 40 }, (_, n) => call("echo", n))), [...Array(40).keys()]);
  },

  async "input waits for its reader, and keeps its chunks"({ boot, caller, sh }) {
    const guest = await boot();
    const hash = createHash("sha256");
    let made = 0;
    async function* chunks() {
      for (; made < 100_000; made++) {
        const chunk = Buffer.alloc(1 + (made % 600), made);
        hash.update(chunk);
        yield chunk;
      }
    }
    const calling = caller(guest)("digest", { path: "/how", after: "/go" }, chunks());
    await until(() => made > 0);
    assert.ok(await waits(calling));
    assert.ok(made < 20_000, `${made} chunks were taken with no reader`);
    await sh(guest, "touch /go");
    assert.deepEqual(await calling, { chunks: 100_000, digest: hash.digest("hex") });
  },

  async "input that one call left unread does not reach the next"({ boot, caller }) {
    const call = caller(await boot());
    let isClosed = false;
    async function* endless() {
      try {
        for (;;) yield Buffer.alloc(50_000);
      } finally {
        isClosed = true;
      }
    }
    const pid = await call("pid", undefined, endless());
    assert.equal((await call("digest", { path: "/how" }, [Buffer.from("a")])).chunks, 1);
    assert.equal(await call("pid"), pid);
    await until(() => isClosed);
  },

  async "input throws when its source does, or the call is cancelled"({ boot, caller }) {
    const guest = await boot();
    for (const how of ["source", "cancel"]) {
      const [input, left, path] = [new PassThrough(), new AbortController(), `/${how}`];
      const calling = caller(guest, { signal: left.signal })("digest", { path }, input);
      input.write("some");
      await until(() => textOf(caller(guest), path));
      if (how === "source") input.destroy(new Error(how));
      else left.abort(new Error(how));
      await assert.rejects(calling, { message: how });
      assert.equal(await textOf(caller(guest), path), "threw");
    }
  },

  async "a guest is busy during a call, and idle with a warm helper"({ boot, caller, guests }) {
    const [guest, input] = [await boot(), new PassThrough()];
    const before = await until(() => guests.idleSince(guest));
    const calling = caller(guest)("digest", { path: "/how" }, input);
    assert.deepEqual([guests.idleSince(guest), await guests.isIdle(guest)], [undefined, false]);
    input.end();
    await calling;
    assert.equal(await guests.isIdle(guest), true);
    assert.ok((await until(() => guests.idleSince(guest))) > before);
  },

  async "a cancel ends an operation that takes no notice"({ boot, caller, guests }) {
    const [guest, left] = [await boot(), new AbortController()];
    const pid = await caller(guest)("pid");
    const calling = caller(guest, { signal: left.signal })("never");
    assert.ok(await waits(calling));
    left.abort(new Error("left"));
    await assert.rejects(calling, /left/);
    assert.ok(hasEnded(pid) && (await guests.isIdle(guest)));
  },

  async "a capture waits for the end of a turn, and the call then goes on"(kit) {
    const { boot, disks, sh } = kit;
    const guest = await boot();
    const { calling, input, go } = await halfWay(kit, guest);
    const layer = newLayerId();
    const capturing = disks.capture(guest, layer);
    assert.ok(await waits(capturing));
    await go();
    assert.equal(await sh(await boot(await capturing), "cat /halves"), "first second");
    input.end("more");
    await calling;
    assert.equal(await sh(guest, "cat /halves"), "first second+");
    await kit.tidy();
    await disks.remove(layer);
  },

  async "nothing is written while a capture copies"({ boot, guests, caller }) {
    const [guest, input] = [await boot(), new PassThrough()];
    const calls = [caller(guest)("halves", { path: "/halves" }, input)];
    await until(() => textOf(caller(guest), "/halves"));
    await guests.whileFrozen(guest, async () => {
      input.end("more");
      calls.push(caller(guest)("save", { path: "/later", data: "" }));
      assert.ok(await waits(Promise.race(calls)));
      assert.equal(guests.find(guest).container.readSmallFile("/halves"), "first second");
    });
    await Promise.all(calls);
  },

  async "a stop lets a turn end, fails its call, and leaves no helper"(kit) {
    const { boot, guests, disks, caller, sh } = kit;
    const guest = await boot();
    const pid = await caller(guest)("pid");
    const { calling, go } = await halfWay(kit, guest);
    const stopping = guests.stop(guest);
    assert.ok(await waits(stopping));
    await assert.rejects(caller(guest)("pid"), { code: "workspace_stopping" });
    await go().catch(() => {});
    await stopping;
    assert.ok(hasEnded(pid));
    await assert.rejects(calling, { code: "workspace_stopping" });
    await disks.seal(guest);
    assert.equal(await sh(await boot([guest]), "cat /halves"), "first second");
  },

  async "a helper that dies fails its call, and the next call gets another"({ boot, caller }) {
    const call = caller(await boot());
    const pid = await call("pid");
    const calling = call("never");
    assert.ok(await waits(calling));
    process.kill(pid, "SIGKILL");
    await assert.rejects(calling, { code: "workspace_unavailable", message: /file server ended \(SIGKILL\)/ });
    assert.notEqual(await call("pid"), pid);
  },

  async "a FIFO holds up no call, capture or stop for good, and an unused helper ends"(kit) {
    const { boot, caller, sh, disks, guests } = kit;
    const all = [await boot(), await boot(), await boot()];
    const quiet = await boot();
    const warm = await caller(quiet)("pid");
    const stuck = [];
    for (const guest of all) {
      await sh(guest, "mkfifo /fifo");
      for (const how of ["sync", "pooled"])
        stuck.push(caller(guest)(how, ["readFile", "/fifo"]).catch(({ code }) => code));
      await caller(guest)("pid");
    }
    const layer = newLayerId();
    await Promise.all([disks.capture(all[1], layer), guests.stop(all[2])]);
    const codes = [...Array(4).fill("workspace_unavailable"), ...Array(2).fill("workspace_stopping")];
    assert.deepEqual(await Promise.all(stuck), codes);
    await disks.remove(layer);
    await until(() => hasEnded(warm));
  },

  async "it is held to the guest's memory, also when the limit comes later"({ boot, caller, guests, unenforced }) {
    const limits = { memory_bytes: 64 * 2 ** 20, cpus: null, processes: 32 };
    const [limited, later] = [await boot([], undefined, limits), await boot()];
    await caller(later)("pid");
    await guests.limit(later, limits);
    for (const guest of [later, limited]) {
      const hoarding = caller(guest)("hoard", 200 * 2 ** 20);
      if (unenforced.includes("memory_bytes")) await hoarding;
      else await assert.rejects(hoarding, { code: "entitlement_limit", message: /memory/ });
      assert.equal(await caller(guest)("echo", 1), 1);
    }
  },
};

/** For a test that kills the driver between them. */
export const steps = {
  async "begin a turn"(kit) {
    const guest = await kit.boot();
    const pid = await kit.caller(guest)("pid");
    const { input } = await halfWay(kit, guest);
    input.write("more");
    return { guest, pid };
  },
  async "hold a helper"({ boot, caller, guests }) {
    const guest = await boot();
    const pid = await caller(guest)("pid");
    void caller(guest)("halves", { path: "/halves" }, new PassThrough());
    await until(() => textOf(caller(guest), "/halves"));
    await new Promise((held) => guests.whileFrozen(guest, () => new Promise(() => held())));
    return { guest, pid };
  },
  async "read it"({ caller, guests, disks }, guest) {
    const text = await textOf(caller(guest), "/halves");
    await guests.stop(guest);
    await disks.remove(guest);
    return text;
  },
};
