import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, openSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { measureFleet } from "../../../bench/fleet/run.js";
import { ensureTools } from "../../fleet/services.js";
import { clusterScript, inState } from "../support/cluster.js";
import { serveBeside } from "./beside.js";
import { install } from "./install.js";
import { relay } from "./relay.js";

const usage = `Usage: npm run cluster -- COMMAND
  once test|bench   start a cluster, deploy, run all its tests or its benchmark, and remove it
  up                start one that stays, with PostgreSQL and MinIO, in $CLUSTER_STATE
  deploy [--fresh]  build this source into it; --fresh starts from empty storage and nodes
  test [ARG...]     run tests against it; the arguments are vitest's
  bench [PART...]   run the benchmark against it
  run COMMAND...    run kubectl, helm or any other command on its network
  down              remove it`;

const self = [process.execPath, fileURLToPath(import.meta.url)];
const inside = [clusterScript, "run"];
const interrupted = new AbortController();

async function run([program, ...args], signal = interrupted.signal) {
  signal.throwIfAborted();
  const child = spawn(program, args, { stdio: "inherit" });
  const stop = () => child.kill();
  signal.addEventListener("abort", stop);
  const [code] = await once(child, "exit").finally(() => signal.removeEventListener("abort", stop));
  if (code !== 0) throw new Error(`${[program, ...args].join(" ")} failed.`);
}

async function phase(name, work) {
  const start = Date.now();
  await work();
  console.error(`cluster: ${name} took ${Math.round((Date.now() - start) / 1000)} s`);
}

const commands = {
  async up() {
    await phase("getting the tools", async () => {
      ensureTools();
      if (!existsSync(join(process.env.CLUSTER_TOOLS, ".installed"))) await run([clusterScript, "install"]);
    });
    await phase("starting", async () => {
      await run([clusterScript, "up"]);
      // For commands from another checkout.
      symlinkSync(process.env.CLUSTER_TOOLS, inState("tools"));
      mkdirSync(inState("tmp"));
      const log = openSync(inState("logs/beside.log"), "w");
      const child = spawn(self[0], [self[1], "relay"], { detached: true, stdio: ["ignore", log, log] });
      child.unref();
      while (!existsSync(inState("beside.sock"))) {
        if (child.exitCode !== null) throw new Error(`The services did not start. See ${inState("logs/beside.log")}.`);
        await sleep(100, null, interrupted);
      }
    });
  },
  async deploy(...flags) {
    await phase("building the image", () => run([process.execPath, "scripts/image.js", inState("image.tar")]));
    await phase("deploying", () => run([...inside, ...self, "install", ...flags]));
  },
  test(...args) {
    const vitest = ["node_modules/vitest/vitest.mjs", "run", "--config", "test/cluster/vitest.config.ts"];
    return run([...inside, process.execPath, ...vitest, ...args]);
  },
  bench: (...parts) => run([...inside, ...self, "measure", ...parts]),
  once: onNewCluster,
  run: (...command) => run([...inside, ...command]),
  // In a session of its own, so that a second Ctrl-C does not leave half a cluster.
  down: () => run(["setsid", "--wait", clusterScript, "down"], new AbortController().signal),

  // The commands above start these.
  relay: () => relay([...inside, "env", `TMPDIR=${inState("tmp")}`, ...self, "beside"]),
  beside: serveBeside,
  measure: measureFleet,
  install: (...flags) => install({ fresh: flags.includes("--fresh") }),
};

async function onNewCluster(name, ...args) {
  if (name !== "test" && name !== "bench") throw new Error(usage);
  try {
    await commands.up();
    await commands.deploy();
    await phase(name, () => commands[name](...args));
  } catch (error) {
    throw new Error(`${error.message} The cluster's logs stay in ${inState("logs")}.`);
  } finally {
    await phase("removing", commands.down);
  }
  rmSync(inState(""), { recursive: true });
}

const [name, ...args] = process.argv.slice(2);
try {
  if (!Object.hasOwn(commands, name)) throw new Error(usage);
  if (process.getuid() !== 0) throw new Error("The test cluster needs root.");
  const { env } = process;
  const usual = join(tmpdir(), "coppice-cluster");
  env.CLUSTER_STATE = name === "once" ? mkdtempSync(`${usual}-`) : resolve(env.CLUSTER_STATE ?? usual);
  env.CLUSTER_TOOLS ??= existsSync(inState("tools"))
    ? readlinkSync(inState("tools"))
    : resolve("node_modules/.cache/cluster-tools");
  if (!["relay", "beside", "install", "measure"].includes(name))
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupted.abort());
  await commands[name](...args);
} catch (error) {
  console.error(`cluster: ${error.message}`);
  process.exit(1);
}
