import { execFile } from "node:child_process";
import { cpSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { sh } from "./support/server.js";
import { medians, timed } from "./support/timing.js";

const attempts = 20;
const install = "npm ci --prefer-offline --no-audit --no-fund";
const readDependency = "grep -q version node_modules/vite/package.json";
const buildAndTest = "npm run build && npm test";

export async function measure({ client, dir, home }) {
  const project = join(dir, "project");
  cpSync("bench/project", project, { recursive: true });
  const onHost = (script, env = process.env) => promisify(execFile)("sh", ["-ec", script], { cwd: project, env });
  await onHost("git init -q; git add .; git -c user.name=Bench -c user.email=bench@example.com commit -qm First");
  await onHost(install);
  const create = [resolve("dist/coppice.js"), "create", "app", "--from", project];
  await promisify(execFile)(process.execPath, create, { env: { COPPICE_HOME: home, PATH: process.env.PATH } });
  const app = client.workspace("app");
  await sh(app, install);

  // Every Node in a workspace loads the broker's authority. The host's is spared any.
  const { NODE_EXTRA_CA_CERTS: _, ...plain } = process.env;
  const work = await medians(10, {
    ours: () => timed(() => sh(app, buildAndTest)),
    baseline: () => timed(() => onHost(buildAndTest, plain)),
  });

  await onHost("sync -f .");
  const forks = await medians(10, {
    async ours() {
      let made;
      await sh(app, "date +%N >changed");
      const ms = await timed(async () => {
        made = await app.forkMany(attempts);
        await Promise.all(made.map((fork) => sh(fork, readDependency)));
      });
      await Promise.all(made.map((fork) => fork.pause()));
      return ms;
    },
  });
  const worktree = `git worktree add -q ../attempt-$n; (cd ../attempt-$n; ${install}; ${readDependency})`;
  const baseline = await timed(() => onHost(`for n in $(seq ${attempts}); do ${worktree}; done`, plain));

  return [
    {
      work: `${attempts} attempts on a Vite project, each having read a dependency`,
      against: "`git worktree add`, `npm ci`",
      atMost: 0.01,
      ...forks,
      baseline,
    },
    { work: "That project's build and tests", against: "on the host", atMost: 1.1, ...work },
  ].map((row) => ({ ...row, unit: "ms" }));
}
