import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { sh } from "./support/server.js";
import { medians, timed } from "./support/timing.js";

const files = 100_000;
const identity = "-c user.name=Bench -c user.email=bench@example.invalid -c gc.auto=0";
const run = (cwd, script) => promisify(execFile)("sh", ["-ec", script], { cwd, maxBuffer: 2 ** 30 });

/** Forty lines in each file, no two files alike, and a hundred to a directory. */
async function repository(dir, count, setUp = "") {
  for (let number = 0; number < count; number++) {
    const folder = join(dir, `part${Math.floor(number / 10_000)}/dir${Math.floor(number / 100)}`);
    if (number % 100 === 0) mkdirSync(folder, { recursive: true });
    const lines = Array.from({ length: 40 }, (_, line) => `export const value${line} = ${number * line + number};\n`);
    writeFileSync(join(folder, `file${number % 100}.js`), lines.join(""));
  }
  await run(dir, `git init -q; ${setUp}\ngit -c core.bigFileThreshold=1 add .; git ${identity} commit -qm first`);
  // Git reads a file again for as long as its index is no newer.
  await run(dir, "sleep 1; git status");
}

function check(what, found, wanted) {
  if (found !== wanted) throw new Error(`${what} gave ${found}, and not ${wanted}.`);
}

export async function measure({ client, dir: top, home }) {
  const { applyChanges, pushTree, undoApply } = await import(new URL("../dist/sdk.mjs", import.meta.url).href);
  const dir = join(top, "project");
  await repository(dir, files);
  const rows = [];
  const add = (work, against, atMost, { ours, baseline, p99 }) =>
    rows.push({ work, unit: "ms", ours, p99, against, baseline, atMost });

  let app;
  let round = 0;
  const firstPush = await medians(2, {
    async ours() {
      // A home of its own, so that nothing is known of the directory.
      process.env.COPPICE_HOME = `${home}-client-${++round}`;
      app = await client.create();
      return timed(async () => check("A push", (await pushTree(app, { dir })).written, files));
    },
    baseline: () => timed(() => run(top, `git clone -q project clone-${round}`)),
  });
  add("The first push of 100,000 files", "`git clone`", 2.5, firstPush);

  const status = () => timed(() => run(dir, "git status"));
  const edit = (file) => `echo ${++round} >>part0/dir0/file${file}.js`;
  const afterOneChange = {
    async "A push"() {
      await run(dir, edit(0));
      return timed(async () => check("A push", (await pushTree(app, { dir })).written, 1));
    },
    async "A diff"() {
      await sh(app, edit(1));
      return timed(async () => check("A diff", (await app.code.diff()).files, 1));
    },
    async "An apply"() {
      await sh(app, edit(1));
      return timed(async () => check("An apply", (await applyChanges(app, { dir })).changed.length, 1));
    },
  };
  for (const [name, ours] of Object.entries(afterOneChange))
    add(`${name} among them, after one change`, "`git status`", 3, await medians(10, { ours, baseline: status }));

  const inNewFork = (work) => async () => {
    const fork = await app.fork();
    await sh(fork, edit(2));
    const took = await timed(() => work(fork));
    await fork.delete();
    return took;
  };
  const firstDiff = await medians(5, {
    ours: inNewFork(async (fork) => check("A diff", (await fork.code.diff()).files, 2)),
    baseline: inNewFork((fork) => sh(fork, "git diff")),
  });
  add("The first diff in a new fork", "`git diff` in another", 5, firstDiff);

  await pushTree(app, { dir });
  await sh(app, "for file in part*/dir*/file9?.js; do echo edit >>$file; done");
  writeFileSync(join(top, "tenth.patch"), await buffer(await app.code.patch()));
  const tenth = await medians(3, {
    async ours() {
      const took = await timed(async () =>
        check("An apply", (await applyChanges(app, { dir })).changed.length, files / 10),
      );
      await undoApply(app, { dir });
      return took;
    },
    async baseline() {
      const took = await timed(() => run(dir, "git apply ../tenth.patch"));
      await run(dir, "git apply -R ../tenth.patch");
      return took;
    },
  });
  add("Applying changes to a tenth of them", "`git apply`", 2, tenth);

  const filtered = join(top, "filtered");
  const rot13 = "'tr a-z n-za-m'";
  const filter = `git config filter.rot.clean ${rot13}; git config filter.rot.smudge ${rot13}; echo '*.js filter=rot' >.gitattributes`;
  await repository(filtered, 1000, filter);
  const filteredPush = await medians(3, {
    async ours() {
      process.env.COPPICE_HOME = `${home}-client-${++round}`;
      const workspace = await client.create();
      return timed(async () => check("A push", (await pushTree(workspace, { dir: filtered })).written, 1001));
    },
    baseline: () => timed(() => run(filtered, "git add --renormalize .")),
  });
  add("The first push of 1,000 filtered files", "`git add --renormalize`", 2, filteredPush);
  return rows;
}
