import { existsSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { cannotRun, eventually, freshHome, modes, sh } from "../test/support/server.js";
import { busyboxArchive, expectImportAnew } from "./support/images.js";
import { expectNoLeftovers } from "./support/leftovers.js";
import { Family } from "./support/model.js";
import { randomFor, seed, short } from "./support/run.js";
import { mayMount, smallDisk } from "./support/small-disk.js";

const full = { code: "workspace_disk_full" };
const usual = existsSync("/dev/loop-control") ? "ext4" : "tmpfs";
const settings = short ? [[modes[seed % 2], usual]] : [...modes.map((as) => [as, usual]), [modes[seed % 2], "tmpfs"]];
/** The most blocks to leave, so that the room runs out at another step each time; and whether the journal keeps its own. */
const rooms = [
  [0, false],
  [16, true],
  ...(short
    ? []
    : [
        [0, true],
        [32, false],
      ]),
];

const paused = (family, member) => family.pause(member);
const busy = (family, member) => family.startCounter(member);
const write = (family, member) => family.write(member, false);
const fork = (family, member) => family.fork(member);

/** What to do while there is room, to a running workspace with a fresh write; and what to do once there is none. */
const operations = {
  create: [undefined, (family) => family.create()],
  run: [undefined, write],
  wake: [paused, write],
  pause: [busy, paused],
  "idle fork": [undefined, fork],
  "busy fork": [busy, fork],
  rewind: [undefined, (family, member) => family.rewind(member)],
  merge: [undefined, (family, member) => family.prune(member)],
  collect: [fork, (family, member) => family.delete(member)],
};
/** The others may get by on what they free. */
const needRoom = ["create", "run", "wake", "idle fork", "busy fork"];

async function serverOn(kind, as, env) {
  const disk = smallDisk(kind);
  vi.stubEnv("TMPDIR", disk.dir);
  const server = await freshHome({ as, env }).finally(() => vi.unstubAllEnvs());
  onTestFinished(async () => {
    disk.free();
    await server.close().finally(() => disk.close());
  });
  await server.start();
  return { disk, server };
}

/** Takes away the room that the journal keeps, as a long time on a full disk would. */
function emptyJournal(server) {
  const db = new Database(join(server.home, "coppice.db"));
  db.exec("pragma busy_timeout = 5000; pragma wal_checkpoint(truncate)");
  db.close();
}

describe.each(settings)("a full disk, as %s on %s", (as, kind) => {
  if (!mayMount) return cannotRun("only root can mount a small disk");

  test("is named during each operation, which loses nothing and works once there is room", async () => {
    // With no floor, nothing stands between an operation and the disk's last block.
    const { disk, server } = await serverOn(kind, as, { COPPICE_DISK_FLOOR: "0", COPPICE_MAX_LAYERS: "2" });
    const random = randomFor(`${as} ${kind}`);
    const refused = {};
    for (const [name, [prepare, act]] of Object.entries(operations)) {
      const family = Object.assign(new Family(server.client, "w", random), { hasMetFullDisk: true });
      for (const [most, journalHasRoom] of rooms) {
        const blocks = random.below(most + 1);
        try {
          const member = await family.create();
          await write(family, member);
          await family.snapshot(member);
          await write(family, member);
          await prepare?.(family, member);
          if (!journalHasRoom) emptyJournal(server);
          disk.fill(blocks);
          await act(family, member).catch((error) => {
            if (error.name !== "CommandFailed") expect(error, error.message).toMatchObject(full);
            // The command's own write may have taken the last block, which its log then lacks.
            else if (!error.truncated) expect(error.message).toContain("No space left on device");
            refused[name] = (refused[name] ?? 0) + 1;
          });
          disk.free();
          await family.verify(1);
          if (family.members.includes(member)) await write(family, member).then(() => act(family, member));
          await family.verify();
          await family.deleteAll();
          await expectNoLeftovers(server);
        } catch (cause) {
          const journal = journalHasRoom ? "room" : "none";
          throw new Error(`During ${name}, with ${blocks} blocks free and ${journal} in the journal`, { cause });
        }
      }
    }
    console.log(`Refused, as ${as} on ${kind}: ${JSON.stringify(refused)}`);
    expect(Object.keys(refused)).toEqual(expect.arrayContaining(needRoom));
    expect((await server.client.fsck()).findings).toEqual([]);
  });

  test("is named during an image's import and a template's save, which leave nothing behind", async () => {
    const { disk, server } = await serverOn(kind, as, { COPPICE_DISK_FLOOR: "0" });
    const { client } = server;
    const random = randomFor(`${as} ${kind} images`);
    const archive = busyboxArchive();
    // Enough to boot on. The archive and its files together take over 600 blocks.
    for (let left = short ? 1 : 5; left > 0; left--) {
      const blocks = 50 + random.below(550);
      disk.fill(blocks);
      await expect(client.images.import(archive, "box"), `${blocks} blocks`).rejects.toMatchObject(full);
      disk.free();
      await expectNoLeftovers(server);
    }
    await expectImportAnew(client, archive);

    const family = new Family(client, "w", random);
    const member = await family.create();
    await write(family, member);
    await family.saveTemplate(member);
    await write(family, member);
    emptyJournal(server);
    disk.fill();
    await expect(family.saveTemplate(member)).rejects.toMatchObject(full);
    disk.free();
    await family.verifyTemplate();
    await family.saveTemplate(member);
    await family.verifyTemplate();
    await family.verify();
    await family.deleteAll();
    await expectNoLeftovers(server);
  });

  test("is named at whichever step of a boot it strikes, and leaves no workspace read-only", async () => {
    const { disk, server } = await serverOn(kind, as, { COPPICE_DISK_FLOOR: "0" });
    const app = await server.client.create();
    for (let blocks = 4; blocks <= 10; blocks++) {
      disk.fill(blocks);
      await app.run(["true"]).catch((error) => expect(error, `${blocks} blocks: ${error.message}`).toMatchObject(full));
      disk.free();
      await sh(app, "touch /file /usr/file");
      await app.pause();
    }
  });

  test("that a workspace has filled still lets the server pause it, restart, and delete it", async () => {
    const { disk, server } = await serverOn(kind, as, {});
    const family = new Family(server.client, "w", randomFor("neighbour"));
    const neighbour = await family.create();
    await write(family, neighbour);
    const hog = await server.client.create({ name: "hog" });
    await sh(hog, "fallocate -l 50M big");
    const job = await hog.start(["sh", "-c", "echo begun; sleep 300"]);
    await eventually(async () => expect((await job.log()).total_lines).toBe(1));

    disk.fill();
    expect(await job.follow()).toMatchObject({ ended_by: "pause", pause_reason: { error: full.code } });
    for (const each of [hog, neighbour.handle])
      await eventually(async () => expect((await each.status()).state).toBe("paused"));
    await expect(hog.run(["true"])).rejects.toMatchObject(full);
    for (const signal of ["SIGKILL", "SIGTERM"]) {
      await server.kill(signal);
      disk.fill();
      await server.start();
    }
    disk.fill();
    await hog.delete();
    await eventually(() => write(family, neighbour));
    await family.verify();
    await expectNoLeftovers(server);
  });

  test("with no server to hear of it, costs a job some output and not its outcome", async () => {
    const { disk, server } = await serverOn(kind, as, { COPPICE_DISK_FLOOR: "0" });
    const app = await server.client.create();
    const job = await app.start(["sh", "-c", "echo begun; sleep 300; seq 100000; exit 5"]);
    await eventually(() => expect(server.processes("sleep\x00300")).toHaveLength(1));
    await server.kill();
    disk.fill();
    process.kill(server.processes("sleep\x00300")[0]);
    await eventually(() => expect(server.processes("echo begun")).toEqual([]));
    disk.free();
    await server.start();
    expect(await app.job(job.id).follow()).toMatchObject({ exit_code: 5, truncated: true });
    expect(await sh(app, "echo works | tee file")).toBe("works");
  });
});
