import { once } from "node:events";
import { closeSync, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { applyChanges } from "../src/sdk/tree/apply.js";
import { pushTree } from "../src/sdk/tree/push.js";
import { newScratch, removeScratch } from "../src/sdk/tree/scratch.js";
import { undoApply } from "../src/sdk/tree/undo.js";
import { committed, listing, project } from "./support/projects.js";
import { eventually, sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
  vi.stubEnv("COPPICE_HOME", server.home);
});
afterAll(() => server.close());

async function pushed(script, options = {}) {
  const home = project(server, script);
  const workspace = await server.client.create();
  const push = (more = {}, to = workspace) => pushTree(to, { dir: home.dir, ...more });
  await push(options);
  return {
    home,
    workspace,
    push,
    apply: (from = workspace, more = {}) => applyChanges(from, { dir: home.dir, ...more }),
  };
}

const paths = (items) => items.map(({ path }) => path);
const changed = async (workspace) => paths((await workspace.code.diff()).changes);
const manyFiles = (dir, count, text) => `mkdir -p ${dir}; for n in $(seq ${count}); do echo ${text} >${dir}/$n; done`;
const kibibytes = (home, dir) => Number.parseInt(home.run(`du -sk '${dir}'`), 10);

describe("a push into a workspace that is at work", () => {
  test("touches only what it brings, so a job's output and the agent's edits are whole", async () => {
    const { home, workspace, push } = await pushed(`${committed}; ${manyFiles("mine", 200, "old")}; : >results.csv`);
    home.run(manyFiles("bulk", 2000, "new"));
    const job = await workspace.start([
      "sh",
      "-c",
      `exec 3>>results.csv; rows=0
      until [ -e /tmp/pushed ] && [ $rows -ge 200 ]; do
        rows=$((rows + 1)); echo $rows >&3; echo $rows >>mine/$((rows % 200 + 1)); sleep 0.002
      done; echo $rows >/tmp/rows`,
    ]);
    await eventually(() => sh(workspace, "test -s results.csv"));
    expect(await push()).toMatchObject({ written: 2000, conflicts: [] });
    await sh(workspace, "touch /tmp/pushed");
    await job.follow();
    const rows = await sh(workspace, "seq $(cat /tmp/rows)");
    expect(await sh(workspace, "cat results.csv")).toBe(rows);
    expect(await sh(workspace, "cat mine/* | grep -v old | sort -n")).toBe(rows);
  });

  test("writes into the same file, unless it has other names", async () => {
    const { home, workspace, push } = await pushed(committed);
    const inode = await sh(workspace, "ln b.txt /root/stored; stat -c %i a.txt");
    home.run("seq 5 >a.txt; chmod +x a.txt; seq 50 >b.txt");
    await push();
    expect(await sh(workspace, "stat -c %i a.txt; wc -l </root/stored")).toBe(`${inode}\n20`);
    expect(await sh(workspace, listing)).toBe(home.run(listing));
  });

  test("that a pause cuts is not the workspace's work, and the next one finishes it", async () => {
    const { home, workspace, push } = await pushed(`${committed}; ${manyFiles("old", 1500, "old")}`);
    await sh(workspace, "echo mine >mine");
    home.run(`${manyFiles("old", 1500, "newer")}; ${manyFiles("zz", 1500, "$n")}`);
    // With git's output held back half way, so is the push.
    await sh(
      workspace,
      `printf '%s\\n' '#!/bin/sh' 'case "$*" in *"--batch --buffer"*)' \\
        '/usr/bin/git "$@" | head -c 40000; exec sleep 600;; esac; exec /usr/bin/git "$@"' >/usr/local/bin/git
      chmod +x /usr/local/bin/git`,
    );
    const cut = push().catch((error) => error);
    await eventually(() => sh(workspace, "grep -q newer old/1"));
    await workspace.pause();
    expect(await cut).toMatchObject({
      code: "workspace_stopping",
      body: { remedy: expect.stringContaining("finish") },
    });
    expect((await workspace.status()).state).toBe("paused");
    expect(await changed(workspace)).toEqual(["mine"]);

    expect(await sh(workspace, "rm /usr/local/bin/git; cat old/* | sort -u")).toBe("newer\nold");
    expect((await push()).notes).toEqual([expect.stringContaining("cut short")]);
    expect(await changed(workspace)).toEqual(["mine"]);
    expect(await sh(workspace, `rm mine; ${listing}`)).toBe(home.run(listing));
  });

  test("merges when asked, and names each conflict", async () => {
    const { home, workspace, push, apply } = await pushed(
      `${committed}; seq 40 >long; printf '\\0a' >blob; git add .; git commit -qm more`,
    );
    await sh(workspace, "sed -i 1s/1/theirs/ long a.txt; printf '\\0t' >blob");
    home.run("sed -i 31s/31/ours/ long; sed -i 1s/1/ours/ a.txt; printf '\\0o' >blob");
    await expect(push()).rejects.toMatchObject({ code: "push_conflict", body: { files: ["a.txt", "blob", "long"] } });
    const before = await sh(workspace, listing);

    const { conflicts, snapshot_id } = await push({ merge: true });
    expect(conflicts).toEqual([
      { path: "a.txt", kind: "markers" },
      { path: "blob", kind: "binary", copy: "blob.pushed" },
    ]);
    expect(await sh(workspace, "sed -n '1p;31p' long; head -n5 a.txt")).toBe(
      "theirs\nours\n<<<<<<< workspace\ntheirs\n=======\nours\n>>>>>>> pushed",
    );
    // Until the agent has dealt with the copy, its file does not pass for a newer one than the user's.
    expect(paths((await apply(workspace, { dryRun: true })).conflicts)).toEqual(["a.txt", "blob"]);
    await sh(workspace, "rm blob.pushed; sed -i 1,5cboth a.txt");
    expect((await apply()).conflicts).toEqual([]);
    expect(home.run(listing)).toBe(await sh(workspace, listing));
    await workspace.rewind(snapshot_id);
    expect(await sh(workspace, listing)).toBe(before);
  });
});

