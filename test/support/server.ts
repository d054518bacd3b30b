import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { identify, isAlive as stillRuns } from "../../src/sandbox/linux/process-id.js";
import { Coppice } from "../../src/sdk/index.js";
import { cgroupsOf } from "./cgroups.js";
import { newDatabase } from "./databases.js";
import { imageCache } from "./image-cache.js";
import { processesOf } from "./processes.js";

export const program = join(process.env.COPPICE_TEST_BUILD ?? "", "dist/coppice.js");
export const modes = ["root", "user"];
const isRoot = process.getuid() === 0;
/** Tests that run as root play a normal user under this id, which needs no account. */
export const userId = 61_234;
const defaultMode = isRoot ? "root" : "user";

/**
 * Declares the same tests for a server run by root, and by a normal user. `declare` gets the mode, and `testOnce` for
 * a test whose subject has nothing to do with ids, overlays, namespaces or the network's set-up.
 */
export function inEachMode(title, declare) {
  for (const mode of modes) inMode(mode, title, () => declare(mode, mode === defaultMode ? test : () => {}));
}

export function inMode(mode, title, declare) {
  describe(`${title}, as ${mode === "root" ? "root" : "a normal user"}`, () => {
    if (mode === "root" && !isRoot) cannotRun("the tests are not run by root");
    else declare();
  });
}

/** Skips aloud; in CI, fails. */
export function cannotRun(reason) {
  test(`cannot run here: ${reason}`, ({ skip }) => {
    expect(process.env.CI, `CI must run every test, but ${reason}`).toBeFalsy();
    console.warn(`Skipped: ${reason}.`);
    skip(reason);
  });
}

export const eventually = (check, timeout = 30_000) => vi.waitFor(check, { timeout, interval: 25 });

function commandLine(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8");
  } catch {
    return "";
  }
}

export const isAlive = (pid) => commandLine(pid) !== "";

/** A home with no server yet. `homeName` is its last path component; `node` runs the program, under `wrapper`. */
export async function freshHome({
  as = defaultMode,
  env = {},
  homeName = "home",
  node = process.env.COPPICE_TEST_NODE ?? process.execPath,
  wrapper = [],
} = {}) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-test-"));
  const dropsRoot = isRoot && as === "user";
  if (dropsRoot) chownSync(dir, userId, userId);
  const home = join(dir, homeName);
  const read = (name) => JSON.parse(readFileSync(join(home, name), "utf8"));
  const network = /^(PATH|SSL_CERT_FILE|CURL_CA_BUNDLE|(https?|no|all)_proxy|npm_config_registry)$/i;
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => network.test(name)));
  const postgres = process.env.COPPICE_TEST_POSTGRES;
  if (postgres && !("COPPICE_DATABASE_URL" in env)) inherited.COPPICE_DATABASE_URL = await newDatabase(postgres);
  let child;
  let port = 0;

  const server = {
    dir,
    home,
    mode: as,
    // A poll of the disk would change a workspace's view between two looks.
    env: {
      ...inherited,
      HOME: dir,
      COPPICE_HOME: home,
      COPPICE_MCP_ROOTS: dir,
      COPPICE_DISK_POLL_MS: "3600000",
      ...env,
    },
    client: new Coppice({ env: { COPPICE_HOME: home } }),
    /** All that the server has logged. */
    log: "",
    get url() {
      return read("server.json").url;
    },
    get pid() {
      return read("server.json").pid;
    },
    get token() {
      return readFileSync(join(home, "owner.token"), "utf8").trim();
    },

    command(args) {
      const asUser = dropsRoot ? ["setpriv", `--reuid=${userId}`, `--regid=${userId}`, "--clear-groups"] : [];
      const [command, ...rest] = [...wrapper, ...asUser, node, program, ...args];
      return { command, args: rest, env: server.env, cwd: dir };
    },

    spawn(args, more = {}) {
      const { command, args: rest } = server.command(args);
      return spawn(command, rest, { env: { ...server.env, ...more }, cwd: dir });
    },

    async cli(args, { env: more = {}, input = "" } = {}) {
      const cli = server.spawn(args, more);
      cli.stdin.on("error", () => {}).end(input);
      const [stdout, stderr, [code]] = await Promise.all([text(cli.stdout), text(cli.stderr), once(cli, "exit")]);
      return { code, stdout, stderr };
    },

    async start() {
      child = server.spawn(["serve", "--json", "--port", String(port)]);
      child.stderr.on("data", (data) => {
        server.log += data;
      });
      const [said] = await Promise.race([once(createInterface(child.stdout), "line"), once(child, "close")]);
      if (!/"url"/.test(said)) throw new Error(`The server did not start: ${said}\n${server.log}`);
      port = Number(new URL(server.url).port);
    },

    /** Spares the first server of this home the building of an image. */
    seed: () => imageCache(server, node).seed(),

    /** A first start, on a shared image. */
    async startSeeded() {
      server.seed();
      await server.start();
      imageCache(server, node).keep();
    },

    async kill(signal = "SIGKILL") {
      const { pid } = server;
      process.kill(pid, signal);
      await eventually(() => expect(isAlive(pid)).toBe(false));
      if (child?.pid === pid && child.exitCode === null && child.signalCode === null) await once(child, "exit");
    },

    /** Those whose command line holds `part`. */
    processes: (part = "") => processesOf(home).filter((pid) => commandLine(pid).includes(part)),

    async close() {
      const identified = () => server.processes().flatMap((pid) => identify(pid) ?? []);
      const started = identified();
      const cgroups = started.flatMap(({ pid }) => cgroupsOf(pid)).filter((dir) => /\/coppice-\w{14}$/.test(dir));
      try {
        if (existsSync(join(home, "keeper.json"))) {
          if (!existsSync(join(home, "server.json")) || !isAlive(server.pid)) {
            port = 0;
            await server.start();
          }
          started.push(...identified());
          await server.client.stopServer();
        }
        await eventually(() => expect(started.filter(stillRuns), "processes left behind").toEqual([]));
        expect(cgroups.filter(existsSync), "cgroups left behind").toEqual([]);
        expect(readFileSync("/proc/self/mountinfo", "utf8")).not.toContain(dir);
        expect(server.log).not.toMatch(/"msg":"(uncaught|internal_error)"/);
      } finally {
        for (const { pid } of started.filter(stillRuns)) process.kill(pid, "SIGKILL");
        // Overlayfs leaves directories that even their owner may not enter, and subordinate ids own others.
        if (!isRoot && spawnSync("unshare", ["--map-auto", "--map-root-user", "rm", "-rf", dir]).status !== 0)
          execFileSync("chmod", ["-R", "u+rwX", dir]);
        execFileSync("rm", ["-rf", dir]);
      }
    },
  };
  return server;
}

export async function startServer(options = {}) {
  const server = await freshHome(options);
  await server.startSeeded();
  return server;
}

/** Runs a shell script in a workspace, and gives what it printed. The test fails if the script does. */
export async function sh(workspace, script) {
  const { exit_code, stdout, stderr } = await workspace.run(["sh", "-ec", script]);
  expect(exit_code, `${script}\n${stdout}${stderr}`).toBe(0);
  return stdout.trim();
}
