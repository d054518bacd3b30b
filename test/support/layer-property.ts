import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect } from "vitest";
import { modes, sh, startServer } from "./server.js";

const path = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
const change = fc.oneof(
  fc.tuple(path, fc.nat(99)).map(([file, text]) => `mkdir -p ${file}; echo ${text} >${file}/f${text % 3}`),
  fc.tuple(path, fc.nat(99)).map(([file, text]) => `rm -rf ${file}; echo ${text} >${file}`),
  path.map((file) => `rm -rf ${file}`),
  path.map((file) => `rm -rf ${file}; mkdir ${file}`),
  path.map((file) => `rm -f ${file}/f0 ${file}/f1`),
  path.map((file) => `chmod 750 ${file}`),
  fc.tuple(path, fc.nat(9)).map(([dir, digit]) => `[ -f ${dir}/f0 ] && printf ${digit} 1<>${dir}/f0`),
  fc.tuple(path, path).map(([dir, target]) => `ln -sfT ${target} ${dir}/link`),
  path.map((dir) => `mv ${dir}/f1 ${dir}/.wh.f2`),
  { weight: 3, arbitrary: fc.tuple(path, path).map(([from, to]) => `[ -e ${to} ] || mv ${from} ${to}`) },
);
export const stayBusy = "sleep 300 >/dev/null 2>&1 &";
/** A capture is a delta only while that costs less than a whole copy. */
export const ballast = "head -c 2000000 /dev/zero >/ballast";
const moves = {
  "fork while busy": 6,
  "go on in a fork": 2,
  pause: 2,
  fork: 1,
  snapshot: 2,
  rewind: 1,
  "delete a relative": 2,
  "go on in an import": 1,
};
const step = fc.record({
  changes: fc.array(change, { minLength: 1, maxLength: 4 }),
  move: fc.oneof(...Object.entries(moves).map(([move, weight]) => ({ weight, arbitrary: fc.constant(move) }))),
  pick: fc.nat(99),
});
const seed = "for d in a/a a/b b/a b/b/c; do mkdir -p $d; for f in 0 1 2; do echo $d >$d/f$f; done; done";
const listing = "find . -mindepth 1 -printf '%p %y %m %l\\n' | LC_ALL=C sort; grep -r . . | LC_ALL=C sort";

/** With so short a limit, nearly every boot merges, over one layer that is kept. */
export const startMergingServer = (as) => startServer({ as, env: { COPPICE_MAX_LAYERS: "4" } });

export const title =
  "files are those of a plain directory, through pauses, forks, snapshots, rewinds, merges, deletions and imports";

/** Follows random sequences of changes and moves, on a server that has no workspace. Each mode gets other ones. */
export async function checkSequences(server, firstSeed, numRuns) {
  const sequence = fc.array(step, { minLength: 16, maxLength: 22 });
  const property = fc.asyncProperty(sequence, (steps) => follow(server, steps));
  await fc.assert(property, { seed: firstSeed + modes.indexOf(server.mode), numRuns, endOnFailure: true });
  expect(server.log).toBe("");
}

async function follow(server, steps) {
  const onHost = (cwd, script) =>
    execFileSync("sh", ["-c", `umask 022; ${script}`], { cwd, encoding: "utf8", stdio: "pipe" }).trim();
  const copyOf = (dir) => {
    const copy = mkdtempSync(join(server.dir, "model-"));
    if (dir) onHost(dir, `cp -a . ${copy}`);
    return copy;
  };
  const check = async (workspace, model) =>
    expect(await sh(workspace, `cd /t; ${listing}; true`)).toBe(onHost(model, `${listing}; true`));

  const { client } = server;
  let workspace = await client.create();
  let model = copyOf();
  let isBusy = false;
  let imports = 0;
  const relatives = [];
  const snapshots = [];
  const leave = (other) => relatives.push({ workspace: other, model: copyOf(model) });
  const goOnIn = (next) => {
    leave(workspace);
    [workspace, isBusy] = [next, false];
  };
  const make = {
    "fork while busy": async () => leave(await workspace.fork()),
    fork: async () => leave(await workspace.fork()),
    "go on in a fork": async () => goOnIn(await workspace.fork()),
    async "go on in an import"() {
      const file = await client.exports.export(workspace.name);
      goOnIn(await client.exports.import(file, { name: `imported-${++imports}` }));
    },
    async pause() {
      await workspace.pause();
      isBusy = false;
    },
    snapshot: async () => snapshots.push({ workspace, id: (await workspace.snapshot()).id, model: copyOf(model) }),
    async rewind(pick) {
      const own = snapshots.filter((snapshot) => snapshot.workspace === workspace);
      if (own.length === 0) return make.snapshot();
      const target = own[pick % own.length];
      snapshots.push({ workspace, id: (await workspace.rewind(target.id)).saved.id, model });
      [model, isBusy] = [copyOf(target.model), false];
    },
    async "delete a relative"(pick) {
      for (const gone of relatives.splice(pick % relatives.length, 1)) await gone.workspace.delete();
    },
  };

  for (const { changes, move, pick } of [{ changes: [seed], move: "snapshot" }, ...steps]) {
    const script = `${changes.join("; ")}; true`;
    const getsBusy = move === "fork while busy" && !isBusy;
    isBusy ||= getsBusy;
    onHost(model, script);
    const start = `mkdir -p /t; cd /t; date +%N >/stamp; ${getsBusy ? `${ballast}; ${stayBusy}` : ""}`;
    await workspace.run(["sh", "-c", `${start} ${script}`]);
    await make[move](pick);
    await check(workspace, model);
  }

  leave(workspace);
  for (const { workspace: owner, id, model } of snapshots) {
    if (!relatives.some((relative) => relative.workspace === owner)) continue;
    relatives.push({ workspace: await owner.fork(undefined, { snapshot: id }), model });
  }
  // Each is checked after those before it have been deleted, and their layers collected.
  for (const relative of relatives) {
    await check(relative.workspace, relative.model);
    await relative.workspace.delete();
  }
  expect(readdirSync(join(server.home, "disk/layers"))).toEqual([]);
}
