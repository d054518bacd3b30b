import { spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdirSync, mkdtempSync, rmSync, statSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ensureKeeper } from "../src/sandbox/keeper.js";
import { guestIds, identityFor, layoutOf } from "../src/sandbox/layout.js";
import { findPrograms } from "../src/sandbox/programs.js";
import { buildWithProbes } from "./file-server/build.js";
import { cases } from "./file-server/cases.js";
import { hostileCases } from "./file-server/hostile.js";
import { pushUnderAttack } from "./file-server/push.js";
import { layDecoy } from "./file-server/swapper.js";
import { eventually, inEachMode, inMode, isAlive, program, startServer } from "./support/server.js";
import { hasOneUser, startWithSubordinateIds } from "./support/subordinate.js";

const driver = join(dirname(program), "../file-server-driver.cjs");

let outside;

afterAll(() => rmSync(outside, { recursive: true }));
beforeAll(async () => {
  outside = mkdtempSync(join(tmpdir(), "coppice-outside-"));
  layDecoy(outside);
  const entryPoints = ["test/file-server/driver.ts"];
  await build({ entryPoints, outfile: driver, bundle: true, platform: "node", external: ["koffi"], logLevel: "error" });
});

/** A server makes the home and its keeper, and is then killed, for the driver to take its place. */
function declare(start, isWanted) {
  let server;
  let settings;
  let child;
  let ended;

  async function startDriver() {
    const enter = await ensureKeeper(layoutOf(server.home, server.mode), server.mode, findPrograms(server.env), {});
    const { command, args, env } = server.command([]);
    const asUser = [command, ...args].slice(0, -1);
    const [first, ...rest] = [...asUser.slice(0, -1), ...enter, asUser.at(-1), driver, JSON.stringify(settings)];
    child = spawn(first, rest, { env, stdio: ["ignore", "inherit", "inherit", "ipc"] });
    ended = once(child, "exit").then(() => [{ failure: "The driver has ended." }]);
  }

  async function ask(name, argument = undefined) {
    child.send([name, argument]);
    const [{ value, failure }] = await Promise.race([once(child, "message"), ended]);
    if (failure) throw new Error(failure);
    return value;
  }

  beforeAll(async () => {
    server = await start();
    const identity = { ...identityFor(server.mode), idCount: (await hasOneUser(server)) ? 1 : guestIds };
    await server.kill();
    // Only the server's user can enter it, as with an installation in someone's home.
    const programs = join(server.dir, "programs");
    const { uid, gid } = statSync(server.dir);
    mkdirSync(programs, { mode: 0o700 });
    chownSync(programs, uid, gid);
    for (const name of ["supervisor.js", "socket-thread.js"])
      symlinkSync(join(dirname(program), name), join(programs, name));
    await buildWithProbes(programs);
    settings = { home: server.home, identity, programs, outside, stallSeconds: 8 };
    await startDriver();
  });
  afterAll(async () => {
    if (child.connected) child.disconnect();
    await ended;
    const left = server.processes("file-server.cjs");
    await server.close();
    expect(left).toEqual([]);
  });

  test.each(Object.keys({ ...cases, ...hostileCases }).filter(isWanted))("%s", (name) => ask(name));

  test("when the server dies it ends its turn, and the next server waits for that", async () => {
    const { guest, pid } = await ask("begin a turn");
    child.kill("SIGKILL");
    await once(child, "exit");
    await startDriver();
    const reading = ask("read it", guest);
    expect(await Promise.race([reading, sleep(1000, "waits")])).toBe("waits");
    rmSync(`/proc/${pid}/root/dev/shm/wait`);
    expect(await reading).toMatch(/^first second/);
    expect(isAlive(pid)).toBe(false);
  });

  test("it ends too when the server dies in a capture", async () => {
    const { guest, pid } = await ask("hold a helper");
    child.kill("SIGKILL");
    await eventually(() => expect(isAlive(pid)).toBe(false));
    await startDriver();
    expect(await ask("read it", guest)).toBe("first second");
  });
}

/** The cases whose subject is ids, namespaces or signals, which differ with who runs the server. */
const ofIds = (name) => /powers|user|sees|hostile|capture waits|a stop/.test(name) && !name.includes("FIFO");
const isRoot = process.getuid() === 0;

inEachMode("the file server", (mode) => {
  declare(
    () => startServer({ as: mode }),
    (name) => mode === "root" || !isRoot || ofIds(name),
  );

  test("a push into a hostile guest ends, and touches nothing outside", async () => {
    const own = await startServer({ as: mode });
    onTestFinished(() => own.close());
    await pushUnderAttack(own, outside);
  });
});
inMode("root", "the file server of a normal user with subordinate ids", () => declare(startWithSubordinateIds, ofIds));
