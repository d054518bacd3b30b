import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { serveRepo } from "./support/git-server.js";
import { committed, gitState, listing, project } from "./support/projects.js";
import { sh, startServer } from "./support/server.js";

let server;
let lfsServer;
let withLfs;
let made = 0;
const oidOf = (content) => createHash("sha256").update(content).digest("hex");

/** Git LFS's batch API, with one object. */
async function serveLfs(request, response) {
  if (request.method === "GET") return response.end("found");
  const found = { actions: { download: { href: `http://${request.headers.host}/object` } } };
  const lost = { error: { code: 404, message: "It is gone." } };
  const objects = (await json(request)).objects.map((each) => ({
    ...each,
    ...(each.oid === oidOf("found") ? found : lost),
  }));
  response.setHeader("content-type", "application/vnd.git-lfs+json").end(JSON.stringify({ objects }));
}

beforeAll(async () => {
  lfsServer = createServer(serveLfs).listen(0, "127.0.0.1");
  await once(lfsServer, "listening");
  const lfsHost = `127.0.0.1:${lfsServer.address().port}`;
  const pointer = (content) =>
    `version https://git-lfs.github.com/spec/v1\noid sha256:${oidOf(content)}\nsize ${content.length}\n`;
  withLfs = await serveRepo({
    ".gitattributes": "*.bin filter=lfs\n",
    ".lfsconfig": `[lfs]\nurl = http://${lfsHost}/lfs\n`,
    "found.bin": pointer("found"),
    "lost.bin": pointer("lost"),
  });
  server = await startServer({ env: { COPPICE_EGRESS_ALLOW: `${withLfs.allow},${lfsHost}` } });
});
afterAll(async () => {
  await server.close();
  await withLfs.close();
  lfsServer.close();
});

const named = "git config user.name Test; git config user.email test@example.invalid";
const start = `${committed}; ${named}`;
const status = "git status --short --branch";
const subjects = "git log --topo-order --format=%s";

/** A project, and a workspace that it was pushed to. `there` runs a script in that. */
async function pushed(script = start, env = {}) {
  const home = project(server, script);
  const name = `w${++made}`;
  const result = await server.cli(["create", name, "--from", home.dir], { env });
  expect(result.code, result.stderr).toBe(0);
  const workspace = server.client.workspace(name);
  onTestFinished(() => workspace.pause());
  const attempt = async (...args) => {
    const { stdout, stderr } = await server.cli(["push", name, home.dir, "--json", ...args], { env });
    return JSON.parse(stdout || JSON.stringify({ error: stderr }));
  };
  const push = async (...args) => {
    const result = await attempt(...args);
    expect(result.error, JSON.stringify(result)).toBeUndefined();
    return result;
  };
  const there = (script) => sh(workspace, script);
  const expectSame = async (script) => expect(await there(script)).toBe(home.run(script));
  return { name, workspace, dir: home.dir, here: home.run, there, push, attempt, expectSame };
}

