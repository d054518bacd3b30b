import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { newId, newLayerId } from "../../../src/core/ids.js";

const onHost = { image: null, layers: [] };

/** What a case works with. `nodeFor` names the node of each boot. */
export function kitFor(machine, nodeFor = () => undefined) {
  const { guests, disks, processes } = machine;
  const booted = [];
  const spec = (guest, script, more = {}) => ({
    id: newId("job"),
    guest,
    argv: ["sh", "-ec", script],
    env: {},
    timeoutMs: 60_000,
    ...more,
  });
  const start = (...args) => {
    const job = spec(...args);
    processes.start(job);
    return job.id;
  };
  const follow = (job) => processes.output(job, new AbortController().signal);
  const said = async (pieces, fd = 1) => {
    const all = [];
    for await (const piece of pieces) if (piece.fd === fd) all.push(piece.data);
    return Buffer.concat(all).toString();
  };
  const kit = {
    ...machine,
    spec,
    start,
    follow,
    said,
    /** Calls operations of a guest's file server. */
    caller:
      (guest, { user, signal } = {}) =>
      (name, args = undefined, input = undefined) =>
        machine.files.call({ guest, name, args, user }, input, signal ?? new AbortController().signal),
    async boot(layers = [], policy = undefined, resources = undefined, base = undefined) {
      const guest = newLayerId();
      booted.push(guest);
      if (policy) await machine.egress.setPolicy(guest, policy);
      await guests.boot(
        guest,
        layers,
        resources,
        base && { image: null, env: {}, user: null, workdir: null, ...base },
        nodeFor(),
      );
      return guest;
    },
    async sh(guest, script) {
      const job = start(guest, script);
      const stdout = await said(follow(job));
      const outcome = await processes.wait(job);
      assert.equal(outcome.exit_code, 0, `${JSON.stringify(outcome)} ${await said(processes.written(job), 2)}`);
      return stdout.trim();
    },
    async layerOf(layers, script) {
      const guest = await kit.boot(layers);
      await kit.sh(guest, script);
      await guests.stop(guest);
      assert.equal(await disks.seal(guest), true);
      return guest;
    },
    async tidy() {
      for (const guest of booted.splice(0)) await guests.stop(guest).then(() => disks.remove(guest));
    },
  };
  return kit;
}

export async function until(check) {
  for (const end = Date.now() + 20_000; ; await sleep(20)) {
    const found = await check();
    if (found) return found;
    assert.ok(Date.now() < end, `never came true: ${check}`);
  }
}

