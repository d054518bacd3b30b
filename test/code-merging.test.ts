import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { applyChanges } from "../src/sdk/tree/apply.js";
import { pushTree } from "../src/sdk/tree/push.js";
import { undoApply } from "../src/sdk/tree/undo.js";
import { committed, listing, project } from "./support/projects.js";
import { sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
  vi.stubEnv("COPPICE_HOME", server.home);
});
afterAll(() => server.close());

async function pushed(script) {
  const home = project(server, script);
  const workspace = await server.client.create();
  const push = (more = {}) => pushTree(workspace, { dir: home.dir, ...more });
  await push();
  return { home, workspace, push, apply: (more = {}) => applyChanges(workspace, { dir: home.dir, ...more }) };
}

test("line ends that a checkout converted are no conflict with an edit or a deletion", async () => {
  const { home, workspace, push, apply } = await pushed(`${committed}; git config core.autocrlf true`);
  await sh(workspace, "rm a.txt b.txt; git checkout -q .; sed -i 1s/1/theirs/ a.txt");
  home.run("sed -i 20s/20/ours/ a.txt; rm b.txt");
  expect((await apply()).conflicts).toEqual([]);
  expect(home.run("ls; git diff -U0 a.txt | grep '^+[a-z]'")).toBe("a.txt\n+theirs\n+ours");

  await push();
  await sh(workspace, "rm .gitignore; git checkout -q .gitignore");
  home.run("echo dist >>.gitignore");
  expect(await push()).toMatchObject({ written: 1, conflicts: [] });
  expect(await sh(workspace, "tail -n1 .gitignore")).toBe("dist");
});

test.each([
  ["git-lfs", "git lfs install --local; git lfs track '*.dat'", /^version https:\/\/git-lfs/],
  ["git-crypt", "git-crypt init; echo '*.dat filter=git-crypt' >.gitattributes", /^\0GITCRYPT/],
])("files under %s are merged, applied and undone as they are checked out", async (_, setUp, stored) => {
  const { home, workspace, push, apply } = await pushed(
    `git init -q; ${setUp}; for name in a b; do seq 40 >$name.dat; done; git add .; git commit -qm first; echo draft >>b.dat`,
  );
  const fork = await workspace.fork();
  await sh(fork, "sed -i 10s/.*/fork/ a.dat; echo new >new.dat; git checkout -q b.dat");
  await sh(workspace, "sed -i 20s/.*/agent/ a.dat; git commit -qm agent a.dat");
  expect(await workspace.code.merge({ from: fork.name })).toMatchObject({ conflicts: [], spared: ["b.dat"] });
  home.run("sed -i 30s/.*/pushed/ a.dat; git commit -qm pushed a.dat");
  expect((await push({ merge: true })).conflicts).toEqual([]);

  const words = "grep -h '[a-z]' *.dat";
  const before = home.run(`sed -i 40s/.*/user/ a.dat; ${words}`);
  expect((await apply()).conflicts).toEqual([]);
  expect(home.run(words)).toBe("fork\nagent\npushed\nuser\ndraft\nnew");
  expect(home.run("git add new.dat; git cat-file blob :new.dat")).toMatch(stored);
  await undoApply(workspace, home);
  expect(home.run(words)).toBe(before);
});

test("a push by force replaces files that the workspace's index does not look at", async () => {
  const { home, workspace, push } = await pushed(committed);
  await sh(
    workspace,
    `echo theirs | tee -a a.txt b.txt; git commit -qam theirs
    git update-index --assume-unchanged a.txt; git sparse-checkout set --no-cone /a.txt`,
  );
  await push({ force: true });
  const look = `${listing}; git status --short; git ls-files -v`;
  expect(await sh(workspace, look)).toBe(home.run(look));
});

test("a filtered file that the workspace has checked out in its stored form comes home as the user's git shows it", async () => {
  const home = project(
    server,
    `git init -q; git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
    echo '*.dat filter=rot' >.gitattributes; echo first >a.dat; git add .; git commit -qm first
    echo second >a.dat; git commit -qam second`,
  );
  const workspace = await server.client.create();
  await pushTree(workspace, home);
  expect(await sh(workspace, "git checkout -q HEAD~1 a.dat; cat a.dat")).toBe("svefg");
  expect((await applyChanges(workspace, home)).conflicts).toEqual([]);
  expect(home.run("cat a.dat")).toBe("first");
});

test("a file with converted line ends gives way to a directory, and a new mode conflicts with a deletion", async () => {
  const home = project(server, "git init -q; seq 3 >d; seq 3 >gone; git add .; git commit -qm first");
  const workspace = await server.client.create();
  await pushTree(workspace, home);
  await sh(workspace, "rm d; mkdir d; echo x >d/x; chmod +x gone");
  home.run("sed -i 's/$/\\r/' d; rm gone");
  expect((await applyChanges(workspace, home)).conflicts).toMatchObject([{ path: "gone", kind: "deleted_here" }]);
  expect(home.run("cat d/x")).toBe("x");
});
