import { execFileSync } from "node:child_process";
import { request } from "node:http";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { committed, gitFiles, gitState, listing, project } from "./support/projects.js";
import { eventually, inEachMode, sh, startServer } from "./support/server.js";

let server;
let made = 0;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

async function created(dir, ...more) {
  const name = `w${++made}`;
  const result = await server.cli(["create", name, "--from", dir, ...more]);
  expect(result.code, result.stderr).toBe(0);
  const push = async (...args) => JSON.parse((await server.cli(["push", name, dir, "--json", ...args])).stdout);
  return { name, workspace: server.client.workspace(name), said: result.stderr, push };
}

const expectSame = async (workspace, home, script) => expect(await sh(workspace, script)).toBe(home.run(script));

inEachMode("a round trip", (mode) => {
  test("a dirty tree with submodules arrives as it is, and the work on it comes home", async () => {
    const own = mode === server.mode ? server : await startServer({ as: mode });
    if (own !== server) onTestFinished(() => own.close());
    const library = project(own, committed);
    const home = project(
      own,
      `${committed}; git tag -a v1 -m v1; git branch other
        git submodule -q add '${library.dir}' vendor/lib; git submodule -q add '${library.dir}' unused
        echo x >gone; echo x >moved; git add .; git commit -qm second; git submodule -q deinit unused
        echo staged >>a.txt; git add a.txt; echo unstaged >>a.txt; rm gone; git mv moved renamed
        echo soon >intended; git add -N intended; chmod +x b.txt; ln -s /etc/passwd link; head -c 5000 /dev/urandom >blob
        for name in '-rf' 'a b' 'é"*' "$(printf 'new\\nline')" "$(printf 'latin\\351')"; do printf 'x\\r\\n' >"./$name"; done
        echo dirty >>vendor/lib/a.txt; echo new >vendor/lib/new.txt`,
    );
    const before = home.run(gitFiles);
    const result = await own.cli(["create", "app", "--from", home.dir]);
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: "app\n" });
    expect(home.run(gitFiles)).toBe(before);
    const app = own.client.workspace("app");
    await expectSame(app, home, `${listing}; ${gitState}; git submodule status; cd vendor/lib; ${gitState}`);
    await sh(app, "git fsck --connectivity-only");

    const fork = await app.fork("try");
    await sh(
      fork,
      `sed -i 1s/1/one/ a.txt vendor/lib/a.txt; mv blob blob2; chmod -x b.txt; echo y >>latin*; echo y >>"$(echo new*)"`,
    );
    await fork.pause();
    expect(await own.cli(["pull", "try", home.dir, "--apply"])).toMatchObject({ code: 0 });
    expect(home.run(gitFiles)).toBe(before);
    expect((await fork.status()).state).toBe("paused");
    await expectSame(fork, home, listing);
    const pulled = await own.cli(["pull", "try", home.dir]);
    expect(pulled.stdout, pulled.stderr).toContain("The submodule vendor/lib has its work");
  });
});

test("ignored files, hooks and credentials stay behind, and --include brings what it names", async () => {
  const home = project(
    server,
    `${committed}; mkdir node_modules api; echo x >node_modules/x; echo KEY=1 >.env; echo KEY=2 >api/.env.local
    echo private >>.git/info/exclude; echo x >private; echo 'echo s3cret' >.git/hooks/pre-commit
    git remote add origin 'https://me:s3cret@example.invalid/app.git?token=s3cret'; git remote add ssh git@example.invalid:a.git
    git config http.extraHeader 'Authorization: s3cret'; git config credential.helper '!echo s3cret'
    git config branch.main.remote https://s3cret@example.invalid/x; echo s3cret >>a.txt; git stash -q`,
  );
  const { workspace, said, push } = await created(home.dir);
  expect(said).toContain("Left out, since git ignores them: .env, api/.env.local.");
  expect(await sh(workspace, "ls -A")).toBe(".git\n.gitignore\na.txt\nb.txt");
  expect(await sh(workspace, "git remote get-url origin; git remote get-url ssh")).toBe(
    "https://example.invalid/app.git\ngit@example.invalid:a.git",
  );
  const objects = "for d in .git /var/lib/coppice/code; do git --git-dir=$d cat-file --batch-all-objects --batch; done";
  expect(await sh(workspace, `{ grep -r s3cret . /var/lib/coppice; ${objects}; } | grep -a s3cret || true`)).toBe("");

  expect(await push("--include", ".env", "--include", "node_modules")).toMatchObject({ left_out: ["api/.env.local"] });
  home.run("echo KEY=3 >.env");
  await push();
  expect(await sh(workspace, "touch private; cat .env node_modules/x; git status --short")).toBe("KEY=1\nx");
  expect(await push("--include", "../home/owner.token")).toMatchObject({ error: "invalid_request" });
});

