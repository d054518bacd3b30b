import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { applyChanges } from "../src/sdk/tree/apply.js";
import { pullBranch } from "../src/sdk/tree/branch.js";
import { pushTree } from "../src/sdk/tree/push.js";
import { serveRepo } from "./support/git-server.js";
import { committed, gitFiles, listing, project } from "./support/projects.js";
import { eventually, sh, startServer } from "./support/server.js";

let server;
let remote;
beforeAll(async () => {
  remote = await serveRepo({ "a.txt": "1\n2\n3\n4\n5\n", "run.bat": "a\nb\n", ".gitattributes": "*.bat eol=crlf\n" });
  server = await startServer({ env: { COPPICE_EGRESS_ALLOW: remote.allow } });
  vi.stubEnv("COPPICE_HOME", server.home);
});
afterAll(async () => {
  await server.close();
  await remote.close();
});

async function pushed(script) {
  const home = project(server, script);
  const workspace = await server.client.create();
  const { dir } = home;
  await pushTree(workspace, { dir });
  return {
    home,
    workspace,
    apply: () => applyChanges(workspace, { dir }),
    pull: (branch) => pullBranch(workspace, { dir, branch }),
  };
}

const paths = ({ changes }) => changes.map(({ path }) => path);

test("a diff starts at the push, at the fork, or at another workspace", async () => {
  const { home, workspace } = await pushed(`${committed}; echo dirty >>a.txt`);
  expect(await workspace.code.diff()).toEqual({ since: "push", files: 0, added: 0, removed: 0, changes: [] });
  await sh(workspace, "echo lock >lock; mkdir node_modules; touch node_modules/x");
  const [one, two] = await workspace.forkMany(2);
  await sh(one, "sed -i 1d a.txt; git mv b.txt c.txt; git commit -qam work; printf '\\0' >blob");
  await sh(two, "echo more >>lock");

  expect(await one.code.diff({ since: "fork" })).toEqual({
    ...{ since: "fork", files: 3, added: 0, removed: 1 },
    changes: [
      { path: "a.txt", status: "modified", added: 0, removed: 1 },
      { path: "blob", status: "added", added: null, removed: null },
      { path: "c.txt", from: "b.txt", status: "renamed", added: 0, removed: 0 },
    ],
  });
  expect(paths(await one.code.diff())).toEqual(["a.txt", "blob", "c.txt", "lock"]);
  expect(paths(await one.code.diff({ against: two.name, paths: ["l*", "a.txt"] }))).toEqual(["a.txt", "lock"]);
  expect((await server.cli(["diff", two.name, "--stat", "--since", "fork"])).stdout).toBe(
    "M lock (+1 -0)\n1 file changed since the fork, +1 -0\n",
  );
  const batch = JSON.parse((await server.cli(["run", "--json", `${workspace.name}-*`, "--", "true"])).stdout);
  expect(batch.results.map(({ changes }) => changes.files)).toEqual([3, 1]);

  home.run("echo later >later");
  await pushTree(two, { dir: home.dir });
  expect(await two.code.diff()).toMatchObject({ since: "push", files: 1, added: 2 });
  expect(paths(await two.code.diff({ since: "fork" }))).toEqual(["later", "lock"]);
  await expect(workspace.code.diff({ since: "fork" })).rejects.toMatchObject({ code: "not_a_fork" });
  await expect((await server.client.create()).code.diff()).rejects.toMatchObject({ code: "no_code" });

  await server.cli(["delete", workspace.name, "--yes"]);
  expect(await one.code.diff({ since: "fork" })).toMatchObject({ since: "fork", files: 3 });
});