describe("git's state belongs to whoever works in the workspace", () => {
  test("what the agent staged stays staged while HEAD moves forward, and gains the user's commit", async () => {
    const { here, there, push, expectSame } = await pushed();
    await there(
      "echo new >new; sed -i 1s/1/one/ a.txt; git add .; sed -i 1s/one/1/ a.txt; echo soon >soon; git add -N soon",
    );
    here("echo more >>b.txt");
    await push();
    expect(await there(status)).toBe("## main\nMM a.txt\n M b.txt\nA  new\n A soon");

    here("sed -i 20s/20/twenty/ a.txt; git commit -qam second; echo mine >mine; git add mine");
    expect(await push()).toMatchObject({ kept_head: false });
    await expectSame("git rev-parse HEAD");
    expect(await there(status)).toBe("## main\nMM a.txt\nA  mine\nA  new\n A soon");
    expect(await there("git show :a.txt | sed -n '1p;20p'")).toBe("one\ntwenty");

    here("git reset -q");
    await push();
    expect(await there(status)).toBe("## main\nMM a.txt\nA  new\n A soon\n?? mine");
  });

  test("the agent's branch and stash stay, and the user's branch moves beside them", async () => {
    const { here, there, push } = await pushed();
    await there("echo x >>a.txt; git stash -q; git checkout -qb idea");
    here("echo 2 >>b.txt; git commit -qam second");
    await push();
    expect(await there(`${status}; ${subjects}; git stash list | wc -l`)).toBe("## idea\nsecond\nfirst\n1");

    await there("echo own >own; git add own; git commit -qm own");
    here("echo 3 >>b.txt; git commit -qam third");
    expect(await push()).toMatchObject({ kept_head: true, notes: [expect.stringContaining("there as main")] });
    expect(await there(`${status}; ${subjects} -1; ${subjects} -1 main`)).toBe("## idea\n M b.txt\nown\nthird");
  });

  test.each(["merge", "rebase"])("a %s that stands on a conflict can go on after a push", async (operation) => {
    const { here, there, push } = await pushed(
      `${start}; git checkout -qb side; echo side >>a.txt; git commit -qam side; git checkout -q main`,
    );
    await there(`echo own >>a.txt; git commit -qam own; ! git ${operation} side >/dev/null 2>&1`);
    const state = "git ls-files -s; git rev-parse HEAD main; git status | head -n3; cat a.txt";
    const before = await there(state);
    here("echo 2 >>b.txt; git commit -qam second");
    expect(await push()).toMatchObject({
      kept_head: true,
      notes: [expect.stringContaining(`${operation} is in progress`)],
    });
    expect(await there(state)).toBe(before);
    await there(`git checkout -q b.txt; echo both >a.txt; git add a.txt; GIT_EDITOR=true git ${operation} --continue`);
    expect(await there(`${subjects} -1 pushed/main; git symbolic-ref HEAD`)).toBe("second\nrefs/heads/main");
  });

  test("the user's own conflict arrives in the index, and goes once they have resolved it", async () => {
    const { here, push, expectSame } = await pushed(
      `${start}; git checkout -qb side; echo side >>a.txt; git commit -qam side; git checkout -q main; echo own >>a.txt; git commit -qam own; ! git merge side`,
    );
    await expectSame("git ls-files -s");
    here("echo both >a.txt; git commit -qam merged");
    await push();
    await expectSame(gitState);
  });

  test("refs arrive though the push is refused, and beside those that the agent has moved", async () => {
    const { here, there, attempt, push } = await pushed(
      `${start}; git branch side; git branch old; git update-ref refs/remotes/origin/main HEAD`,
    );
    await there(
      "git checkout -q side; git commit -qm aside --allow-empty; git checkout -q main; git branch topic; git tag v1; sed -i 1s/1/one/ a.txt; git commit -qam own",
    );
    here(`sed -i 20s/20/twenty/ a.txt; git commit -qam second; git update-ref refs/remotes/origin/main HEAD
      git branch -f side; git branch topic/x; git tag v1; git branch -qD old`);
    expect(await attempt()).toMatchObject({ error: "push_conflict", commits: [expect.stringMatching(/^\w{7} own$/)] });
    expect(await there("git for-each-ref --format='%(refname:lstrip=1) %(subject)'")).toBe(
      ["heads/main own", "heads/side aside", "heads/topic first", "pushed-tags/v1 second", "pushed/main second"]
        .concat("pushed/side second", "pushed/topic/x second", "remotes/origin/main second", "tags/v1 first")
        .join("\n"),
    );
    await there("git rebase -q origin/main");
    expect((await push()).notes.join()).toContain("side as pushed/side");
    expect(await there(`${status}; ${subjects}`)).toBe("## main\nown\nsecond\nfirst");
  });

  test("no commit is dropped because the user has it on a branch that was never merged", async () => {
    const { name, dir, here, there, attempt, push } = await pushed();
    await there("echo own >>a.txt; git commit -qam own; git branch kept");
    await server.cli(["pull", name, dir]);
    here(`git branch kept coppice/${name}`);
    await push();
    here("echo 2 >>b.txt; git commit -qam second; git branch -qD kept");
    expect(await attempt()).toMatchObject({ error: "push_conflict", commits: [expect.stringContaining("own")] });
    expect(await there(`${subjects} -1; ${subjects} -1 kept`)).toBe("own\nown");
    expect(await server.cli(["pull", name, dir])).toMatchObject({ code: 0 });
  });

  test("HEAD follows an amend and a switch only until the agent moves it, or by force", async () => {
    const { here, there, push, expectSame } = await pushed();
    for (const step of [
      "git commit -q --amend -m amended",
      "echo 2 >>a.txt; git commit -qam second; git checkout -qb next HEAD~",
      "git checkout -q --detach main",
      "git checkout -q main",
    ]) {
      here(step);
      await push();
      await expectSame(gitState);
    }
    await there("git checkout -q --detach HEAD~; git checkout -q main -- a.txt; git reset -q");
    here("git commit -qm third --allow-empty");
    expect(await push()).toMatchObject({ kept_head: true });
    expect(await there(`${subjects} -1; ${subjects} -1 main`)).toBe("amended\nthird");
    await there("git checkout -qf next; echo own >>a.txt; git commit -qam own; ! git merge main >/dev/null");
    await push("--force");
    await expectSame(`${gitState}; ls .git/MERGE_HEAD 2>/dev/null || true`);
  });

  test("a locked index refuses the push before any file is written, and a locked branch is finished by the next", async () => {
    const { here, there, attempt, push, expectSame } = await pushed();
    const before = await there(`touch .git/index.lock; ${listing}`);
    here("echo 2 >>a.txt; git commit -qam second");
    expect(await attempt()).toMatchObject({ error: "git_failed", detail: expect.stringContaining("index.lock") });
    expect(await there(listing)).toBe(before);

    await there("mv .git/index.lock .git/refs/heads/main.lock");
    expect(await attempt()).toMatchObject({ error: "git_failed", detail: expect.stringContaining("main.lock") });
    await there("rm .git/refs/heads/main.lock");
    here("echo 3 >>a.txt; git commit -qam third");
    await push();
    await expectSame(`${listing}; ${gitState}`);
  });
});