const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** What core relies on in any `Machine`. */
export const cases = {
  async "a job gives its two outputs, and an exit code apart from a signal"({ boot, start, follow, said, processes }) {
    const guest = await boot();
    const job = start(guest, "echo out; echo err >&2; exit 137");
    assert.equal(await said(follow(job)), "out\n");
    assert.equal(await said(processes.written(job), 2), "err\n");
    const { exit_code, signal } = await processes.wait(job);
    assert.deepEqual([exit_code, signal], [137, null]);
    assert.equal((await processes.wait(start(guest, "kill -9 $$"))).signal, "SIGKILL");
    assert.equal((await processes.wait(start(guest, "sleep 30", { timeoutMs: 100 }))).timed_out, true);
  },

  async "a job that cannot start has an outcome too"({ boot, start, processes }) {
    assert.equal((await processes.wait(start(await boot(), "", { argv: ["no-such-program"] }))).exit_code, 127);
    assert.notEqual((await processes.wait(start(newLayerId(), "true"))).exit_code, 0);
  },

  async "megabytes pass through a job's pipes unchanged"({ boot, spec, said, follow, processes }) {
    const [guest, bytes] = [await boot(), randomBytes(5_000_000)];
    const piped = spec(guest, "cat");
    const { stdin, stdout } = processes.startPiped(piped);
    stdin.end(bytes);
    assert.equal(digest(await buffer(stdout)), digest(bytes));
    assert.equal((await processes.wait(piped.id)).exit_code, 0);
    const fed = spec(guest, "sha256sum");
    processes.startWithInput(fed).end(bytes);
    assert.equal((await said(follow(fed.id))).slice(0, 64), digest(bytes));
  },

  async "the file server writes and reads a guest's files, and its errors keep their facts"({
    boot,
    caller,
    sh,
    guests,
    disks,
  }) {
    const [guest, data] = [await boot(), randomBytes(5_000_000)];
    const call = caller(guest);
    await call("save", { path: "/made/file", data });
    assert.equal(await disks.hasChanges(guest), true);
    assert.equal(await guests.isIdle(guest), true);
    assert.equal((await sh(guest, "sha256sum /made/file")).slice(0, 64), digest(data));
    assert.deepEqual(await call("read", { path: "/made/file" }), data);
    const denied = { code: "EACCES", path: "/made/new.new", syscall: "open" };
    if (guests.idCount > 1)
      await assert.rejects(caller(guest, { user: "1500" })("save", { path: "/made/new", data: "" }), denied);
    await guests.stop(guest);
    await assert.rejects(call("read", { path: "/made/file" }), { code: "workspace_stopping" });
  },

  async "input closes when its job ends without reading it"({ boot, spec, processes }) {
    const input = processes.startWithInput(spec(await boot(), "true"));
    input.write(Buffer.alloc(2_000_000));
    await until(() => input.closed);
  },

  async "a cancel ends the job's whole tree, and a stop tells jobs why"({ boot, start, follow, processes, guests }) {
    const guest = await boot();
    const started = async (script) => {
      const job = start(guest, script);
      for await (const _ of follow(job)) return job;
    };
    const tree = await started("setsid sleep 300 & echo up; sleep 300");
    assert.equal(await guests.isIdle(guest), false);
    await processes.cancel(tree);
    assert.equal((await processes.wait(tree)).ended_by, "cancel");
    await until(() => guests.isIdle(guest));

    const job = await started("echo up; sleep 300");
    const reason = { error: "emergency_stop", remedy: "Wait." };
    await guests.stop(guest, reason);
    const { ended_by, pause_reason } = await processes.wait(job);
    assert.deepEqual([ended_by, pause_reason], ["pause", reason]);
    assert.equal(guests.isRunning(guest), false);
    assert.equal(guests.list().includes(guest), false);
  },

  async "a reader that leaves does not end the job, and a forgotten log is a gap"({ boot, start, processes }) {
    const job = start(await boot(), "echo one; sleep 0.3; echo two");
    const left = new AbortController();
    for await (const _ of processes.output(job, left.signal)) left.abort();
    assert.equal((await processes.wait(job)).exit_code, 0);
    assert.ok((await processes.list()).includes(job));
    await processes.forget(job);
    const pieces = [];
    for await (const piece of processes.written(job)) pieces.push(piece);
    assert.deepEqual(pieces, ["gap"]);
  },

  async "masks hide a text in a job's log"({ boot, start, follow, said }) {
    const job = start(await boot(), "echo a hunter22 b", { masks: [["hunter22", "[secret]"]] });
    assert.equal(await said(follow(job)), "a [secret] b\n");
  },

  async "a terminal takes input and a new size, and ends with its job"({ boot, spec, processes }) {
    const job = spec(await boot(), 'read word; stty size; echo "got $word"');
    const terminal = processes.startOnTerminal(job, { cols: 80, rows: 24 });
    terminal.resize({ cols: 101, rows: 33 });
    terminal.write("hello\n");
    assert.match(await text(terminal), /33 101\r\ngot hello/);
    assert.equal((await processes.wait(job.id)).exit_code, 0);
  },

  async "a sealed layer holds writes, deletions and renames, and an empty draft makes none"(kit) {
    const { layerOf, boot, sh, disks, guests } = kit;
    const first = await layerOf([], "mkdir -p /w/dir/in; echo 1 >/w/dir/in/f; echo 2 >/w/gone; ln -s dir /w/link");
    const second = await layerOf([first], "rm /w/gone; mv /w/dir /w/moved; chmod 4750 /w/moved/in/f");
    const guest = await boot([first, second]);
    assert.equal(await sh(guest, "ls /w; stat -c %a /w/moved/in/f; cat /w/moved/in/f"), "link\nmoved\n4750\n1");
    assert.equal(await guests.hasDirectory(guest, "/w/moved"), true);
    assert.equal(await guests.hasDirectory(guest, "/w/dir"), false);
    assert.equal(await disks.hasChanges(guest), false);
    await guests.stop(guest);
    assert.equal(await disks.seal(guest), false);
    assert.equal(await disks.seal(second), true, "a seal is safe to repeat");
    assert.deepEqual(disks.missing([first, second, guest]), [guest]);
  },

  async "a capture is of one instant, and the guest runs on"({ boot, sh, start, disks, guests }) {
    const guest = await boot();
    start(guest, "sleep 300");
    await sh(guest, "mkdir /w; seq 100000 >/w/large; echo 1 >/w/f");
    const early = await disks.capture(guest, newLayerId());
    await sh(guest, "echo 2 >/w/f; rm /w/large");
    const late = await disks.capture(guest, newLayerId());
    assert.equal(guests.isRunning(guest), true);
    assert.equal(await sh(await boot(early), "ls /w; cat /w/f"), "f\nlarge\n1");
    for (const _ of [1, 2]) assert.equal(await sh(await boot(late), "ls /w; cat /w/f"), "f\n2");
    for (const layer of new Set([...early, ...late])) await disks.remove(layer);
  },

  async "a merged layer stands for those that it was made of"({ layerOf, boot, sh, disks }) {
    const kept = await layerOf([], "mkdir /w; touch /w/a /w/b");
    const one = await layerOf([kept], "rm /w/a; touch /w/c");
    const two = await layerOf([kept, one], "rm /w/c; touch /w/d");
    const merged = newLayerId();
    await disks.merge([one, two], merged, { image: null, layers: [kept] });
    for (const layer of [one, two]) await disks.remove(layer);
    for (const _ of [1, 2]) assert.equal(await sh(await boot([kept, merged]), "ls /w"), "b\nd");
    await disks.remove(merged);
  },

  async "what is packed unpacks to the same files, and a bad tar leaves nothing"({ layerOf, boot, sh, disks }) {
    const layer = await layerOf([], "mkdir /w; seq 300000 >/w/f; rm /etc/passwd");
    const [whole, single, refused] = [newLayerId(), newLayerId(), newLayerId()];
    await disks.unpack(disks.pack([layer], null), whole);
    await disks.unpack(disks.packLayer(layer, onHost, assert.fail), single, true);
    for (const copy of [whole, whole, single])
      assert.equal(await sh(await boot([copy]), "wc -l </w/f; test ! -e /etc/passwd"), "300000");

    async function* cut() {
      for await (const chunk of disks.pack([layer], null)) {
        yield chunk;
        throw new Error("the upload was cut");
      }
    }
    await assert.rejects(disks.unpack(cut(), refused), /the upload was cut/);
    async function* nonsense() {
      yield Buffer.alloc(4096, "x");
    }
    await assert.rejects(disks.unpack(nonsense(), refused), { name: "Refusal" });
    assert.deepEqual(disks.missing([refused]), [refused]);
    for (const copy of [whole, single]) await disks.remove(copy);
  },

  async "layers and drafts are listed and measured until they are removed"({ layerOf, boot, sh, disks }) {
    const layer = await layerOf([], "head -c 1000000 /dev/urandom >/f");
    const guest = await boot([layer]);
    await sh(guest, "head -c 3000000 /dev/urandom >/g");
    const sizes = await disks.sizes([layer, guest, newLayerId()]);
    assert.deepEqual(
      sizes.map((bytes) => Math.round(bytes / 1e6)),
      [1, 3, 0],
    );
    const { layers, drafts } = await disks.list();
    assert.ok(layers.includes(layer) && drafts.includes(guest));
    const other = await layerOf([], "touch /f");
    await disks.remove(other);
    assert.equal((await disks.list()).layers.includes(other), false);
    assert.ok(disks.space().freeBytes > 0);
  },

  async "a layer that was set aside can be put back"({ layerOf, boot, sh, disks }) {
    const layer = await layerOf([], "echo kept >/f");
    await disks.setAside(layer);
    assert.deepEqual([disks.missing([layer]), disks.canPutBack(layer)], [[layer], true]);
    assert.ok(disks.listSetAside().includes(layer));
    await disks.putBack(layer);
    assert.equal(await sh(await boot([layer]), "cat /f"), "kept");
  },

  async "a guest's port is dialled, each half closes by itself, and a reserved port is not"({ boot, start, ports }) {
    const guest = await boot();
    assert.equal(await ports.dial(guest, 5000), undefined);
    const count = "s => { let n = 0; s.on('data', d => n += d.length).on('end', () => s.end(String(n))) }";
    const argv = ["node", "-e", `net.createServer({ allowHalfOpen: true }, ${count}).listen(5000, '127.0.0.1')`];
    start(guest, "", { argv });
    const connection = await until(() => ports.dial(guest, 5000));
    assert.equal(await text(connection.end(Buffer.alloc(3_000_000))), "3000000");
    const door = Number(ports.door.split(":")[1]);
    assert.deepEqual([ports.isReserved(door), ports.isReserved(5000)], [true, false]);
  },

  async "a guest's connection to its door is handed over"({ boot, sh, ports }) {
    const guest = await boot();
    await ports.openDoor(guest, async (connection) => {
      const [request] = await once(connection, "data");
      connection.end(`HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n${String(request).split(" ")[1]}`);
    });
    assert.equal(await sh(guest, `curl -s http://${ports.door}/knock`), "/knock");
  },

  async "a policy holds from the boot, and a denial is heard before the job's end"({ boot, sh, egress }) {
    const heard = [];
    egress.open((traffic) => heard.push(traffic));
    const closed = (remedy) => ({ allowlists: [{ hosts: [], remedy }], secrets: [] });
    const guest = await boot([], closed("by the first list."));
    assert.match(await sh(guest, "curl -s http://one.test/"), /by the first list/);
    assert.deepEqual(
      heard.map(({ guest, host, verdict }) => [guest, host, verdict]),
      [[guest, "one.test", "denied"]],
    );
    await egress.setPolicy(guest, closed("by the second list."));
    assert.match(await sh(guest, "curl -s http://one.test/"), /by the second list/);
  },
};
