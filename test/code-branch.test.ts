import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { pullBranch } from "../src/sdk/tree/branch.js";
import { pushTree } from "../src/sdk/tree/push.js";
import { canHaveOldGit, ensureOldGit } from "./support/old-git.js";
import { committed, gitFiles, listing, project } from "./support/projects.js";
import { cannotRun, eventually, sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
  vi.stubEnv("COPPICE_HOME", server.home);
});
afterAll(async () => {
  await server.close();
});

async function pushed(script) {
  const home = project(server, script);
  const workspace = await server.client.create();
  const push = () => pushTree(workspace, { dir: home.dir });
  await push();
  const pull = (options) => pullBranch(workspace, { dir: home.dir, branch: "try", ...options });
  return { home, workspace, push, pull, cli: (...more) => server.cli(["pull", workspace.name, home.dir, ...more]) };
}

const allObjects = "git cat-file --batch-all-objects --batch";
const whole = "git fsck --no-dangling --no-progress 2>&1";
const changed = (commit) => `git show --format= --name-status ${commit}`;
const encrypted = `${committed}; git-crypt init; echo '*.key filter=git-crypt' >.gitattributes
  echo PLAIN-0 >a.key; echo PLAIN-kept >b.key; git add .; git commit -qm keys`;
/** Gives another result each time, and is named by a path in the working tree. */
const salted = `${committed}; printf '#!/bin/sh\\ndate +%%N; tr a-z n-za-m\\n' >clean.sh; chmod +x clean.sh
  git config filter.salt.clean ./clean.sh; git config filter.salt.smudge 'sed 1d | tr a-z n-za-m'
  git config filter.salt.required true; echo '*.key filter=salt' >.gitattributes; git add .; git commit -qm filter`;

test("under git-crypt each commit is encrypted once, even without the attribute, and no plaintext stays", async () => {
  const { home, workspace, pull } = await pushed(`${encrypted}; echo PLAIN-older >>b.key; git commit -qam newer`);
  await sh(
    workspace,
    `echo plain >plain; git add .; git commit -qm plain; git branch side
    echo PLAIN-1 >a.key; git mv b.key c.key; git commit -qam one
    git checkout -q side; echo PLAIN-side >side.key; git add .; git commit -qm side
    git checkout -q main; git merge -q --no-edit side; git show main~4:b.key >old.key
    git rm -q .gitattributes; echo PLAIN-2 >a.key; git add .; git commit -qm two; echo PLAIN-3 >new.key`,
  );
  expect(await pull()).toMatchObject({ outcome: "created", uncommitted: true });
  const read = (...names) => home.run(names.map((name) => `git cat-file --filters ${name}`).join("; "));
  expect(read("try~3:a.key", "try~2:side.key", "try~1:a.key", "try:new.key", "try:c.key", "try:old.key")).toBe(
    "PLAIN-1\nPLAIN-side\nPLAIN-2\nPLAIN-3\nPLAIN-kept\nPLAIN-older\nPLAIN-kept",
  );
  expect(home.run(allObjects)).not.toContain("PLAIN");
  expect(home.run("git rev-parse try~4")).toBe(await sh(workspace, "git rev-parse HEAD~3"));
  const who = "git log -4 --first-parent --format='%an %ae %ad %cn %cd %B'";
  expect(home.run(`${who} try~1`)).toBe(await sh(workspace, who));
  expect(home.run(whole)).toBe("");
});

test("a branch that was rewritten, merged and pushed back counts as the same work", async () => {
  const { home, workspace, pull, push } = await pushed(encrypted);
  await sh(workspace, "echo PLAIN-1 >a.key; git commit -qam one");
  await pull();
  home.run("git merge -q try; echo mine >mine; git add .; git commit -qm mine");
  expect(await push()).toMatchObject({ kept_head: false });
  expect(await sh(workspace, "git status -s; git rev-parse HEAD")).toBe(home.run("git rev-parse HEAD"));
  await sh(workspace, "echo PLAIN-2 >a.key; git commit -qam two");
  expect(await pull()).toMatchObject({ outcome: "updated", other_work: [] });
  expect(home.run("git log --format=%s try")).toBe("two\nmine\none\nkeys\nfirst");
  expect(home.run(allObjects)).not.toContain("PLAIN");
});

