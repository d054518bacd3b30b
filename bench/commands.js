import { spawn } from "node:child_process";
import { once } from "node:events";
import { medians, timed } from "./support/timing.js";

export async function measure({ client, dir }) {
  const flags = process.getuid() === 0 ? ["--mount"] : ["--map-root-user", "--mount"];
  const bare = spawn("unshare", [...flags, process.execPath, "bench/support/bare-runtime.js", dir], {
    stdio: ["ignore", "inherit", "inherit", "ipc"],
  });
  const ask = async (name) => (await once(bare.send(name) && bare, "message"))[0];
  await once(bare, "message");

  const create = await medians(50, {
    baseline: () => ask("boot"),
    async ours() {
      const began = performance.now();
      const workspace = await client.create();
      let first;
      const { stdout } = await workspace.run(["/bin/echo", "hi"], { onOutput: () => (first ??= performance.now()) });
      if (stdout !== "hi\n") throw new Error("The command did not run.");
      await workspace.pause();
      return first - began;
    },
  });

  const workspace = await client.create();
  const warm = await medians(500, {
    baseline: () => ask("exec"),
    ours: () =>
      timed(async () => {
        if ((await workspace.run(["/bin/true"])).exit_code !== 0) throw new Error("The command did not run.");
      }),
  });
  bare.disconnect();
  await once(bare, "exit");

  return [
    { work: "Create to first output, over REST", against: "mount, `crun run`, `crun exec`", atMost: 4, ...create },
    { work: "A warm command, over REST", against: "`crun exec` from Node", atMost: 2.5, ...warm },
  ].map((row) => ({ ...row, unit: "ms" }));
}