describe("an apply", () => {
  test("from three forks at once takes turns", async () => {
    const { home, workspace } = await pushed(
      `git init -q; mkdir f; for n in $(seq 200); do seq 30 >f/$n; done; git add .; git commit -qm first`,
    );
    const forks = await workspace.forkMany(3);
    for (const [at, fork] of forks.entries()) await sh(fork, `sed -i ${at * 10 + 1}s/.*/edit/ f/*`);
    const results = await Promise.all(forks.map(({ name }) => server.cli(["pull", name, home.dir, "--apply"])));
    expect(results.map(({ code, stderr }) => code || stderr.match(/error/i))).toEqual([null, null, null]);
    expect(home.run("cat f/* | grep -c edit")).toBe("600");
  });

  test("keeps and names what the user's git could not restore", async () => {
    const { home, workspace, apply } = await pushed(
      `${committed}; echo KEY >.env; echo notes >notes; echo mine >>a.txt; echo draft >draft; echo x >gone; git add gone; git commit -qm x`,
      { include: [".env"] },
    );
    await sh(
      workspace,
      "git mv gone gone2; rm gone2; mv draft /tmp; git clean -qxfd; git checkout -q a.txt; mv /tmp/draft final",
    );
    const applied = await apply();
    expect(applied.spared.sort()).toEqual([".env", "a.txt", "notes"]);
    expect(paths(applied.changed)).toEqual(["draft", "gone", "final"]);
    expect(home.run("cat .env notes; tail -n1 a.txt")).toBe("KEY\nnotes\nmine");
    expect(paths((await apply(workspace, { force: true })).changed)).toEqual([".env", "notes", "a.txt"]);
  });

  const twoParts =
    "git init -q; mkdir web api; seq 9 >web/w; seq 9 >api/a; seq 9 >api/b; git add .; git commit -qm first";

  test("deletes nothing that the workspace's checkout merely leaves out", async () => {
    const { home, workspace, apply, push } = await pushed(twoParts);
    await sh(
      workspace,
      "echo more >>api/b; git commit -qam more; git sparse-checkout set web; test ! -e api; echo w >>web/w",
    );
    expect(await changed(workspace)).toEqual(["api/b", "web/w"]);
    expect(paths((await apply()).changed)).toEqual(["api/b", "web/w"]);
    expect(home.run("echo mine >>api/a; tail -qn1 api/b web/w")).toBe("more\nw");
    expect(await push()).toMatchObject({ written: 1, conflicts: [] });
    expect(await changed(workspace)).toEqual([]);
  });

  test("brings an edit outside the cone of the user's sparse checkout, and nothing else from there", async () => {
    const { home, workspace, apply, push } = await pushed(`${twoParts}; git sparse-checkout set web`);
    const other = await workspace.fork();
    await sh(workspace, "test ! -e api; git sparse-checkout add api; echo edit >>api/a");
    expect(await apply()).toMatchObject({ changed: [{ path: "api/a", status: "modified" }], conflicts: [] });
    expect(home.run("ls api; tail -n2 api/a")).toBe("a\n9\nedit");

    home.run("git sparse-checkout disable");
    await push({}, other);
    expect(await sh(other, listing)).toBe(home.run(listing));
  });

  test("after a rebase on a newer upstream brings the agent's own change, and says that its base has moved", async () => {
    const { home, workspace, apply } = await pushed(
      `${committed}; git checkout -qb upstream; ${manyFiles("up", 91, "up")}; sed -i 1s/1/up/ a.txt; git rm -q b.txt; git add .
      git commit -qm upstream; git update-ref refs/remotes/origin/main HEAD; git checkout -q main; git branch -qD upstream`,
    );
    await sh(workspace, "sed -i 20s/20/mine/ a.txt; git commit -qam mine; git rebase -q origin/main");
    const base_moved = [{ repository: ".", commit: home.run("git rev-parse origin/main") }];
    expect(await workspace.code.diff()).toMatchObject({ files: 1, added: 1, removed: 1, base_moved });
    // Its own commits stay its work, even once it has pushed them to a remote.
    await sh(workspace, "git update-ref refs/remotes/origin/main HEAD");
    expect(await apply()).toMatchObject({ changed: [{ path: "a.txt" }], conflicts: [], base_moved });
    expect(home.run("git status --short; git diff --numstat")).toBe("M a.txt\n1\t1\ta.txt");
  });

  test("updates a line cleanly from a descendant 35 forks down, and after an export and import", async () => {
    const { home, workspace, apply } = await pushed(committed);
    await sh(workspace, "sed -i 1s/.*/one/ a.txt");
    await apply();
    let last = workspace;
    for (let depth = 0; depth < 35; depth++) last = await last.fork();
    await sh(last, "sed -i 1s/.*/two/ a.txt");
    await last.pause();
    expect(await apply(last)).toMatchObject({ changed: [{ path: "a.txt" }], conflicts: [] });

    const file = join(server.dir, "export.tar");
    for (const args of [
      ["export", last.name, file],
      ["import", file, "imported"],
    ])
      expect(await server.cli(args)).toMatchObject({ code: 0 });
    const imported = server.client.workspace("imported");
    await sh(imported, "sed -i 1s/.*/three/ a.txt");
    expect((await apply(imported)).conflicts).toEqual([]);
    expect(home.run("head -n2 a.txt")).toBe("three\n2");
  });

  test("of one line beside a large file keeps a few KiB more each time", async () => {
    const { home, workspace, apply } = await pushed(committed);
    await sh(workspace, "head -c 20000000 /dev/urandom >big");
    await apply();
    const first = kibibytes(home, join(server.home, "sync"));
    for (let round = 1; round <= 5; round++) {
      await sh(workspace, `sed -i 1s/.*/round${round}/ a.txt`);
      await workspace.snapshot();
      expect(paths((await apply()).changed)).toEqual(["a.txt"]);
    }
    expect(kibibytes(home, join(server.home, "sync")) - first).toBeLessThan(200);
  });

  test("writes what the diff and a dry run show, also from a fork of a fork", async () => {
    const { home, workspace, apply } = await pushed(committed);
    await sh(workspace, "echo 1 >one");
    const fork = await workspace.fork();
    await sh(fork, "echo 2 >two");
    const last = await fork.fork();
    await sh(last, "echo 3 >three");
    const before = home.run(listing);
    const { dry_run, ...foreseen } = await apply(last, { dryRun: true });
    expect([dry_run, home.run(listing)]).toEqual([true, before]);
    expect(await apply(last)).toEqual(foreseen);
    expect(paths(foreseen.changed)).toEqual(["one", "three", "two"]);
    expect(await changed(last)).toEqual(["one", "three", "two"]);
  });

  test("that is killed half way is finished by the next, with one set of markers, and is undone whole", async () => {
    const { home, workspace, apply } = await pushed(
      `git init -q; ${manyFiles("a", 20, "base")}; ${manyFiles("z", 3000, "base")}`,
    );
    await sh(workspace, `${manyFiles("a", 20, "theirs")}; ${manyFiles("z", 3000, "theirs$n")}`);
    const before = home.run(`${manyFiles("a", 20, "ours")}; ${listing}`);
    const bin = project(
      server,
      `printf '%s\\n' '#!/bin/sh' 'case "$*" in *"--batch --buffer"*)' \\
        '/usr/bin/git "$@" | head -c 40000; exec cat /proc/$PPID/fd/0;; esac; exec /usr/bin/git "$@"' >git; chmod +x git`,
    );
    const link = join(server.dir, "slow-git");
    bin.run(`ln -s "$PWD" '${link}'`);
    const cli = server.spawn(["pull", workspace.name, home.dir, "--apply"], { PATH: `${link}:${process.env.PATH}` });
    await eventually(() => expect(readFileSync(join(home.dir, "z/1"), "utf8")).toBe("theirs1\n"));
    expect(readdirSync(tmpdir()).filter((name) => name.includes(`-${cli.pid}-`))).toHaveLength(1);
    cli.kill("SIGKILL");
    cli.stdin.end();
    await once(cli, "exit");
    expect(home.run("grep -l base z/* | head -n1")).not.toBe("");

    const again = await apply();
    await eventually(() => expect(readdirSync(tmpdir()).filter((name) => name.includes(`-${cli.pid}-`))).toEqual([]));
    expect([again.resumed, again.conflicts.length]).toEqual([true, 20]);
    expect(home.run("cat a/1; cat a/* | grep -c '^<<<<<<<'; cat z/* | grep -c theirs")).toBe(
      "<<<<<<< local\nours\n=======\ntheirs\n>>>>>>> workspace\n20\n3000",
    );
    await sh(workspace, "echo newer >a/1");
    await apply();
    expect(home.run("cat a/1")).toBe("<<<<<<< local\nours\n=======\nnewer\n>>>>>>> workspace");
    for (let applies = 0; applies < 2; applies++) await undoApply(workspace, home);
    expect(home.run(listing)).toBe(before);
  });

  test("keeps and names what an editor writes late, through its old descriptor", async () => {
    const { home, workspace, apply } = await pushed(committed);
    await sh(workspace, "echo theirs >>a.txt");
    const fd = openSync(join(home.dir, "a.txt"), "a");
    await apply();
    writeSync(fd, "late\n");
    closeSync(fd);
    const { late_writes } = await apply();
    expect(paths(late_writes)).toEqual(["a.txt"]);
    expect(readFileSync(late_writes[0].copy, "utf8")).toMatch(/20\nlate\n$/);
  });

  test("is undone, with what the user has changed since kept", async () => {
    const { home, workspace, apply } = await pushed(
      `${committed}; seq 20 >c.txt; seq 20 >d.txt; git add .; git commit -qm more`,
    );
    await sh(workspace, "sed -i 1s/1/theirs/ a.txt b.txt; rm c.txt; echo new >new; chmod +x d.txt");
    await apply();
    await apply();
    home.run("sed -i 20s/20/later/ a.txt; sed -i 1s/theirs/edited/ b.txt");
    const name = workspace.name;
    await workspace.delete();
    const undone = await undoApply(server.client.workspace(name), home);
    expect(undone.conflicts).toEqual([{ path: "b.txt", kind: "edited" }]);
    expect(home.run("git status --short; git diff -U0 | grep '^+[a-z]'")).toBe("M a.txt\n M b.txt\n+later\n+edited");
    await expect(undoApply(server.client.workspace(name), home)).rejects.toMatchObject({ code: "nothing_to_undo" });
  });

  test("forgets what it kept after 30 days", async () => {
    const home = project(server, committed);
    vi.stubEnv("COPPICE_HOME", join(server.dir, "other-home"));
    const workspace = await server.client.create();
    await pushTree(workspace, home);
    await sh(workspace, "head -c 3000000 /dev/urandom >big");
    await applyChanges(workspace, home);
    const stores = join(server.dir, "other-home/sync");
    // A jump of the clock is no reason to delete the scratch of a run that goes on.
    const scratch = await newScratch();
    const onDay = async (day) => {
      vi.setSystemTime(Date.now() + day * 86_400_000);
      const undone = await undoApply(workspace, { ...home, dryRun: true }).catch((error) => error);
      vi.useRealTimers();
      return [undone.code, kibibytes(home, stores) > 2000];
    };
    expect([await onDay(29), await onDay(30.5)]).toEqual([
      [undefined, true],
      ["nothing_to_undo", false],
    ]);
    expect(readdirSync(scratch)).toEqual([]);
    await removeScratch(scratch);
    vi.stubEnv("COPPICE_HOME", server.home);
  });
});