test("a pause between the steps of a diff is not undone by it", async () => {
  const [mine, other] = [await server.client.create(), await server.client.create()];
  for (const workspace of [mine, other]) await sh(workspace, "mkdir -p ~/work");
  await sh(
    other,
    `printf '%s\\n' '#!/bin/sh' 'touch /tmp/asked; until [ -e /tmp/go ]; do sleep 0.02; done' 'exec /usr/bin/git "$@"' \\
    >/usr/local/bin/git; chmod +x /usr/local/bin/git`,
  );
  const diff = mine.code.diff({ against: other.name }).catch((error) => error);
  await eventually(() => sh(other, "test -e /tmp/asked"));
  await mine.pause();
  await sh(other, "touch /tmp/go");
  expect(await diff).toMatchObject({ code: "workspace_stopping" });
  expect((await mine.status()).state).toBe("paused");
});

test("a fork of a workspace with large new files shows only its own changes", async () => {
  const { workspace } = await pushed(committed);
  await sh(workspace, "head -c 9000000 /dev/urandom >big");
  const fork = await workspace.fork();
  await sh(fork, "rm big");
  expect((await fork.code.diff({ since: "fork" })).changes).toMatchObject([{ path: "big", status: "deleted" }]);
});

test("a piped diff is exact enough for git apply", async () => {
  const { home, workspace } = await pushed(committed);
  await sh(
    workspace,
    "printf '\\033[2J\\351\\r\\n' >>a.txt; head -c 999 /dev/urandom >blob; chmod +x b.txt; ln -s a.txt link",
  );
  const { command, args, env } = server.command(["diff", workspace.name]);
  writeFileSync(`${server.dir}/patch`, execFileSync(command, args, { env }));
  expect(home.run(`git apply ../patch; ${listing}`)).toBe(await sh(workspace, listing));
});

test("a patch that fails is never taken for a whole one", async () => {
  const { workspace } = await pushed(committed);
  await expect(workspace.code.patch({ paths: [":(bogus)x"] })).rejects.toThrow(/Invalid pathspec/);
  await sh(workspace, "seq 4000000 >long");
  const patch = await workspace.code.patch();
  await workspace.pause();
  await expect(buffer(patch)).rejects.toThrow(/broke off/);
});

test("a pull makes a branch, follows more work, and moves no branch that has diverged or is checked out", async () => {
  const { home, workspace, pull } = await pushed(`${committed}; echo dirty >>a.txt; echo staged >s; git add s
    printf '#!/bin/sh\\ntouch hooked' >.git/hooks/reference-transaction; chmod +x .git/hooks/*`);
  const untouched = `${listing}; sha1sum .git/index .git/HEAD`;
  const before = home.run(untouched);
  await sh(
    workspace,
    "git mv b.txt c.txt; git commit -qm theirs; printf '\\0\\1' >blob; chmod +x c.txt; rm s; echo KEY >.env",
  );
  expect(await pull("try")).toMatchObject({ outcome: "created", uncommitted: true });
  expect(home.run("git log --format=%s try")).toBe(
    `Uncommitted work in ${workspace.name}\nYour own edits, as pushed to ${workspace.name}\ntheirs\nfirst`,
  );
  expect(home.run("git ls-tree --format='%(objectmode) %(path)' try")).toBe(
    "100644 .gitignore\n100644 a.txt\n100644 blob\n100755 c.txt",
  );
  expect(await pull("try")).toMatchObject({ outcome: "unchanged" });

  await sh(workspace, "git add -A; git commit -qm more");
  expect(await pull("try")).toMatchObject({ outcome: "updated", uncommitted: false });
  expect(home.run("git log --format=%s try")).toBe("more\ntheirs\nfirst");
  await expect(pull("main")).rejects.toMatchObject({ code: "branch_checked_out" });
  await expect(pull("a..b")).rejects.toMatchObject({ code: "invalid_branch" });
  expect(home.run(untouched)).toBe(before);

  await sh(workspace, "echo again >>a.txt");
  await pull("try");
  const amended = home.run(
    "git worktree add -q w try; cd w; echo mine >>a.txt; git commit -qa --amend --no-edit; git checkout -q --detach; git rev-parse HEAD",
  );
  await expect(pull("try")).rejects.toMatchObject({ code: "branch_diverged" });
  expect(home.run("git fsck --no-dangling; git rev-parse try")).toBe(amended);
});