describe("bringing newer code to the agent's commits", () => {
  test("a commit that came home under another id, through the user's filter, is not the workspace's own any more", async () => {
    const { name, dir, here, there, push, expectSame } = await pushed(
      `${start}; git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
      echo '*.dat filter=rot' >.gitattributes; echo hello >a.dat; git add .; git commit -qm second`,
    );
    const bringHome = async (script) => {
      await there(script);
      expect(await server.cli(["pull", name, dir])).toMatchObject({ code: 0 });
      here(`git merge -q coppice/${name}`);
    };
    await bringHome("echo own >>a.dat; git commit -qam own");
    expect(await there("git rev-parse HEAD")).not.toBe(here("git rev-parse HEAD"));
    await push();
    await expectSame(`git rev-parse HEAD; ${status}; cat a.dat`);

    await bringHome("echo more >>a.dat; git commit -qam more");
    await there("echo later >>a.txt; git commit -qam later");
    await push("--rebase");
    expect(await there(`${status}; git rev-parse HEAD~`)).toBe(`## main\n${here("git rev-parse HEAD")}`);
  });

  test.each(["merge", "rebase"])("--%s works round after round, with uncommitted work on both sides", async (mode) => {
    const { here, there, push } = await pushed(
      `${start}; seq 20 >c.txt; seq 20 >d.txt; git add .; git commit -q --amend -m first`,
    );
    await there("echo staged >staged; git add staged; echo dirty >>c.txt");
    here("echo dirty >>d.txt");
    for (const round of [1, 2, 3]) {
      await there(
        `sed -i ${round}s/$/own/ a.txt; echo x >'é "${round}'; git add é*; git commit -qm own${round} --author='A <a@b>' a.txt é*`,
      );
      here(`sed -i 1${round}s/$/user/ a.txt; git commit -qm user${round} ${round === 3 ? "--amend" : ""} a.txt`);
      if (round === 3) here("sed -i 12s/user/amended/ a.txt; git commit -q --amend --no-edit a.txt");
      expect(await push(`--${mode}`)).toMatchObject({ kept_head: false, conflicts: [] });
      expect(await there(status)).toBe("## main\n M c.txt\n M d.txt\nA  staged");
      await there(`git merge-base --is-ancestor ${here("git rev-parse HEAD")} HEAD; git fsck --strict`);
    }
    expect(await there("git show HEAD:a.txt | grep '[a-z]' | xargs")).toBe("1own 2own 3own 11user 12amended 13user");
    if (mode === "merge") expect(await there("git rev-list --merges --count HEAD")).toBe("3");
    else
      expect(await there("git log --format='%s %an' | xargs")).toBe(
        "own3 A own2 A own1 A user3 Test user1 Test first Test",
      );
    here("echo more >>d.txt");
    expect(await push()).toMatchObject({ written: 1, notes: [] });
  });

  test.each([
    ["merge", /conflict in a\.txt.*pushed\/main/],
    ["rebase", /commit \w{7} \(clashing\) conflicts with yours in a\.txt/],
  ])("--%s leaves the branch at a conflict, and says why", async (mode, note) => {
    const { here, there, push } = await pushed();
    const head = await there(
      "echo x >>b.txt; git commit -qam fine; sed -i 1s/1/one/ a.txt; git commit -qam clashing; git rev-parse HEAD",
    );
    here("sed -i 1s/1/uno/ a.txt; git commit -qam second");
    expect(await push(`--${mode}`)).toMatchObject({ kept_head: true, notes: [expect.stringMatching(note)] });
    expect(await there(`git rev-parse HEAD; ${status}`)).toBe(`${head}\n## main\n M a.txt`);
  });
});