const origin = `mkdir o; cd o; ${committed}; echo 2 >>a.txt; git commit -qam second; git config uploadpack.allowFilter true; cd ..`;
test.each([
  ["a repository with no commit", "git init -q; echo a >a; git add a; echo b >b", "."],
  ["a detached HEAD", `${committed}; git checkout -q --detach; echo 2 >>a.txt; git commit -qam second`, "."],
  ["a linked worktree", `${origin}; git -C o worktree add -q ../w -b side; echo 3 >>w/a.txt`, "w"],
  ["a shallow clone", `${origin}; git clone -q --depth 1 "file://$PWD/o" w`, "w"],
  ["a partial clone", `${origin}; git clone -q --filter=blob:none "file://$PWD/o" w`, "w"],
  [
    "a sparse checkout",
    `${committed}; mkdir d; echo x >d/x; git add d; git commit -qm d; git sparse-checkout set e`,
    ".",
  ],
  [
    "autocrlf",
    `${committed}; git config core.autocrlf true; rm a.txt; git checkout -q a.txt; printf 'x\\r\\ny\\n' >mixed`,
    ".",
  ],
  [
    "a filter",
    `git init -q; git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
    echo '*.dat filter=rot' >.gitattributes; echo hello >a.dat; git add .; git commit -qm first`,
    ".",
  ],
])("%s looks the same in the workspace", async (_, script, part) => {
  const home = project(server, script);
  const { workspace, push } = await created(`${home.dir}/${part}`);
  const look = `${listing}; ${gitState.replace("--branch", "--branch --no-ahead-behind")}`;
  expect(await sh(workspace, look)).toBe(home.run(`cd ${part}; ${look}`));
  expect(await push()).toMatchObject({ written: 0, kept: 0, kept_head: false });
  expect(await sh(workspace, look)).toBe(home.run(`cd ${part}; ${look}`));
});

test("a shallow clone that was deepened brings the rest of its history", async () => {
  const home = project(server, `${origin}; git clone -q --depth 1 "file://$PWD/o" w`);
  const { workspace, push } = await created(`${home.dir}/w`);
  home.run("git -C w fetch -q --unshallow");
  await push();
  expect(await sh(workspace, "git log --format=%s")).toBe("second\nfirst");
});

test("a subdirectory stands for its repository, and a folder with no git gets none", async () => {
  const home = project(server, `${committed}; mkdir src; echo x >src/x; git add src`);
  await expectSame((await created(`${home.dir}/src`)).workspace, home, gitState);

  const folder = project(server, "mkdir -p d/out; echo x >d/x; echo x >d/out/y; echo out >.gitignore");
  const { workspace } = await created(folder.dir);
  expect(await sh(workspace, "find . -mindepth 1 | sort")).toBe("./.gitignore\n./d\n./d/x");
  expect(folder.run("ls -A")).toBe(".gitignore\nd");
});

