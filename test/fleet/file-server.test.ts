import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PassThrough } from "node:stream";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findPrograms } from "../../src/sandbox/programs.js";
import { buildWithProbes } from "../file-server/build.js";
import { cases } from "../file-server/cases.js";
import { eventually, inMode, program } from "../support/server.js";
import { kitFor } from "./machine/cases.js";
import { startSmallFleet } from "./machine/small-fleet.js";

inMode("root", "a node's file server", () => {
  let dir;
  let fleet;
  let kit;
  beforeAll(async () => {
    dir = mkdtempSync(join(tmpdir(), "coppice-probes-"));
    await buildWithProbes(dir);
    const [probes, real] = [dir, dirname(program)].map((each) => join(each, "file-server.js"));
    fleet = await startSmallFleet();
    // In the agent's own mount namespace. It reads that file at its first call.
    const [inside] = fleet.agents[0].home.processes();
    execFileSync(findPrograms(process.env).nsenter, [`--target=${inside}`, "--mount", "mount", "--bind", probes, real]);
    kit = kitFor(await fleet.lead(), () => fleet.agents[0].name);
  });
  afterAll(async () => {
    await fleet.close();
    rmSync(dir, { recursive: true });
  });

  const ofTheWire = /^(values|input|a guest is busy|a cancel|a capture waits|a stop|a helper that dies)/;
  test.each(Object.keys(cases).filter((name) => ofTheWire.test(name)))("%s", (name) =>
    cases[name](kit).finally(kit.tidy),
  );

  test("a break in the connection fails the call, and its input throws", async () => {
    const [call, input] = [kit.caller(await kit.boot()), new PassThrough()];
    const said = (text) => eventually(async () => expect(String(await call("read", { path: "/how" }))).toBe(text));
    const calling = call("digest", { path: "/how" }, input);
    input.write("some");
    await said("reading");
    fleet.agents[0].cut();
    await expect(calling).rejects.toMatchObject({ code: "workspace_unavailable" });
    fleet.agents[0].heal();
    await said("threw");
    await kit.tidy();
  });
});
