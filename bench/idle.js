import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { sh } from "./support/server.js";

const count = 500;
/** V8 gives memory back only after some seconds of quiet. */
const restMs = 20_000;
const watchMs = 20_000;
const tickMs = 10;

const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, "utf8");
const mib = (pid, field) => read(pid, "smaps_rollup").match(`\n${field}:\\s+(\\d+)`)[1] / 1024;
const childrenOf = (pid) =>
  readdirSync(`/proc/${pid}/task`).flatMap((task) => read(pid, `task/${task}/children`).match(/\d+/g) ?? []);
const treeOf = (pid) => [pid, ...childrenOf(pid).flatMap(treeOf)];

function cpuMs(pid) {
  const [user, system] = read(pid, "stat").split(") ")[1].split(" ").slice(11);
  return (Number(user) + Number(system)) * tickMs;
}

async function atRest(pid) {
  await sleep(restMs);
  const before = cpuMs(pid);
  await sleep(watchMs);
  return { cpu: (100 * (cpuMs(pid) - before)) / watchMs, memory: mib(pid, "Rss") };
}

export async function measure({ client, pid }) {
  const start = async () => sh(await client.create(), "true");
  await start();
  const idle = await atRest(pid);
  for (let made = 1; made < count; made++) await start();
  const crowded = await atRest(pid);

  const running = (await client.list()).filter(({ state }) => state === "running").length;
  const tree = treeOf(pid);
  if (running !== count || tree.length < count)
    throw new Error(`${running} workspaces run, in ${tree.length} processes.`);
  const each = tree.reduce((sum, member) => sum + mib(member, "Pss"), 0) / count;
  return [
    { work: `Memory for each of ${count} idle running workspaces`, unit: "MiB", ours: each, baseline: 2 },
    { work: "The idle server's memory", unit: "MiB", ours: idle.memory, baseline: 120 },
    { work: `The same with those ${count}`, unit: "MiB", ours: crowded.memory, baseline: 120 },
    { work: `The idle server's CPU with those ${count}`, unit: "%", ours: crowded.cpu, baseline: 1 },
  ].map((row) => ({ ...row, against: "budget", atMost: 1 }));
}
