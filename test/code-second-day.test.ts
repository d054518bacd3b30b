import { once } from "node:events";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectStdio } from "./support/mcp.js";
import { committed, listing, project } from "./support/projects.js";
import { eventually, sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

async function exits(wanted, ...args) {
  const { code, stdout, stderr } = await server.cli(args);
  expect(code, stdout + stderr).toBe(wanted);
  return stdout + stderr;
}
const ok = (...args) => exits(0, ...args);
const named = (name) => server.client.workspace(name);
const unpulled = async (name) => (await named(name).codeSummary()).unpulled;

/** A pushed project, and a fork for each script. */
async function attempts(name, ...scripts) {
  const home = project(server, committed);
  await ok("create", name, "--from", home.dir);
  const forks = await named(name).forkMany(scripts.length);
  for (const [at, script] of scripts.entries()) await sh(forks[at], script);
  return home;
}

test("a push to many goes on past a refusal, and --merge keeps each fork's work and names its conflicts", async () => {
  const home = await attempts("follow", "sed -i 1s/1/theirs/ a.txt", "sed -i 20s/20/last/ a.txt", "echo 1 >own");
  home.run("sed -i 1s/1/mine/ a.txt; git commit -qam newer");
  const refused = await exits(1, "push", "follow-*", home.dir);
  expect(refused).toMatch(
    /^Pushed .* to follow-3: .*coppice: follow-1: push_conflict.*coppice: follow-2: push_conflict/s,
  );

  const { results } = JSON.parse(await exits(1, "push", "follow-*", home.dir, "--merge", "--json"));
  expect(results.map(({ workspace, conflicts }) => [workspace.name, conflicts])).toEqual([
    ["follow-1", [{ path: "a.txt", kind: "markers" }]],
    ["follow-2", []],
    ["follow-3", []],
  ]);
  expect(await sh(named("follow-2"), "sed -n '1p;$p' a.txt")).toBe("mine\nlast");
  expect(await ok("diff", "follow-2,follow-3", "--stat")).toBe(
    [
      "follow-2: M a.txt (+1 -1)",
      "follow-2: 1 file changed since the push, +1 -1",
      "follow-3: A own (+1 -0)",
      "follow-3: 1 file changed since the push, +1 -0\n",
    ].join("\n"),
  );
  expect(await ok("diff", "follow-2,follow-3")).toMatch(
    /^==> follow-2 <==\ndiff .*\+last\n==> follow-3 <==\ndiff .*\+1\n$/s,
  );
  await exits(2, "push", "follow-1", home.dir, "--merge", "--force");
});

test("--rebase replays a fork's commits on the pushed HEAD", async () => {
  const home = await attempts("replay", "echo 1 >own; git add own; git commit -qm own");
  home.run("sed -i 1s/1/mine/ a.txt; git commit -qam newer");
  await ok("push", "replay-1", home.dir, "--rebase");
  expect(await sh(named("replay-1"), "git log --format=%s; git status -s")).toBe("own\nnewer\nfirst");
});

test("merge takes one fork's work into the others, and exits with 1 on a conflict", async () => {
  await attempts("join", "sed -i 1s/1/one/ a.txt", "sed -i 20s/20/two/ a.txt", "sed -i 1s/1/three/ a.txt");
  expect(await ok("merge", "join-1", "join-2")).toMatch(/^Merged join-1 into join-2: 1 file changed, 0 conflicts/);
  expect(await sh(named("join-2"), "sed -n '1p;$p' a.txt")).toBe("one\ntwo");
  expect(await exits(1, "merge", "join-1", "join-*")).toMatch(
    /^Merged join-1 into join-2: 0 files.*\nMerged join-1 into join-3: .*\n {2}CONFLICT a\.txt/s,
  );
  expect(await exits(1, "merge", "join-*", "join-2")).toContain("takes one workspace");
});

test("markers that a push or a merge left in a workspace are never committed, nor applied as if they were clean", async () => {
  const home = await attempts("marks", "sed -i 1s/1/one/ a.txt", "sed -i 1s/1/two/ a.txt", "echo 1 >own");
  await exits(1, "merge", "marks-1", "marks-2");
  expect(await exits(1, "merge", "marks-2", "marks-3")).toContain("CONFLICT a.txt");
  expect(await exits(1, "pull", "marks-3", home.dir)).toMatch(/unresolved_conflict: .*"a\.txt"/);

  home.run("sed -i 1s/1/mine/ a.txt; git commit -qam newer");
  await exits(1, "push", "marks-1", home.dir, "--merge");
  await ok("push", "marks-1", home.dir);
  expect(await exits(1, "pull", "marks-1", home.dir)).toMatch(/unresolved_conflict: .*"a\.txt"/);
  expect(await exits(1, "pull", "marks-1", home.dir, "--apply")).toContain("CONFLICT a.txt");
  await sh(named("marks-1"), "sed -i '1,5c both' a.txt");
  await ok("pull", "marks-1", home.dir);
  await ok("pull", "marks-1", home.dir, "--apply");
  expect(home.run("head -2 a.txt")).toMatch(/^both\n2\s*$/);
});

test("of a fork of a fork, diff and --dry-run show what an apply writes, and run's table what it did itself", async () => {
  const home = await attempts("deep", "echo 1 >one; echo 2 >two");
  await named("deep-1").fork("deeper");
  expect(await ok("run", "deep,deeper", "--", "sh", "-c", "[ ! -e one ] || echo 3 >three")).toMatch(
    /^deeper .* \+1 -0 /m,
  );
  const files = (said) => said.match(/(?<=^A )\w+/gm);
  const before = home.run(listing);
  expect(files(await ok("diff", "deeper", "--stat", "--since", "fork"))).toEqual(["three"]);
  for (const args of [
    ["diff", "deeper", "--stat"],
    ["pull", "deeper", home.dir, "--dry-run"],
  ])
    expect(files(await ok(...args))).toEqual(["one", "three", "two"]);
  expect(home.run(listing)).toBe(before);
  expect(files(await ok("pull", "deeper", home.dir, "--apply"))).toEqual(["one", "three", "two"]);
});

test("work counts as pulled once an apply or a pull has finished, until it is undone or goes on", async () => {
  const home = await attempts("home", "sed -i 1s/1/won/ a.txt");
  const pull = (...flags) => ok("pull", "home-1", home.dir, ...flags);
  const never = { files: 1, refs: [] };
  await pull("--dry-run");
  await text((await named("home-1").code.changes()).pack);
  expect(await unpulled("home-1")).toEqual(never);
  await pull("--apply");
  await named("home-1").fork("home-copy");
  expect([await unpulled("home-1"), await unpulled("home-copy")]).toEqual([null, null]);

  home.run("sed -i 20s/20/later/ a.txt");
  expect(await pull("--undo")).toMatch(/^Undid the last apply/);
  expect(home.run("sed -n '1p;$p' a.txt")).toBe("1\nlater");
  expect(await unpulled("home-1")).toEqual(never);
  expect(await exits(1, "pull", "home-1", home.dir, "--undo")).toContain("nothing_to_undo");

  await pull();
  expect(await unpulled("home-1")).toBe(null);
  await sh(
    named("home-1"),
    "git worktree add -qb spike /tmp/spike; cd /tmp/spike; echo 1 >x; git add x; git commit -qm x",
  );
  expect(await unpulled("home-1")).toEqual({ files: 0, refs: ["the branch spike"] });
  await pull("--ref", "spike");
  expect(await unpulled("home-1")).toBe(null);
  await sh(named("home-1"), "echo more >>b.txt; git stash -q -- b.txt");
  expect(await unpulled("home-1")).toEqual({ files: 0, refs: [expect.stringContaining("stash")] });
  await sh(named("home-1"), "git stash pop -q");
  expect(await unpulled("home-1")).toEqual({ files: 2, refs: [] });
});

test("an export carries the trail, so the same line can be changed and applied again", async () => {
  const home = await attempts("moved", "sed -i 1s/1/first/ a.txt");
  await ok("pull", "moved-1", home.dir, "--apply");
  await sh(named("moved-1"), "echo 1 >after-the-apply");
  const copy = await server.client.exports.import(await server.client.exports.export("moved-1"), { name: "arrived" });
  await sh(copy, "sed -i 1s/first/second/ a.txt");
  await copy.prune();
  await ok("pull", "arrived", home.dir, "--apply");
  expect(home.run("head -n 1 a.txt")).toBe("second");
});

test("Ctrl-C before an apply has written says that the files are untouched", async () => {
  const home = await attempts("stop", "echo 1 >new");
  // The workspace's git says when it is asked, and never answers.
  await sh(
    named("stop-1"),
    "printf '#!/bin/sh\\n: >/tmp/asked; exec sleep 300' >/usr/local/bin/git; chmod +x /usr/local/bin/git",
  );
  const before = home.run(listing);
  const cli = server.spawn(["pull", "stop-1", home.dir, "--apply"]);
  const ended = Promise.all([text(cli.stderr), once(cli, "exit")]);
  await eventually(() => sh(named("stop-1"), "test -e /tmp/asked"));
  cli.kill("SIGINT");
  expect(await ended).toEqual(["coppice: Interrupted.\nYour files are untouched.\n", [130, null]]);
  expect(home.run(listing)).toBe(before);
});

test("an agent has the same through MCP", async () => {
  const { dir: path, run } = await attempts("tool", "sed -i 1s/1/one/ a.txt", "sed -i 10s/10/two/ a.txt");
  const { call, close } = await connectStdio(server);
  onTestFinished(close);
  run("sed -i 1s/1/mine/ a.txt");
  expect(await call("push_code", { environment: "tool-*", path, merge: true })).toMatchObject({
    isError: true,
    text: expect.stringMatching(
      /^2 environments, of which 1 need attention: tool-1\.\ntool-1: Pushed .*CONFLICT a\.txt.*\ntool-2: Pushed/s,
    ),
  });
  expect((await call("push_code", { environment: "none-*", path })).text).toMatch(/^workspace_not_found/);
  expect((await call("diff_environment", { environment: "tool-*" })).text).toContain(
    "tool-2: 1 file changed since the push",
  );
  await call("push_code", { environment: "tool", path });
  expect(await call("merge_environment", { from: "tool-2", environment: "tool" })).toMatchObject({ isError: false });

  const tenth = async (flags) => {
    expect(await call("pull_code", { environment: "tool", path, ...flags })).toMatchObject({ isError: false });
    return run("sed -n 10p a.txt");
  };
  expect([await tenth({ dry_run: true }), await tenth({ apply: true }), await tenth({ undo: true })]).toEqual([
    "10",
    "two",
    "10",
  ]);
});