describe("a merge", () => {
  test("takes one fork's work into another, after a snapshot, and goes on from there in both directions", async () => {
    const { home, workspace, apply } = await pushed(committed);
    await sh(workspace, "echo shared >shared");
    const [one, two] = await workspace.forkMany(2);
    await sh(one, "sed -i 1s/1/one/ a.txt; echo edited >shared; echo one >one");
    await sh(two, "sed -i 20s/20/two/ a.txt; git add a.txt");
    await one.pause();
    const before = await sh(two, listing);
    const merged = await two.code.merge({ from: one.name });
    expect([paths(merged.changed), merged.conflicts]).toEqual([["a.txt", "one", "shared"], []]);
    expect(await sh(two, "sed -n '1p;$p' a.txt; git diff --cached --numstat")).toBe("one\ntwo\n1\t1\ta.txt");
    expect((await one.status()).state).toBe("paused");
    expect(await two.code.merge({ from: one.name })).toMatchObject({ changed: [], unchanged: 3 });
    const first = await two.fork(undefined, { snapshot: merged.snapshot_id });
    expect(await sh(first, listing)).toBe(before);

    await apply(one);
    for (const [round, [from, into]] of [
      [one, two],
      [two, one],
      [one, two],
      [two, one],
    ].entries()) {
      await sh(from, `sed -i 1s/.*/round${round}/ a.txt`);
      expect((await into.code.merge({ from: from.name })).conflicts).toEqual([]);
    }
    expect(await sh(one, listing)).toBe(await sh(two, listing));
    expect((await apply(two)).conflicts).toEqual([]);
    expect(home.run(listing)).toBe(await sh(two, listing));
  });

  test("marks conflicts with the workspaces' names, and refuses another project", async () => {
    const { workspace } = await pushed(committed);
    const [one, two] = await workspace.forkMany(2);
    for (const fork of [one, two]) await sh(fork, `sed -i 1s/1/${fork === one ? "one" : "two"}/ a.txt`);
    expect((await two.code.merge({ from: one.name })).conflicts).toEqual([{ path: "a.txt", kind: "markers" }]);
    expect(await sh(two, "head -n5 a.txt")).toBe(`<<<<<<< ${two.name}\ntwo\n=======\none\n>>>>>>> ${one.name}`);
    const other = (await pushed("echo x >x")).workspace;
    await expect(other.code.merge({ from: one.name })).rejects.toMatchObject({ code: "unrelated_tree" });
    await expect(one.code.merge({ from: one.name })).rejects.toMatchObject({ code: "invalid_request" });
  });
});
