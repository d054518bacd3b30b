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
  const time = await medians(3, {
    async ours() {
      used();
      let forks;
      const ms = await timed(async () => (forks = await attempt()));
      await pauseAll(forks);
      return ms;
    },
    baseline: () => timed(() => execFileSync("cp", ["-a", join(dir, "tree"), join(dir, `copy-${++copies}`)])),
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
  ];
}