test("a bad directory creates no workspace", async () => {
  const home = project(server, "touch file; git init -q --bare bare");
  for (const part of ["missing", "file", "bare"]) {
    const { code, stdout } = await server.cli(["create", "never", "--from", `${home.dir}/${part}`, "--json"]);
    expect([code, JSON.parse(stdout).error]).toEqual([1, "invalid_directory"]);
  }
  expect((await server.client.list()).map(({ name }) => name)).not.toContain("never");
});

test("a second push sends what changed, keeps the workspace's files, and overwrites its work only by force", async () => {
  const home = project(
    server,
    `${committed}; head -c 500000 /dev/urandom >big; git add big; git commit -qm big; head -c 500000 /dev/urandom >loose`,
  );
  const { workspace, push } = await created(home.dir);
  await sh(workspace, "mkdir node_modules; echo x >node_modules/x; echo theirs >>b.txt; echo KEY >.env");
  home.run("echo ours >>a.txt; git commit -qam third");
  const second = await push();
  expect(second).toMatchObject({ written: 1, kept: 1 });
  expect(second.sent_bytes).toBeLessThan(5000);
  expect(await sh(workspace, "git log -1 --format=%s; git status --short; cat node_modules/x")).toBe(
    "third\n M b.txt\n?? loose\nx",
  );

  home.run("echo ours >>b.txt; echo more >>a.txt; echo OTHER >.env");
  const before = await sh(workspace, listing);
  expect(await push("--include", ".env")).toMatchObject({ error: "push_conflict", files: [".env", "b.txt"] });
  expect(await sh(workspace, listing)).toBe(before);

  const { snapshot_id } = await push("--force");
  expect(await sh(workspace, "tail -qn1 b.txt node_modules/x .env")).toBe("ours\nx\nKEY");
  await workspace.rewind(snapshot_id);
  expect(await sh(workspace, listing)).toBe(before);
});

test("a push does not drop the workspace's commits, and accepts work that has come home", async () => {
  const home = project(server, committed);
  const { name, workspace, push } = await created(home.dir);
  await sh(workspace, "sed -i 1s/1/one/ a.txt; git commit -qam theirs");
  home.run("sed -i 20s/20/twenty/ a.txt");
  await server.cli(["pull", name, home.dir, "--apply"]);
  expect(await push()).toMatchObject({ written: 1, kept_head: true });

  home.run("git commit -qam ours");
  expect(await push()).toMatchObject({ error: "push_conflict", commits: [expect.stringContaining("theirs")] });
  await server.cli(["pull", name, home.dir]);
  home.run(`git merge -q --no-edit coppice/${name}`);
  expect(await push()).toMatchObject({ kept_head: false });
  await expectSame(workspace, home, gitState);
});

test("git and plain HTTP can push, and a cut or damaged upload changes nothing", async () => {
  const home = project(server, committed);
  const { workspace } = await created(home.dir);
  const files = home.run("head -c 300000 /dev/urandom >new; git add new; git write-tree");
  const pack = execFileSync("git", ["pack-objects", "-q", "--revs", "--stdout"], {
    cwd: home.dir,
    input: `${files}\n`,
  });
  const url = `${server.url}/v1/workspaces/${workspace.id}/code/push?files=${files}`;
  const headers = { authorization: `Bearer ${server.token}` };
  const before = await sh(workspace, `${listing}; ${gitState}`);

  const cut = request(url, { method: "POST", headers }).on("error", () => {});
  cut.write(pack);
  await eventually(() => sh(workspace, "ls /var/lib/coppice/code/tmp/*/objects/pack/*.idx"));
  cut.destroy();
  await eventually(async () => expect(await sh(workspace, "ls /var/lib/coppice/code/tmp")).toBe(""));
  const damaged = await fetch(url, { method: "POST", headers, body: pack.subarray(0, 1000) });
  expect(await damaged.json()).toMatchObject({ error: "invalid_pack" });
  expect(await sh(workspace, `${listing}; ${gitState}`)).toBe(before);

  expect(await (await fetch(url, { method: "POST", headers, body: pack })).json()).toMatchObject({ written: 1 });
  await expectSame(workspace, home, listing);
});