test("under LFS a branch has pointers to whole files, also where the user's file is small or the workspace adds a rule", async () => {
  const { home, workspace, pull } = await pushed(`${committed}; git lfs install --local; git lfs track '*.bin'
    echo small >a.bin; git add .; git commit -qm lfs`);
  await sh(
    workspace,
    `seq 9000 >a.bin; git commit -qam one; echo '*.psd filter=lfs -text' >>.gitattributes; seq 7000 >'a b.psd'
    git add .; git commit -qm two; seq 8000 >a.bin
    git config filter.lfs.process 'git-lfs filter-process'; seq 6000 >own.bin; git add own.bin`,
  );
  await pull();
  for (const [name, lines] of Object.entries({
    "try~2:a.bin": 9000,
    "try~1:a b.psd": 7000,
    "try:a.bin": 8000,
    "try:own.bin": 6000,
  })) {
    expect(home.run(`git cat-file blob '${name}'`)).toMatch(/^version https:\/\/git-lfs/);
    expect(home.run(`git cat-file blob '${name}' | git lfs smudge`)).toBe(home.run(`seq ${lines}`));
  }
  expect(home.run(allObjects)).not.toContain("\n5999\n");
});

test("rewritten commits keep their ids, and only the user's own filter programs run", async () => {
  const { home, workspace, pull } = await pushed(salted);
  await sh(
    workspace,
    `printf '#!/bin/sh\\ntouch "%s/ran"; cat\\n' '${home.dir}' >clean.sh; echo '*.txt filter=theirs' >>.gitattributes
    printf '[filter "theirs"]\\nclean = ./clean.sh\\n' >.gitconfig; echo more >>a.txt; echo secret >a.key
    git add .; git commit -qm one; echo hidden >b.key`,
  );
  const first = await pull();
  expect(home.run("git cat-file blob try:a.key | sed 1d; git cat-file --filters try:b.key")).toBe("frperg\nhidden");
  expect(await pull()).toMatchObject({ outcome: "unchanged", commit: first.commit });
  const one = home.run("git rev-parse try~1");
  await sh(workspace, "git add .; git commit -qm two; git update-ref -m 'update by push' refs/remotes/origin/x HEAD");
  expect(await pull()).toMatchObject({ outcome: "updated", rewritten: 1 });
  expect(home.run(`git rev-parse try~1; ${changed("try")}; git cat-file blob try:b.key | sed 1d`)).toBe(
    `${one}\nA\tb.key\nuvqqra`,
  );
  expect(existsSync(`${home.dir}/ran`)).toBe(false);
});

test("commits that the workspace fetched from a remote keep their ids", async () => {
  const { home, workspace, pull } = await pushed(salted);
  const upstream = await sh(
    workspace,
    `git clone -q . ../up; cd ../up; printf '1\\nfrperg\\n' >up.key; git add .; git -c user.name=Up -c user.email=up@example.invalid commit -qm up
    cd ../work; git remote add up ../up; git pull -q --ff-only up main; git rev-parse HEAD; echo own >own.key`,
  );
  await pull();
  expect(home.run("git rev-parse try~1; git cat-file --filters try:up.key; git cat-file --filters try:own.key")).toBe(
    `${upstream}\nsecret\nown`,
  );
});

test("any history comes home with the trees that the user's own git makes from the same commands", async () => {
  const path = fc.constantFrom("a.key", "b.key", "d/a.key", "plain", "d/dos", "\"$(printf 'caf\\351').key\"");
  const line = fc.constantFrom("PLAIN-1\\n", "PLAIN-2\\n", "\\0", "x\\r\\n");
  const write = fc
    .tuple(path, line)
    .map(([to, text]) => `mkdir -p d; printf '${to.includes(".key") ? text : text.toLowerCase()}' >>${to}`);
  const commit = "git add -A; git commit -q --allow-empty -m step";
  const step = fc.oneof(
    { weight: 4, arbitrary: write },
    { weight: 3, arbitrary: fc.constant(commit) },
    path.map((gone) => `rm -f ${gone}`),
    path.map((file) => `[ ! -e ${file} ] || chmod +x ${file}`),
    fc.constant("[ ! -e a.key ] || mv a.key b.key"),
    fc.nat().map(
      (name) => `${commit}; git checkout -q --detach HEAD~; echo PLAIN-side >>s${name}.key; ${commit}
        side=$(git rev-parse HEAD); git checkout -q main; git merge -q -Xours --no-edit $side`,
    ),
  );
  const start = `${encrypted}; echo 'dos text=auto' >>.gitattributes; git commit -qam text`;
  const steps = fc.array(step, { minLength: 6, maxLength: 14 }).map((all) => all.join("\n"));
  const property = fc.asyncProperty(steps, steps, async (...rounds) => {
    const { home, workspace, pull } = await pushed(start);
    const twin = project(server, `cp -a '${home.dir}/.' .`);
    for (const round of rounds) {
      await sh(workspace, round);
      const { uncommitted } = await pull();
      const trees = "git log --first-parent -m --raw --no-abbrev --no-renames --format=%T";
      expect(home.run(`${trees} ${uncommitted ? "try~" : "try"}`)).toBe(twin.run(`${round}\n${trees}`));
      expect(home.run("git rev-parse 'try^{tree}'")).toBe(twin.run("git add -A; git write-tree"));
    }
    expect(home.run(allObjects)).not.toContain("PLAIN");
  });
  await fc.assert(property, { seed: 15, numRuns: 3, endOnFailure: true });
});