test("conflicts are marked and named, nothing local is lost, and applying again changes nothing", async () => {
  const { home, workspace, apply } = await pushed(
    `${committed}; printf '\\0a' >blob; echo x >kept; echo x >gone; mkdir d; echo x >d/x`,
  );
  await sh(
    workspace,
    `sed -i 1s/1/theirs/ a.txt b.txt; printf '\\0t' >blob; rm kept; echo t >>gone; echo t >new; rm -r d; echo t >d
    mkdir link; echo t >link/file; echo t >.env; git add -f .env`,
  );
  const outside = project(server);
  home.run(`sed -i 1s/1/ours/ a.txt; echo ours >>b.txt; printf '\\0o' >blob; echo o >>kept; rm gone; echo o >new; echo o >new.workspace
    echo o >d/mine; echo o >.env; ln -s '${outside.dir}' link`);
  const git = home.run(gitFiles);
  const { code, stdout } = await server.cli(["pull", workspace.name, home.dir, "--apply"]);
  expect(code).toBe(1);
  expect(stdout.match(/(?<=^CONFLICT )[^:]+/gm).sort()).toEqual([
    ".env",
    "a.txt",
    "blob",
    "d",
    "gone",
    "kept",
    "link/file",
    "new",
  ]);
  expect(home.run("head -n5 a.txt")).toBe("<<<<<<< local\nours\n=======\ntheirs\n>>>>>>> workspace");
  expect(home.run("sed -n '1p;$p' b.txt")).toBe("theirs\nours");
  expect(home.run("tail -qc2 kept new new.workspace d/mine .env blob | tr -d '\\0\\n'")).toBe("oooooo");
  expect(
    home.run(
      "tail -qc2 gone.workspace new.workspace-2 d.workspace .env.workspace link.workspace/file blob.workspace | tr -d '\\0\\n'",
    ),
  ).toBe("tttttt");
  expect(outside.run("ls -A")).toBe("");
  expect(home.run(gitFiles)).toBe(git);

  const once = home.run(listing);
  expect((await apply()).conflicts).toHaveLength(7);
  expect(home.run(listing)).toBe(once);
  home.run("sed -i 1,5cresolved a.txt");
  expect((await apply()).conflicts).toHaveLength(6);
  expect(home.run("head -n2 a.txt")).toBe("resolved\n2");
});

test("a folder with no git follows round after round of work, and gets it again after an undo", async () => {
  const { home, workspace, apply, pull } = await pushed("seq 20 >a.txt; chmod 600 a.txt");
  for (const work of [
    "sed -i 1s/.*/one/ a.txt; echo 1 >new; echo 1 >brief",
    "sed -i 1s/.*/uno/ a.txt; echo 2 >new; rm brief",
  ]) {
    await sh(workspace, work);
    expect((await apply()).conflicts).toEqual([]);
    expect(home.run(listing)).toBe(await sh(workspace, listing));
  }
  home.run("seq 20 >a.txt; rm new");
  expect((await apply()).changed).toHaveLength(2);
  expect(home.run("ls -A; stat -c %a a.txt")).toBe("a.txt\nnew\n600");
  await expect(pull()).rejects.toMatchObject({ code: "no_repository" });
});

