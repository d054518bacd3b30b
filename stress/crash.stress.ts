import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeEach, expect, test } from "vitest";
import { crashPoints } from "../src/sandbox/crash-points.js";
import { eventually, inEachMode, isAlive, modes, sh, startServer } from "../test/support/server.js";
import { busyboxArchive, expectImportAnew } from "./support/images.js";
import { expectNoLeftovers } from "./support/leftovers.js";
import { Family } from "./support/model.js";
import { randomFor, seed, short } from "./support/run.js";

const killsPerMode = short ? 5 : 100;
const longestRoundMs = 600;
const mostSteps = 500;

const isCutOff = (error) => /^(ConnectionError|OutcomeUnknown)$/.test(error.name) || error.message === "terminated";

const paused = (family, member) => family.pause(member);
const busy = (family, member) => family.startCounter(member);
const write = (family, member) => family.write(member, false);
const fork = (family, member) => family.fork(member);
const saveTemplate = (family, member) => family.saveTemplate(member);
const importBox = ({ client }) => client.images.import(busyboxArchive(), "box");

async function saveAnew(family, member) {
  await family.verifyTemplate();
  await family.saveTemplate(member);
  await family.verifyTemplate();
}

const devcontainer = JSON.stringify({ image: "box", remoteUser: "dev", postCreateCommand: "echo made >made" });

/**
 * For each point: what to do with a running workspace that has a fresh write, what leads to the point, and what more
 * to check after the restart.
 */
const ways = {
  "lease-taken": [paused, write],
  "guest-mounted": [paused, write],
  "guest-started": [
    async (family, member) => {
      await family.pause(member);
      await family.client.secrets.grant("KEY", member.handle.id);
    },
    write,
    async (_, member) => expect(await sh(member.handle, "cat $KEY")).not.toBe(""),
  ],
  "job-recorded": [undefined, write],
  "job-ended": [undefined, write],
  "guest-warned": [(family, member) => family.startCounter(member, true), paused],
  "guest-stopped": [busy, paused],
  "draft-cleaned": [undefined, paused],
  "draft-sealed": [undefined, paused],
  "lease-ended": [paused, (family, member) => family.discard(member)],
  "fork-sealed": [undefined, fork],
  "lease-renewed": [undefined, fork],
  "guest-frozen": [busy, fork],
  "layer-filled": [busy, fork],
  "draft-copied": [busy, fork],
  "fork-snapshotted": [undefined, fork],
  "rewind-saved": [undefined, (family, member) => family.rewind(member)],
  "chain-merged": [
    undefined,
    async (family, member) => {
      for (let layers = 0; layers < 4; layers++) await write(family, member).then(() => family.snapshot(member));
    },
  ],
  "history-merged": [undefined, (family, member) => family.prune(member)],
  "import-unpacked": [undefined, (family, member) => family.copy(member)],
  "rows-deleting": [undefined, (family, member) => family.delete(member)],
  "rows-deleted": [fork, (family, member) => family.delete(member)],
  "layer-doomed": [undefined, (family, member) => family.prune(member)],
  "image-kept": [undefined, importBox, ({ client }) => expectImportAnew(client, busyboxArchive())],
  "code-handed-over": [
    async ({ client }) => {
      await importBox({ client });
      await (await client.create({ name: "coded" })).files.write("/root/work/.devcontainer.json", devcontainer);
    },
    ({ client }) => client.workspace("coded").setUp(),
    async ({ client }) => {
      const app = client.workspace("coded");
      expect(await app.setUp()).toMatchObject({ image: "box:latest", devcontainer: ".devcontainer.json" });
      expect(await sh(app, "cd ~/work; cat made .devcontainer.json")).toBe(`made\n${devcontainer}`);
      await app.delete();
      await client.images.remove("box");
    },
  ],
  "template-snapshotted": [undefined, saveTemplate, saveAnew],
  "template-replacing": [
    (family, member) => saveTemplate(family, member).then(() => write(family, member)),
    saveTemplate,
    saveAnew,
  ],
  "template-removed": [
    // The template is then all that names its layers.
    (family, member) => saveTemplate(family, member).then(() => family.delete(member)),
    (family) => family.removeTemplate(),
    (family) => family.verifyTemplate(),
  ],
};