describe("git as the user's own git sees it", () => {
  test("where it may push travels from every scope, without credentials, and goes when the user removes it", async () => {
    const { here, there, push, expectSame } = await pushed(
      `${start}; git remote add origin https://example.invalid/a.git; git remote add fork https://example.invalid/f.git
      git update-ref refs/remotes/fork/main HEAD; git remote set-head fork main
      git config remote.origin.pushurl no_push; git config core.filemode false; git config core.ignorecase true
      git config -f "$HOME/included" url.https://me:s3cret@example.invalid/mine/.pushInsteadOf https://example.invalid/
      git config -f "$HOME/global" include.path included; git config -f "$HOME/global" filter.x.clean 'echo s3cret'
      git config -f "$HOME/system" push.default nothing; git config remote.fork.push 'refs/heads/*:refs/for/"a#b"/*'
      git config extensions.worktreeConfig true; git config --worktree branch.main.pushRemote fork`,
      { GIT_CONFIG_GLOBAL: `${server.dir}/global`, GIT_CONFIG_SYSTEM: `${server.dir}/system` },
    );
    expect(
      await there("git remote get-url --push origin; git remote get-url --push fork; git config push.default"),
    ).toBe("no_push\nhttps://example.invalid/mine/f.git\nnothing");
    await expectSame("git config branch.main.pushRemote; git config remote.fork.push");
    expect(await there("git config core.filemode; git config core.ignorecase || grep -r s3cret .git || true")).toBe(
      "true",
    );

    await there("git config user.name Agent; git remote add own https://example.invalid/own.git");
    here("git config --unset remote.origin.pushurl; git remote remove fork; rm ~/included");
    await push();
    expect(await there("git fsck; git remote; git remote get-url --push origin; git config user.name")).toBe(
      "origin\nown\nhttps://example.invalid/a.git\nAgent",
    );
  });

  test("attributes and ignore rules from outside the tree keep their rank, and go when the user removes them", async () => {
    const { here, there, push, expectSame } = await pushed(
      `${start}; mkdir -p .git/info; printf '*.txt one=global two=global three=global' >"$HOME/attributes"
      git config core.attributesFile '~/attributes'; echo '*.txt two=tree three=tree' >.gitattributes
      echo '*.txt three=info' >.git/info/attributes; echo '*.log' >"$HOME/ignore"; git config core.excludesFile '~/ignore'
      echo '!keep.log' >.git/info/exclude`,
    );
    const view = "git check-attr one two three -- a.txt; git check-ignore a.log keep.log || true";
    await expectSame(view);
    await there("echo own >>.git/info/exclude");
    here("git config --unset core.attributesFile; git config --unset core.excludesFile; rm .git/info/attributes");
    await push();
    await expectSame(view);
    expect(await there("git check-ignore own")).toBe("own");
  });

  test("a sparse checkout is a real one, and follows the user's patterns", async () => {
    const { here, there, push, expectSame } = await pushed(
      `${start}; mkdir api web; echo 1 | tee api/x web/x; git add .; git commit -qm second; git sparse-checkout set --cone web`,
    );
    const view = `${listing}; ${gitState}; git ls-files -t; git sparse-checkout list 2>/dev/null || true`;
    await expectSame(view);
    for (const step of [
      "git sparse-checkout add api; echo 2 | tee api/x api/y; git add .; git commit -qm third; git sparse-checkout set web",
      "git sparse-checkout disable",
    ]) {
      here(step);
      await push();
      await expectSame(view);
    }

    await there("git sparse-checkout set --cone web");
    here("echo 3 | tee api/x web/x; git commit -qam fourth");
    await push();
    expect(await there(`${status}; git sparse-checkout list`)).toBe("## main\nweb");
  });

  test.each([
    ["git-lfs", "git lfs install --local; git lfs track '*.dat'"],
    ["git-crypt", "git-crypt init; echo '*.dat filter=git-crypt diff=git-crypt' >.gitattributes"],
  ])("files under %s are unchanged in the workspace, which gets neither its command nor its key", async (_, setUp) => {
    const { here, there, push, expectSame } = await pushed(
      `git init -q; ${named}; ${setUp}; for n in 1 2 3; do echo "text $n" >"$n é.dat"; done; git add .; git commit -qm first; echo edit >>'3 é.dat'`,
    );
    // Plumbing trusts the index alone, so the push has left no file for a filter to look at.
    const suspects = "touch -d tomorrow .git/index; git diff-files -z --name-only | tr -d '\\0'; touch .git/index";
    expect(await there(suspects)).toBe("3 é.dat");
    await expectSame(`${listing}; git status --short; git ls-files -s`);
    expect(
      await there(
        "git config --local --get-regexp '^filter' | grep -v /var/lib/coppice || ls .git/git-crypt/keys 2>/dev/null || true",
      ),
    ).toBe("");

    here("echo 'text 3' >'3 é.dat'; echo more >>'1 é.dat'; git commit -qm second 1*");
    await push();
    expect(await there(suspects)).toBe("");
    expect(await there("touch ./*.dat; rm 1*; git checkout -q -- .; cat 1*; git status --short")).toBe("text 1\nmore");
  });

  test("the first status after a push of many filtered files has none to filter", async () => {
    const { there } = await pushed(
      `git init -q; git lfs install --local; git lfs track '*.dat'; for n in $(seq 30); do echo $n >$n.dat; done; git add .; git commit -qm first`,
    );
    expect(await there("git -c filter.lfs.clean=false -c filter.lfs.required status --short")).toBe("");
  });

  test("a repository with SHA-256 ids arrives, and takes a rebase", async () => {
    const { here, there, push, expectSame } = await pushed(
      `${start.replace("git init -q", "git init -q --object-format=sha256")}; git config filter.rot.clean 'tr a-z n-za-m'
      git config filter.rot.smudge 'tr a-z n-za-m'; echo '*.dat filter=rot' >.gitattributes; echo hello >a.dat; git add .`,
    );
    await expectSame(`${listing}; git status --porcelain=v2 --branch; git fsck --no-dangling`);
    await there("sed -i 1s/1/one/ a.txt; git commit -qm own a.txt");
    here("sed -i 20s/20/twenty/ a.txt; git commit -qam second");
    await push("--rebase");
    expect(await there(`${status}; ${subjects}`)).toBe("## main\nown\nsecond\nfirst");
  });

  test("gits whose default hash is SHA-256 push and take a SHA-1 repository", async () => {
    const wrap = (dir) =>
      `mkdir -p ${dir}; printf '#!/bin/sh\\nGIT_DEFAULT_HASH=sha256 exec %s "$@"' "$(command -v git)" >${dir}/git; chmod +x ${dir}/git`;
    const env = { PATH: `${server.dir}/bin:${server.env.PATH}` };
    const { here, there, push, expectSame } = await pushed(`echo 1 >a.txt; ${wrap("~/bin")}`, env);
    await there(wrap("/usr/local/bin"));
    here(start);
    await push();
    await expectSame(gitState);
    const formats =
      "git rev-parse --show-object-format; git init -q /tmp/new; git -C /tmp/new rev-parse --show-object-format";
    expect(await there(formats)).toBe("sha1\nsha256");
  });

  test("a clone fetches its LFS files, and says which are missing", async () => {
    const { code, stderr } = await server.cli(["create", "cloned", "--repo", withLfs.url, "--no-devcontainer"]);
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/Git LFS files are missing.*\(1, such as lost\.bin\)/);
    const broken = "printf 'exit 1' >/usr/local/bin/git-lfs; chmod +x /usr/local/bin/git-lfs";
    const script = `${broken}; rm found.bin; git checkout -q found.bin; touch found.bin; git status --short; cat found.bin`;
    expect(await sh(server.client.workspace("cloned"), script)).toBe("found");
  });
});