test("a rewind takes back nothing that was applied, and work that is undone by hand is announced", async () => {
  const { home, workspace, apply } = await pushed(committed);
  const start = await workspace.snapshot();
  await sh(workspace, "echo feature >f; sed -i s/^3$/three/ a.txt");
  await apply();
  const { saved } = await workspace.rewind(start.id);
  expect((await apply()).changed).toEqual([]);

  await workspace.rewind(saved.id);
  home.run("git add -A; git commit -qm feature");
  await sh(workspace, "rm f");
  expect((await server.cli(["pull", workspace.name, home.dir, "--apply"])).stdout).toContain(
    "D f (undoes an earlier apply",
  );

  await pushTree(workspace, home);
  await workspace.rewind(start.id);
  await sh(workspace, "echo other >o");
  expect((await apply()).changed).toEqual([{ path: "o", status: "added" }]);
  expect(home.run("sed -n 3p a.txt")).toBe("three");
});

test("a fork's work merges from what was applied of its ancestors', and undoes no other's", async () => {
  const { home, workspace, apply } = await pushed(committed);
  const early = await workspace.fork();
  await sh(workspace, "echo v1 >f; echo dbg >dbg");
  const same = await workspace.fork();
  await apply();
  expect((await applyChanges(early, home)).changed).toEqual([]);
  await sh(same, "echo v2 >f");
  expect(await applyChanges(same, home)).toMatchObject({ conflicts: [], changed: [{ path: "f" }] });

  await sh(same, "echo v3 >f");
  const late = await (await same.fork()).fork();
  await sh(late, "echo v4 >f; rm dbg");
  expect((await applyChanges(late, home)).conflicts).toEqual([]);
  expect(home.run(listing)).toBe(await sh(late, listing));
});

test("what was applied can be resolved or touched up, stays so, and can be pushed; newer work cannot be overwritten", async () => {
  const { home, workspace, apply } = await pushed(`${committed}; printf '\\0a' >blob`);
  await sh(workspace, "sed -i s/^3$/three/ a.txt b.txt; echo n >n; printf '\\0t' >blob");
  const mine = "sed -i s/^3$/mine/ a.txt; printf '\\0o' >blob";
  home.run(mine);
  expect((await apply()).conflicts).toHaveLength(2);
  home.run(`git checkout -q a.txt; ${mine}; rm blob.workspace; sed -i s/three/THREE/ b.txt; echo n2 >>n`);
  const resolved = home.run(listing);
  for (let round = 0; round < 2; round++)
    expect(await apply()).toMatchObject({ conflicts: [], changed: [], kept: ["a.txt", "b.txt", "blob", "n"] });
  expect(home.run(listing)).toBe(resolved);

  await sh(workspace, "sed -i s/^19$/late/ a.txt");
  await expect(pushTree(workspace, home)).rejects.toMatchObject({ body: { files: ["a.txt"] } });
  expect(await apply()).toMatchObject({ conflicts: [], changed: [{ path: "a.txt" }] });
  await pushTree(workspace, home);
  expect(await sh(workspace, `${listing}; sed -n '3p;19p' a.txt`)).toBe(`${home.run(listing)}\nmine\nlate`);
});

test("a conflict is over once either side drops its change", async () => {
  const { home, workspace, apply } = await pushed(committed);
  await sh(workspace, "sed -i s/^3$/three/ a.txt b.txt");
  home.run("sed -i s/^3$/mine/ a.txt b.txt");
  await apply();
  home.run("git checkout -q .; sed -i s/^3$/mine/ a.txt");
  await sh(workspace, "git checkout -q a.txt");
  expect((await apply()).conflicts).toEqual([]);
  expect(home.run("sed -sn 3p a.txt b.txt")).toBe("mine\nthree");
});

test("another project is neither pushed nor applied to, unless by force", async () => {
  const { home, workspace } = await pushed(committed);
  await sh(workspace, "echo new >new");
  const folder = project(server, "echo x >x");
  const repository = project(server, committed.replace("first", "other"));
  for (const other of [folder, repository]) {
    const was = other.run(listing);
    await expect(pushTree(workspace, other)).rejects.toMatchObject({ code: "unrelated_tree" });
    await expect(applyChanges(workspace, other)).rejects.toMatchObject({ code: "unrelated_tree" });
    expect(other.run(listing)).toBe(was);
  }
  expect((await applyChanges(workspace, project(server, `git clone -q '${home.dir}' .`))).changed).toHaveLength(1);
  expect((await server.cli(["pull", workspace.name, repository.dir, "--apply", "--force"])).stdout).toContain("A new");
  expect((await server.cli(["push", workspace.name, folder.dir, "--force"])).stdout).toContain("1 written, 4 deleted");
});

