import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { inEachMode, sh, startServer } from "./support/server.js";

const path = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
const change = fc.oneof(
  fc.tuple(path, fc.nat(99)).map(([file, text]) => `mkdir -p ${file}; echo ${text} >${file}/f${text % 3}`),
  fc.tuple(path, fc.nat(99)).map(([file, text]) => `rm -rf ${file}; echo ${text} >${file}`),
  path.map((file) => `rm -rf ${file}`),
  path.map((file) => `rm -rf ${file}; mkdir ${file}`),
  path.map((file) => `rm -f ${file}/f0 ${file}/f1`),
  path.map((file) => `chmod 750 ${file}`),
  { weight: 3, arbitrary: fc.tuple(path, path).map(([from, to]) => `[ -e ${to} ] || mv ${from} ${to}`) },
);
const step = fc.record({
  changes: fc.array(change, { minLength: 1, maxLength: 4 }),
  next: fc.constantFrom("pause", "fork", "fork while busy"),
});
const seed = "for d in a/a a/b b/a b/b/c; do mkdir -p $d; for f in 0 1 2; do echo $d >$d/f$f; done; done";
const listing = "find . -mindepth 1 -printf '%p %y %m\\n' | LC_ALL=C sort; grep -r . . | LC_ALL=C sort";

inEachMode("layers", (as) => {
  let server;
  beforeAll(async () => {
    // With so short a limit, nearly every boot merges, over one layer that is kept.
    server = await startServer({ as, env: { COPPICE_MAX_LAYERS: "4" } });
  });
  afterAll(() => server.close());
  const depth = async (workspace) =>
    (await sh(workspace, "grep ' / overlay' /proc/mounts")).match(/\/layers\//g)?.length ?? 0;

  test("deletions, renames and replacements give the same tree as a plain directory, through pauses, forks and merges", async () => {
    const model = join(server.dir, "model");
    const onHost = (script) =>
      execFileSync("sh", ["-c", `umask 022; ${script}`], { cwd: model, encoding: "utf8", stdio: "pipe" });
    const property = fc.asyncProperty(fc.array(step, { minLength: 9, maxLength: 12 }), async (steps) => {
      rmSync(model, { recursive: true, force: true });
      mkdirSync(model);
      let workspace = await server.client.create();
      for (const { changes, next } of [{ changes: [seed], next: "pause" }, ...steps]) {
        const script = `${changes.join("; ")}; true`;
        onHost(script);
        const busy = next === "fork while busy" ? "sleep 300 >/dev/null 2>&1 &" : "";
        await workspace.run(["sh", "-c", `mkdir -p /t; cd /t; date +%N >/stamp; ${script}; ${busy}`]);
        const previous = workspace;
        if (next !== "pause") workspace = await workspace.fork();
        await previous.pause();
        expect(await sh(workspace, `cd /t; ${listing}`)).toBe(onHost(listing).trim());
      }
      expect(await depth(workspace)).toBeLessThanOrEqual(4);
      await workspace.pause();
    });
    await fc.assert(property, { seed: 20_261_225, numRuns: Number(process.env.RUNS ?? 8), endOnFailure: true });
    expect(server.log).toBe("");
  });

  test("a merge keeps changes to the image's own files, and shows no trace of a file that came and went", async () => {
    const app = await server.client.create();
    const steps = [
      "true",
      "mkdir /etc/new; touch /etc/new/gone /etc/new/stays",
      "rm /etc/new/gone /etc/hostname",
      "mv /etc/pam.d /etc/moved",
    ];
    const look = "ls /etc/new /etc/moved; test ! -e /etc/hostname; test ! -e /etc/pam.d; stat -c '%a %U' /tmp /etc/new";
    for (const script of steps) {
      await sh(app, `date +%N >/stamp; ${script}`);
      await app.pause();
    }
    const expected = await sh(app, look);
    for (let round = 0; round < 6; round++) {
      await sh(app, "date +%N >/stamp");
      await app.pause();
    }
    expect([await sh(app, look), expected.includes("gone")]).toEqual([expected, false]);
  });
});
