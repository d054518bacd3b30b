import { execFileSync } from "node:child_process";
import { statfsSync } from "node:fs";
import { join } from "node:path";
import { fillScript } from "./support/files.js";
import { sh } from "./support/server.js";
import { medians, timed } from "./support/timing.js";

export async function measure({ client, dir }) {
  const app = await client.create();
  await sh(app, fillScript(50_000, 4096));
  await app.pause();
  execFileSync("sh", ["-ec", fillScript(50_000, 4096)], { cwd: dir });
  const used = () => {
    execFileSync("sync", ["-f", dir]);
    const { blocks, bfree, bsize } = statfsSync(dir);
    return (blocks - bfree) * bsize;
  };

  const attempt = async () => {
    const forks = await app.forkMany(20);
    await Promise.all(forks.map((fork) => sh(fork, "cat tree/7/7 >result")));
    return forks;
  };
  const pauseAll = (forks) => Promise.all(forks.map((fork) => fork.pause()));
  let copies = 0;
  const copy = async () => {
    const ms = await timed(() => execFileSync("cp", ["-a", join(dir, "tree"), join(dir, `copy-${++copies}`)]));
    // Or the next fork would have to flush it.
    used();
    return ms;
  };
  const time = await medians(3, {
    async ours() {
      used();
      let forks;
      const ms = await timed(async () => (forks = await attempt()));
      await pauseAll(forks);
      return ms;
    },
    baseline: copy,
  });

  const before = used();
  await attempt();
  const kib = (used() - before) / 20 / 1024;
  return [
    {
      work: "20 forks of 50,000 files, each running a command",
      unit: "ms",
      against: "one `cp -a`",
      atMost: 1,
      ...time,
    },
    { work: "Disk for each such fork", unit: "KiB", ours: kib, against: "budget", baseline: 256, atMost: 1 },
    {
      work: "A second fork of a busy workspace of 50,000 files, after one change",
      unit: "ms",
      against: "one `cp -a`",
      atMost: 0.33,
      ...(await busyForks(client, copy)),
    },
    {
      work: "A fork of an idle workspace of 500,000 files, after one change",
      unit: "ms",
      against: "of 50,000",
      atMost: 1.3,
      ...(await idleForks(client)),
    },
  ];
}

async function forkAfterChange(workspace) {
  const text = await sh(workspace, "date +%s%N | tee tree/7/7");
  let fork;
  const ms = await timed(async () => (fork = await workspace.fork()));
  if ((await sh(fork, "cat tree/7/7")) !== text) throw new Error("The fork is stale.");
  await fork.pause();
  return ms;
}

async function busyForks(client, copy) {
  const app = await client.create();
  await sh(app, `${fillScript(50_000, 4096)}; sleep 3600 >/dev/null 2>&1 &`);
  await app.fork();
  const time = await medians(3, { ours: () => forkAfterChange(app), baseline: copy });
  await app.pause();
  return time;
}

async function idleForks(client) {
  const [large, small] = [await client.create(), await client.create()];
  for (const [app, count] of [
    [large, 500_000],
    [small, 50_000],
  ]) {
    await sh(app, fillScript(count, 0));
    await app.pause();
  }
  return medians(20, { ours: () => forkAfterChange(large), baseline: () => forkAfterChange(small) });
}
