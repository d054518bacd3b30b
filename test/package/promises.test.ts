import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { breaksBetween } from "../../scripts/surface/breaks.js";
import { committedSurface, surfaceOf } from "../../scripts/surface/read.js";
import { freshHome, inEachMode } from "../support/server.js";
import { installed, run } from "./installed.js";

const dist = join(installed.package, "dist");

test("all that surface/ promises is still there, and it promises all that there is", async () => {
  const [committed, built] = [committedSurface(), await surfaceOf(dist)];
  const breaks = breaksBetween(committed, built);
  expect(breaks, "If these are meant, run `npm run surface -- --allow-breaks`").toEqual([]);
  expect(breaksBetween(built, committed), "Record these additions with `npm run surface`").toEqual([]);
});

inEachMode("a sample home", (as) => {
  test("is built, opens again with all its contents, and fails the check once it has lost some", async () => {
    const home = await freshHome({ as });
    onTestFinished(() => home.close());
    // A normal user may not be able to read the checkout.
    cpSync("scripts", join(home.dir, "scripts"), { recursive: true });
    cpSync("package.json", join(home.dir, "package.json"));
    const sample = (verb) => {
      const { command, args, ...options } = home.command([verb, home.home, "--dist", dist]);
      const script = args.map((word) => (word.endsWith("coppice.js") ? "scripts/sample-home.js" : word));
      return run(command, script, options);
    };
    expect(await sample("build")).toMatchObject({ code: 0, stderr: "" });
    expect(await sample("check")).toMatchObject({ code: 0, stderr: "" });

    for (const lost of ["jobs", "signing.key"]) rmSync(join(home.home, lost), { recursive: true });
    const { code, stderr } = await sample("check");
    expect(stderr.match(/^[a-z ]+(?=: )/gm)).toEqual(["jobs", "keys"]);
    expect(code).toBe(1);
  });
});
