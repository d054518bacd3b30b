import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { describeRepositories } from "../../../sdk/tree/repositories.js";
import { localSite } from "../../../sync/local-site.js";
import { Repository } from "../../../sync/repository.js";
import { Store } from "../../../sync/store.js";
import { prepareRepositories, tipsOf } from "./prepare.js";

/** Two directories of this machine, `user` and `work`, and a push of git's state alone from one to the other. */
function twoSides(hash: string) {
  const dir = mkdtempSync(`${tmpdir()}/coppice-state-`);
  const sh = (script: string) =>
    execFileSync("sh", ["-ec", script], { cwd: dir, env: { PATH: process.env.PATH, HOME: dir }, stdio: "pipe" })
      .toString()
      .trim();
  sh(`mkdir work; git init -q -b main --object-format=${hash} user; cd user; git config user.name A; git config user.email a@b
    seq 9 >a; seq 11 19 >b; git add .; git commit -qm first`);
  let runs = 0;
  const storeOf = (side: string) => Store.open(localSite, `${dir}/${side}.store`, `${dir}/scratch/${++runs}`);
  const push = async (mode, site = localSite) => {
    const [ours, theirs, repository] = await Promise.all([
      storeOf("user"),
      Store.open(site, `${dir}/work.store`, `${dir}/scratch/${++runs}`),
      Repository.open(localSite, `${dir}/user`, ""),
    ]);
    const root = `${dir}/work`;
    const { tree, objects } = await describeRepositories({
      store: ours,
      repositories: [repository],
      rawVersions: async () => new Map(),
      haves: (path) => tipsOf(localSite, root, path),
    });
    await theirs.receive(ours.pack(objects, ours.borrowing(hash === "sha1" ? [repository.objects] : [])));
    return (await prepareRepositories({ store: theirs, root, tree, mode })).install();
  };
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return { sh, push };
}

const file = fc.constantFrom("a", "b", "c");
const edit = fc.oneof(
  {
    weight: 6,
    arbitrary: fc
      .tuple(file, fc.integer({ min: 1, max: 9 }), fc.constantFrom("x", "y"))
      .map(([path, line, word]) => `[ ! -f ${path} ] || sed -i ${line}s/$/${word}/ ${path}`),
  },
  file.map((path) => `rm -rf ${path}`),
  file.map((path) => `[ ! -f ${path} ] || chmod +x ${path}`),
  file.map((path) => `rm -rf ${path}; ln -s elsewhere ${path}`),
  file.map((path) => `rm -rf ${path}; mkdir ${path}; echo in ${path} >${path}/inner`),
  fc.constantFrom("x", "y").map((word) => `rm -rf c; echo ${word} >c`),
);
const commits = (side: string) =>
  fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) =>
      edits.map((each, at) => `${each}; git add -A; git commit -qm ${side}${at} --allow-empty`).join("\n"),
    );

test("a merge and a rebase give the files that git's own give, and stop where those conflict", async () => {
  const outcomes = new Set();
  const cases = [
    fc.constantFrom("merge", "rebase"),
    fc.constantFrom("sha1", "sha256"),
    commits("user"),
    commits("own"),
  ];
  const property = fc.asyncProperty(...cases, async (mode, hash, users, own) => {
    const { sh, push } = twoSides(hash);
    await push("plain");
    const before = sh(`(cd user; ${users}); cd work; git checkout -q .; ${own}; cp -a . ../oracle; git rev-parse HEAD`);
    const { kept_head } = await push(mode);
    const expected = sh(`cd oracle; git fetch -q ../user
      if git ${mode} -Xno-renames FETCH_HEAD >/dev/null 2>&1; then git rev-parse HEAD^{tree}; fi`);
    outcomes.add(`${mode} ${kept_head}`);
    expect(kept_head).toBe(!expected);
    expect(sh(`cd work; git diff --cached --name-only; git rev-parse HEAD${expected && "^{tree}"}`)).toBe(
      expected || before,
    );
  });
  const edited = (word: string) => `sed -i 1s/$/${word}/ a; git commit -qam ${word}`;
  const examples = ["merge", "rebase"].map((mode) => [mode, "sha1", edited("x"), edited("y")]);
  await fc.assert(property, { seed: 15, numRuns: 12, examples });
  expect(outcomes.size).toBe(4);
});

test("a push that is cut before any of its writes is finished by the next, and keeps what was staged", async () => {
  const { sh, push } = twoSides("sha1");
  await push("plain");
  sh(`(cd work; git checkout -q .; sed -i 1s/$/own/ a; git add a); cp -a work work.before; cd user
    sed -i 9s/$/user/ a; git checkout -qb next; git commit -qam amended --amend; git remote add origin nowhere; echo 1 >c; git add c`);
  const state = "git rev-parse HEAD; git for-each-ref; git symbolic-ref HEAD; git ls-files -s; git config -l --local";
  await push("plain");
  const expected = sh(`cd work; ${state}`);
  expect(sh("cd work; git show :a | grep '[a-z]'; git diff --cached --name-only")).toBe("1own\n9user\na\nc");

  for (let cutAt = 0, isCut = true; isCut; cutAt++) {
    sh("rm -rf work; cp -a work.before work");
    let left = cutAt;
    const step = (isWrite: boolean) => {
      if (isWrite && left-- <= 0) throw new Error("cut");
    };
    const site = {
      git: async (args, ...rest) =>
        step(args.some((arg) => /^(update-ref|symbolic-ref)$/.test(arg))) ?? localSite.git(args, ...rest),
      call: async (name, args) =>
        step(name === "commitDraft" || (name === "save" && args.path.includes("/.git/"))) ?? localSite.call(name, args),
    };
    isCut = await push("plain", site).then(
      () => false,
      (error) => error.message === "cut" || Promise.reject(error),
    );
    await push("plain");
    expect(sh(`cd work; ${state}`), `cut at ${cutAt}`).toBe(expected);
  }
});