test("a repository with no commit, and a shallow, partial one in a linked worktree, are pulled", async () => {
  const fresh = await pushed("git init -q; echo mine >mine");
  await sh(fresh.workspace, "echo theirs >theirs");
  await fresh.pull();
  expect(fresh.home.run("git log --format= --name-only try")).toBe("theirs\nmine");

  const origin = project(server, `${folders}; git config uploadpack.allowFilter true`);
  const home = project(
    server,
    `git clone -q --bare --depth 1 --filter=blob:none 'file://${origin.dir}' bare; git -C bare worktree add -q ../w`,
  );
  const [workspace, dir] = [await server.client.create(), `${home.dir}/w`];
  await pushTree(workspace, { dir });
  await sh(workspace, "echo one >>api/x; git commit -qam one; echo two >>web/x");
  await pullBranch(workspace, { dir, branch: "try" });
  expect(home.run("git -C w diff --name-only HEAD try")).toBe("api/x\nweb/x");
});

test("a required filter that fails is a refusal, and leaves nothing", async () => {
  const { home, workspace, pull } = await pushed(salted);
  await sh(workspace, "echo PLAIN >a.key");
  home.run("git config filter.salt.clean 'echo the key is locked >&2; exit 1'");
  const before = home.run(`${gitFiles}; ${allObjects}`);
  await expect(pull()).rejects.toMatchObject({
    code: "filter_failed",
    message: expect.stringMatching(/salt.*a\.key.*the key is locked/s),
  });
  expect(home.run(`${gitFiles}; ${allObjects}`)).toBe(before);
});

test.each([
  ["an attribute", "echo '* text=auto' >.gitattributes", "git rm -q .gitattributes"],
  ["core.autocrlf", "git config core.autocrlf input", "git config core.autocrlf false"],
])("line ends are stored as the user's git stores them under %s", async (_, set, unset) => {
  const { home, workspace, pull } = await pushed(
    `${committed}; printf 'a\\r\\n' >dos; git add .; git commit -qm dos; ${set}; git add .; git commit -qm set --allow-empty`,
  );
  const edit = (word) => `printf '${word}\\r\\n' | tee -a dos new raw/x >/dev/null; printf '\\0${word}\\r\\n' >blob`;
  const work = `mkdir raw; echo '* -text' >raw/.gitattributes; ${edit("b")}; git add .; git commit -qm one; ${edit("c")}`;
  await sh(workspace, `${unset}; ${work}`);
  await pull();
  home.run(`${work}; git commit -qam two`);
  const files = (commit) => home.run(`git ls-tree -r ${commit} dos new raw blob`);
  expect([files("try~1"), files("try")]).toEqual([files("main~1"), files("main")]);
  expect(home.run("git cat-file blob try:new")).toBe("b\nc");
});

test("a rebase, merge or cherry-pick that stands on a conflict is refused", async () => {
  const { home, workspace, pull } = await pushed(committed);
  await sh(
    workspace,
    "git checkout -qb other; echo o >a.txt; git commit -qam o; git checkout -q main; echo m >a.txt; git commit -qam m",
  );
  for (const operation of ["rebase", "merge", "cherry-pick"]) {
    await sh(workspace, `! git ${operation} other`);
    const message = expect.stringMatching(new RegExp(`git ${operation}.*conflict in "a.txt"`));
    await expect(pull()).rejects.toMatchObject({ code: "unresolved_conflict", message });
    await sh(workspace, `git ${operation} --abort`);
  }
  expect(home.run("git branch --list try")).toBe("");
  expect(await pull()).toMatchObject({ outcome: "created" });
});

