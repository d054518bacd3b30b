import { spawn } from "node:child_process";
import { once } from "node:events";
import { Agent } from "node:http";
import { resolve } from "node:path";
import { ensureNode22 } from "../scripts/setup/node-22.js";
import { post } from "./support/load.js";
import { installPeers } from "./support/peers.js";
import { sh } from "./support/server.js";
import { medians, timed } from "./support/timing.js";

/** A baseline in a process of its own, which answers each name with the milliseconds that it took. */
async function startBaseline(command, ...args) {
  const child = spawn(command, args, { stdio: ["ignore", "inherit", "inherit", "ipc"] });
  const ended = once(child, "exit");
  const answer = async () => {
    const said = await Promise.race([once(child, "message"), ended.then(() => undefined)]);
    if (!said) throw new Error(`The baseline ${args.join(" ")} failed.`);
    return said[0];
  };
  await answer();
  return {
    ask: (name) => child.send(name) && answer(),
    stop: () => Promise.all([child.disconnect(), ended]),
  };
}

async function firstOutput(open) {
  const began = performance.now();
  const workspace = await open();
  let first;
  const { stdout } = await workspace.run(["/bin/echo", "hi"], { onOutput: () => (first ??= performance.now()) });
  if (stdout !== "hi\n") throw new Error("The command did not run.");
  await workspace.pause();
  return first - began;
}

export async function measure({ client, dir, url, token }) {
  installPeers();
  const flags = process.getuid() === 0 ? ["--mount"] : ["--map-root-user", "--mount"];
  const bare = await startBaseline("unshare", ...flags, process.execPath, "bench/support/bare-runtime.js", dir);
  const workspace = await client.create();
  await sh(workspace, "echo kept >file");
  await workspace.pause();

  const boot = (open) => medians(100, { baseline: () => bare.ask("boot"), ours: () => firstOutput(open) });
  const [create, wake] = [await boot(() => client.create()), await boot(() => workspace)];

  const agent = new Agent({ keepAlive: true, timeout: 1000 });
  const warm = (path, body, success, baseline) =>
    medians(500, {
      baseline,
      ours: () =>
        timed(async () => {
          const answer = await post(url + path, body, { authorization: `Bearer ${token}` }, agent);
          if (!answer.body.includes(success)) throw new Error(`The command did not run: ${answer.body}`);
        }),
    });
  const argv = ["/bin/true"];
  const overRest = () => warm(`/v1/workspaces/${workspace.id}/exec`, { argv }, '"exit_code":0', () => bare.ask("exec"));
  const alone = await overRest();

  const peer = await startBaseline(await ensureNode22(), resolve("bench/peers/sandbox-runtime.js"), dir);
  const params = { name: "run_command", arguments: { environment: workspace.name, argv } };
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
  const overMcp = await warm("/mcp", call, "exit code 0", () => peer.ask("run"));
  await peer.stop();

  const { user_id } = await client.plans.get();
  await client.plans.setLimits(user_id, { memory_bytes: 2 ** 32, processes: 4096 });
  const limited = { create: await boot(() => client.create()), command: await overRest() };
  await client.plans.setLimits(user_id, { memory_bytes: "default", processes: "default" });
  await workspace.pause();

  for (const other of await workspace.forkMany(199)) await sh(other, "true");
  const crowded = await overRest();
  await bare.stop();

  const boots = { against: "mount, `crun run`, `crun exec`", atMost: 2 };
  const execs = { against: "`crun exec` from Node", atMost: 1.5 };
  return [
    { work: "Create to first output", ...boots, ...create },
    { work: "Wake to first output", ...boots, ...wake },
    { work: "A warm command through MCP over HTTP", against: "sandbox-runtime", atMost: 0.5, ...overMcp },
    { work: "A warm command over REST", ...execs, ...alone },
    { work: "The same with 200 workspaces running", ...execs, ...crowded },
    { work: "Create to first output, with limits and so a cgroup", ...boots, ...limited.create },
    { work: "A warm command over REST, with the same", ...execs, ...limited.command },
  ].map((row) => ({ ...row, unit: "ms" }));
}