inEachMode("a server that is killed", (as) => {
  let server;
  beforeEach(async () => {
    // Short chains make merges common, and a limit gives root's guests cgroups.
    const env = { COPPICE_MAX_LAYERS: "3", COPPICE_DEFAULT_PROCESSES: "500", COPPICE_TEST_CRASH_FILE: "crash-at" };
    server = await startServer({ as, env });
  });
  afterEach(() => server.close());

  async function recover(families, snapshots) {
    await server.start();
    await expectNoLeftovers(server);
    for (const family of families) await family.verify(snapshots);
    expect((await server.client.fsck()).findings).toEqual([]);
  }

  async function empty(families) {
    for (const family of families) await family.deleteAll();
    await expectNoLeftovers(server);
  }

  test("at each step between a file change and its row loses nothing, and leaks nothing", async () => {
    const trigger = join(server.dir, "crash-at");
    await server.client.secrets.add({ name: "KEY", value: "a value in a file", file: "~/key" });
    // The short form gives each mode every other point.
    const points = crashPoints.filter((_, index) => !short || (index + seed) % 2 === modes.indexOf(as));
    for (const point of points) {
      const [prepare, act, check] = ways[point];
      const family = new Family(server.client, point, randomFor(`${as} ${point}`));
      const member = await family.create();
      await write(family, member);
      await family.snapshot(member);
      await write(family, member);
      await prepare?.(family, member);
      const { pid } = server;
      writeFileSync(trigger, point);
      try {
        await act(family, member).catch((error) => isCutOff(error) || Promise.reject(error));
        await eventually(() => expect([existsSync(trigger), isAlive(pid)], "was not reached").toEqual([false, false]));
        await recover([family], 1);
        await check?.(family, member);
        await empty([family]);
      } catch (cause) {
        throw new Error(`At the point ${point}`, { cause });
      }
    }
  });

  test(`${killsPerMode} times at random loses nothing, and leaks nothing`, async () => {
    const random = randomFor(`${as} kills`);
    const families = ["a", "b"].map((stem) => new Family(server.client, stem, randomFor(`${as} ${stem}`)));
    const cutShort = {};
    for (let round = 1; round <= killsPerMode; round++) {
      let isKilled = false;
      const doing = [];
      const work = families.map(async (family, index) => {
        for (let step = 0; step < mostSteps && !isKilled; step++) {
          await family
            .step((name) => (doing[index] = name))
            .catch((error) => {
              if (!isKilled || !isCutOff(error)) throw error;
              cutShort[doing[index]] = (cutShort[doing[index]] ?? 0) + 1;
            });
        }
      });
      const kill = sleep(random() * longestRoundMs).then(() => {
        isKilled = true;
        return server.kill();
      });
      try {
        await Promise.all([...work, kill]).finally(() => kill);
        await recover(families, round === killsPerMode ? 30 : round % 2);
      } catch (cause) {
        throw new Error(`At kill ${round}, during ${doing.join(" and ")}`, { cause });
      }
      if (round % 10 === 0) console.log(`${round} kills survived, as ${as}`);
    }
    await empty(families);
    console.log(`Cut short, as ${as}: ${JSON.stringify(cutShort)}`);
    const total = Object.values(cutShort).reduce((sum, count) => sum + count, 0);
    expect(total, "operations that a kill cut short").toBeGreaterThanOrEqual(killsPerMode / 2);
    if (!short) expect(Object.keys(cutShort).length, "kinds of them").toBeGreaterThanOrEqual(8);
  });
});