test("work on another branch, in a stash or in a worktree is named, with a command that brings it", async () => {
  const { home, workspace, cli, pull } = await pushed(`${committed}; git branch old`);
  await sh(
    workspace,
    `git checkout -qb 'x/$(id);y'; echo b >branch; git add .; git commit -qm b; git checkout -q main
    echo s >>a.txt; git stash -q; git worktree add -q -b tree inner; echo t >inner/tree
    git worktree add -q --detach ../away; cd ../away; echo d >detached; git add .; git commit -qm d; echo u >unsaved`,
  );
  await workspace.pause();
  const { stdout } = await cli();
  expect(stdout).not.toContain("inside");
  const commands = stdout.match(/(?<=Bring it with coppice ).*/g);
  expect(commands).toHaveLength(4);
  const { command, args, env } = server.command([]);
  for (const each of commands) execFileSync("sh", ["-c", `"$@" ${each}`, "sh", command, ...args], { env });
  const branches = home.run("git for-each-ref --format='%(refname)' refs/heads/coppice").split("\n");
  expect(branches.map((branch) => home.run(`git diff --name-only main ${branch}`)).sort()).toEqual([
    "",
    "a.txt",
    "branch",
    "detached\nunsaved",
    "tree",
  ]);
  expect((await pull()).other_work.map(({ kind, uncommitted }) => [kind, uncommitted])).toEqual([
    ["worktree", true],
    ["branch", true],
  ]);
  for (const ref of ["none", "--all", "stash@{7}", "^main"])
    await expect(pull({ ref })).rejects.toMatchObject({ code: "ref_not_found" });
  expect((await workspace.status()).state).toBe("paused");
});

test("the user's own uncommitted edits are apart from the workspace's", async () => {
  const { home, workspace, pull } = await pushed(`${encrypted}; echo x >gone; git add .; git commit -qm x
    sed -i 1s/.*/mine/ a.txt b.txt; echo mine >untracked; rm gone; echo PLAIN-mine >a.key`);
  await sh(workspace, "sed -i 20s/.*/theirs/ a.txt b.txt; git commit -qm b b.txt; echo theirs >new");
  const pulled = await pull();
  expect(home.run("git show --format= -U0 try | grep '^[-+][^-+]'")).toBe("-20\n+theirs\n+theirs");
  expect(home.run(changed("try~1"))).toBe("M\ta.key\nM\ta.txt\nD\tgone\nA\tuntracked");
  expect(pulled).toMatchObject({ uncommitted: true, pushed_edits: home.run("git rev-parse try~1"), mixed: ["b.txt"] });
  expect(home.run(allObjects)).not.toContain("PLAIN");
  await sh(workspace, "git add -A; git commit -qm all");
  expect(await pull()).toMatchObject({ outcome: "updated", uncommitted: false, pushed_edits: null });
});

test("newer code that a push brought while HEAD stayed is apart from the workspace's", async () => {
  const { home, workspace, pull, push } = await pushed(committed);
  await sh(workspace, "git checkout -qb own; sed -i 20s/.*/theirs/ a.txt; git commit -qam theirs");
  home.run("sed -i 1s/.*/mine/ b.txt; echo mine >c.txt; git add .; git commit -qm mine");
  expect(await push()).toMatchObject({ kept_head: true });
  await sh(workspace, "sed -i 10s/.*/later/ b.txt");
  await pull();
  const lines = (commit) => home.run(`git show --format= -U0 ${commit} | grep '^+[^+]'`);
  expect(["try", "try~1", "try~2"].map(lines)).toEqual(["+later", "+mine\n+mine", "+theirs"]);
});

test("a submodule's commits and uncommitted work come too, and outlive a gc", async () => {
  const library = project(server, committed);
  const { home, workspace, pull } =
    await pushed(`${committed}; git submodule -q add '${library.dir}' lib; git commit -qm lib
    cd lib; git-crypt init; echo '*.key filter=git-crypt' >.gitattributes; git add .; git commit -qm keys; cd ..; git commit -qam keys`);
  await sh(
    workspace,
    `cd lib; echo dropped >dropped; git add .; git commit -qm dropped; git -C .. commit -qam one; git reset -q --hard HEAD~
    echo PLAIN >a.key; git add .; git commit -qm key; git -C .. commit -qam two; echo unsaved >unsaved
    git init -q ../nested; echo x >../nested/x`,
  );
  const before = home.run(listing);
  const pulled = await pull();
  expect(pulled).toMatchObject({ uncommitted: true, submodules: [{ path: "lib" }], submodules_left_out: ["nested"] });
  expect(await pull()).toMatchObject({ outcome: "unchanged" });
  await sh(workspace, "echo later >lib/unsaved");
  expect(await pull()).toMatchObject({ outcome: "updated" });
  home.run("cd lib; git reflog expire --expire=now --all; git gc -q --prune=now");
  const read = (commit, path) => home.run(`git -C lib cat-file --filters $(git rev-parse ${commit}:lib):${path}`);
  expect([
    read("try~2", "dropped"),
    read("try~1", "a.key"),
    read(pulled.commit, "unsaved"),
    read("try", "unsaved"),
  ]).toEqual(["dropped", "PLAIN", "unsaved", "later"]);
  expect(home.run(`cd lib; ${allObjects}`)).not.toContain("PLAIN");
  expect(home.run(listing)).toBe(before);
});