test.each([
  ["path", "../out"],
  ["head", "HEAD"],
  ["head", "1".repeat(40)],
  ["branch", "refs/heads/a b"],
  ["refs", `${"1".repeat(40)} HEAD\n`],
  ["staged", `100644 ${"1".repeat(40)} 0\t.git/config\0`],
  ["config", "a]\n[b\0"],
])("a description whose %s is %j is refused, and nothing arrives", async (file, content) => {
  const home = project(server, "git init -q");
  const git = (args, input) => execFileSync("git", ["-c", "safe.directory=*", ...args], { cwd: home.dir, input });
  const id = (args, input) => String(git(args, input)).trim();
  const entries = Object.entries({ path: ".", branch: "refs/heads/main", [file]: content });
  const blobs = entries.map(([name, text]) => `100644 blob ${id(["hash-object", "-w", "--stdin"], text)}\t${name}\n`);
  const files = id(["mktree"], blobs[0]);
  const repositories = id(["mktree"], `040000 tree ${id(["mktree"], blobs.join(""))}\t0\n`);
  const workspace = await server.client.create({ name: `w${++made}` });
  onTestFinished(() => workspace.pause());
  const answer = await fetch(
    `${server.url}/v1/workspaces/${workspace.id}/code/push?files=${files}&repositories=${repositories}`,
    {
      method: "POST",
      headers: { authorization: `Bearer ${server.token}` },
      body: git(["pack-objects", "-q", "--revs", "--stdout"], `${files}\n${repositories}\n`),
    },
  );
  expect(await answer.json()).toMatchObject({ error: "invalid_pack" });
  expect(await sh(workspace, "ls -A ~/work 2>/dev/null || true")).toBe("");
});
