import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ensureKeeper } from "../../src/sandbox/keeper.js";
import { layoutOf } from "../../src/sandbox/layout.js";
import { findPrograms } from "../../src/sandbox/programs.js";
import { freshHome, program } from "../support/server.js";
import { cases, kitFor } from "./machine/cases.js";
import { startSmallFleet } from "./machine/small-fleet.js";

describe("the local machine", () => {
  let home;
  let child;
  beforeAll(async () => {
    home = await freshHome();
    mkdirSync(home.home);
    const outfile = join(dirname(program), "../local-machine.cjs");
    const entryPoints = ["test/fleet/machine/local.ts"];
    await build({ entryPoints, outfile, bundle: true, platform: "node", external: ["koffi"], logLevel: "error" });
    const [nsenter, ...enter] = await ensureKeeper(
      layoutOf(home.home, home.mode),
      home.mode,
      findPrograms(home.env),
      {},
    );
    child = spawn(nsenter, [...enter, process.execPath, outfile, home.home, home.mode, dirname(program)], {
      env: home.env,
      stdio: ["ignore", "inherit", "inherit", "ipc"],
    });
  });
  afterAll(async () => {
    child.disconnect();
    await once(child, "exit");
    await home.close();
  });

  test.each(Object.keys(cases))("%s", async (name) => {
    child.send(name);
    expect((await once(child, "message"))[0]).toBe("passed");
  });
});

// Each boot is on the other node, so that every layer goes through the storage.
describe("a fleet of two agents", () => {
  let fleet;
  let kit;
  beforeAll(async () => {
    fleet = await startSmallFleet();
    let boots = 0;
    kit = kitFor(await fleet.lead(), () => fleet.agents[boots++ % 2].name);
  });
  afterAll(() => fleet.close());

  test.each(Object.keys(cases))("%s", (name) => cases[name](kit).finally(kit.tidy));
});