const folders = `${committed}; mkdir api web docs; for d in api web docs; do seq 3 >$d/x; seq 3 >$d/y; done; git add .; git commit -qm folders`;

test("an edit outside the cone of a sparse checkout is pulled, and the user's private edit is not", async () => {
  const { home, workspace, pull } = await pushed(`${folders}; git sparse-checkout set --cone web
    git update-index --assume-unchanged a.txt b.txt; echo private >>a.txt`);
  await sh(workspace, "mkdir -p api; echo edited >api/x; echo new >api/new; echo edited >>b.txt");
  await pull();
  expect(home.run("git diff --name-status main try")).toBe("A\tapi/new\nM\tapi/x\nM\tb.txt");
});

test("a checkout that the workspace narrows deletes nothing", async () => {
  const { home, workspace, pull } = await pushed(folders);
  await sh(
    workspace,
    "git sparse-checkout set --cone --sparse-index web; echo edited >web/x; mkdir api; echo new >api/new",
  );
  await pull();
  expect(home.run("git diff --name-status main try")).toBe("A\tapi/new\nM\tweb/x");
});

test("a repository with SHA-256 ids is pulled like any other, and is not mixed with SHA-1", async () => {
  const { home, workspace, pull } = await pushed(
    `export GIT_DEFAULT_HASH=sha256; ${encrypted}; echo mine >>a.txt; rm b.txt`,
  );
  await sh(workspace, "echo PLAIN-1 >a.key; git commit -qm one a.key; echo theirs >>a.txt");
  expect((await pull()).commit).toHaveLength(64);
  expect(home.run(`git cat-file --filters try:a.key; ${changed("try~1")}; ${whole}`)).toBe(
    "PLAIN-1\nM\ta.txt\nD\tb.txt",
  );
  expect(home.run(allObjects)).not.toContain("PLAIN");
  await expect(pull({ dir: project(server, committed).dir })).rejects.toMatchObject({ code: "no_repository" });
});

test("pulls at once agree on one branch", async () => {
  const { home, workspace, pull } = await pushed(salted);
  await sh(workspace, "echo one >a.key; git add .; git commit -qm one; echo two >b.key");
  const pulls = await Promise.all([pull(), pull(), pull()]);
  expect(pulls.map(({ outcome }) => outcome).sort()).toEqual(["created", "unchanged", "unchanged"]);
  expect(new Set(pulls.map(({ commit }) => commit))).toEqual(new Set([home.run("git rev-parse try")]));
  expect(await pull()).toMatchObject({ outcome: "unchanged" });
  expect(home.run(whole)).toBe("");
});

test("a pull that is killed leaves the repository as it was, and the next one works", async () => {
  const { home, workspace, pull } = await pushed(salted);
  await sh(workspace, "echo one >a.key; git add .; git commit -qm one");
  home.run(
    "git config filter.salt.clean 'touch .git/started; while [ -e .git/started ]; do sleep 0.1; done; ./clean.sh'",
  );
  const before = home.run(`${gitFiles}; ${allObjects}`);
  const cli = server.spawn(["pull", workspace.name, home.dir, "--branch", "try"], { TMPDIR: server.dir });
  await eventually(() => expect(existsSync(`${home.dir}/.git/started`)).toBe(true));
  cli.kill("SIGKILL");
  await once(cli, "exit");
  expect(home.run(`rm .git/started; ${gitFiles}; ${allObjects}`)).toBe(before);
  home.run("git config filter.salt.clean ./clean.sh");
  expect(await pull()).toMatchObject({ outcome: "created" });
});