test("a cloned workspace's changes come to another clone, with that one's line ends", async () => {
  const workspace = await server.client.create({ repo: remote.url });
  const fork = await workspace.fork();
  await sh(fork, "sed -i 1s/1/one/ a.txt; git commit -qam theirs; echo new >new");
  for (const since of ["push", "fork"]) expect(paths(await fork.code.diff({ since }))).toEqual(["a.txt", "new"]);
  const { dir, run } = project(server, `git clone -qc core.autocrlf=true '${remote.dir}' .; sed -i 5s/5/five/ a.txt`);
  expect((await applyChanges(fork, { dir })).conflicts).toEqual([]);
  expect(run("cat a.txt new")).toBe("one\r\n2\r\n3\r\n4\r\nfive\r\nnew");
  expect(await pullBranch(fork, { dir })).toMatchObject({ branch: `coppice/${fork.name}`, outcome: "created" });
});

test.each([".git", ".GIT", "..", "git~1", "meta"])("a pack with the directory %s is refused", async (name) => {
  const home = project(
    server,
    `${committed.replace("git init -q", "git init -q --separate-git-dir meta; echo meta >meta/info/exclude")}`,
  );
  const maker = project(server, "git init -q");
  const [before, after, tip] = maker
    .run(`git mktree </dev/null; blob=$(echo evil | git hash-object -w --stdin)
      inner=$(printf '100644 blob %s\\tconfig\\n' $blob | git mktree); tree=$(printf '040000 tree %s\\t%s\\n' $inner '${name}' | git mktree)
      echo $tree; git commit-tree -m evil $tree`)
    .split("\n");
  const bytes = execFileSync("git", ["pack-objects", "-q", "--revs", "--stdout"], {
    cwd: maker.dir,
    input: `${before}\n${tip}\n`,
  });
  const names = {
    workspace_id: "w",
    workspace_name: "w",
    push_id: "p",
    source: "",
    base: "0".repeat(16),
    state: "0".repeat(16),
  };
  const about = { before, after, tip, repository: true, ...names, trail: [], base_moved: [] };
  const answer = async () => ({ about, pack: [bytes] });
  const hostile = { code: { changes: answer, commits: answer }, codeSummary: async () => null };
  const everything = "find . -type f -print0 | sort -z | xargs -0 sha1sum";
  const was = home.run(everything);
  await expect(applyChanges(hostile, home)).rejects.toThrow(/^unsafe_pull: .*(git's checks|never writes)/);
  if (name !== "meta")
    await expect(pullBranch(hostile, { ...home, branch: "x" })).rejects.toMatchObject({ code: "unsafe_pull" });
  expect(home.run(everything)).toBe(was);
});

test("where git keeps no modes or symlinks, an apply writes each file once, and a push back keeps both", async () => {
  const { home, workspace } = await pushed(
    `${committed}; git config core.symlinks false; git config core.fileMode false`,
  );
  const { dir } = home;
  await sh(workspace, "ln -s a.txt link; echo true >script; chmod +x script");
  expect((await applyChanges(workspace, { dir })).changed).toHaveLength(2);
  expect(home.run("chmod -x script; test ! -L link && cat link").trim()).toBe("a.txt");
  expect(await applyChanges(workspace, { dir })).toMatchObject({ changed: [], conflicts: [] });
  await pushTree(workspace, { dir });
  expect(await sh(workspace, "./script && readlink link")).toBe("a.txt");
});