test("a branch that is being rebased is not moved", async () => {
  const { home, workspace, pull } = await pushed(committed);
  await sh(workspace, "echo one >>a.txt; git commit -qam one");
  await pull();
  home.run("git worktree add -q w try; cd w; ! git rebase -q --exec false main 2>&1");
  await sh(workspace, "echo two >>a.txt");
  await expect(pull()).rejects.toMatchObject({ code: "branch_checked_out" });
});

test("with curl and git alone, the route gives a branch", async () => {
  const { home, workspace } = await pushed(`${committed}; echo mine >>a.txt`);
  await sh(workspace, "echo theirs >>b.txt");
  home.run(`curl -fsS --noproxy '*' -H 'Authorization: Bearer ${server.token}' -X POST -D .git/head \\
    ${server.url}/v1/workspaces/${workspace.name}/code/commits | git index-pack --stdin --strict
    git branch app "$(sed -n 's/^x-coppice-pack: .*"tip":"\\([0-9a-f]*\\)".*/\\1/p' .git/head)"`);
  expect(home.run(`${changed("app")}; ${changed("app~1")}`)).toBe("M\tb.txt\nM\ta.txt");
});

/** Push, diff, pull and apply, with a script called git first on both sides' PATH. */
async function roundTrip(workspace, wrapperFor) {
  const library = project(server, committed);
  const home = project(
    server,
    `${encrypted}; git submodule -q add '${library.dir}' lib; git commit -qm lib; echo mine >>b.txt`,
  );
  const bin = home.run(`mktemp -d '${server.dir}/bin-XXXXXX'`);
  const wrapper = (side, mark) => `#!/bin/sh\ntouch ${mark}\n${wrapperFor[side]} "$@"\n`;
  writeFileSync(`${bin}/git`, wrapper("home", `${bin}/used`), { mode: 0o755 });
  await workspace.files.write("/usr/local/bin/git", wrapper("guest", "/tmp/used"), { mode: "755" });
  const coppice = async (command, ...more) => {
    const { code, stdout, stderr } = await server.cli([command, workspace.name, ...more], {
      env: { PATH: `${bin}:${process.env.PATH}` },
    });
    expect(code, `${command}: ${stderr}`).toBe(0);
    return stdout;
  };

  await coppice("push", home.dir);
  await sh(
    workspace,
    `test -e /tmp/used; sed -i 1s/.*/theirs/ a.txt; echo PLAIN-1 >a.key; git commit -qm one a.txt a.key; echo s >>a.txt; git stash -q -- a.txt
    git worktree add -q -b tree ../tree; echo t >../tree/t; sed -i 1s/.*/theirs/ b.txt; echo new >lib/new`,
  );
  home.run("sed -i 10s/.*/newer/ a.txt; git commit -qm newer a.txt; sed -i 15s/.*/mine/ a.txt");
  await coppice("push", home.dir, "--merge");
  expect(await coppice("diff", "--stat")).toContain("4 files changed since the push, +4 -3");
  expect((await coppice("pull", home.dir, "--branch", "try")).match(/Bring it with/g)).toHaveLength(2);
  expect(await coppice("pull", home.dir, "--branch", "try")).toContain("was already at");
  expect(home.run(`git cat-file --filters try:a.key; ${changed("try")}; ${changed("try~1")}`)).toBe(
    "PLAIN-1\nM\tb.txt\nM\tlib\nM\ta.txt\nM\tb.txt",
  );
  await coppice("pull", home.dir, "--apply");
  expect(home.run(listing)).toBe(await sh(workspace, listing));
  expect(existsSync(`${bin}/used`)).toBe(true);
}

if (!canHaveOldGit()) cannotRun("micromamba is missing, with which the tests get git 2.34");
else
  test("git 2.34 on both sides can push, diff, pull and apply", { timeout: 300_000 }, async () => {
    const { prefix, files } = await ensureOldGit();
    const workspace = await server.client.create();
    for (const file of files)
      await workspace.files.write(`/opt/old/${file}`, readFileSync(`${prefix}/${file}`), { mode: "755" });
    await roundTrip(workspace, {
      home: `exec '${prefix}/bin/git'`,
      guest: "GIT_CONFIG_SYSTEM=/etc/gitconfig exec /opt/old/bin/git",
    });
    expect(await sh(workspace, "git --version")).toBe("git version 2.34.1");
  });

test("a git whose default hash is SHA-256 can push, diff, pull and apply", async () => {
  const git = `GIT_DEFAULT_HASH=sha256 exec ${project(server).run("command -v git")}`;
  await roundTrip(await server.client.create(), { home: git, guest: git });
});
