import { setTimeout as sleep } from "node:timers/promises";
import { onNode } from "../../test/cluster/support/cluster.js";
import { ownerToken, sql } from "../../test/cluster/support/fleet.js";
import { sh } from "../support/server.js";
import { timed } from "../support/timing.js";
import { commandAt, leadAndStandby, untilDurable, usageOf } from "./support.js";

/** What an operator multiplies to size a fleet. */
export async function measureCosts(client) {
  const [[lead], token] = [await leadAndStandby(), await ownerToken()];
  const workspaces = await (await client.create()).forkMany(8);
  const commands = workspaces.map((workspace) => commandAt(`http://${lead.address}:7420`, token, workspace));
  const repeat = (times, work) =>
    Promise.all(
      workspaces.map(async (workspace, index) => {
        for (let done = 0; done < times; done++) await work(workspace, index);
      }),
    );
  const perEach = async (what, times, work) => {
    await repeat(times / 5, work);
    const [before, count] = [await spent(lead), times * workspaces.length];
    await repeat(times, work);
    const after = await spent(lead);
    const each = (name) => (after[name] - before[name]) / count;
    return [
      { work: `The lead's CPU for ${what}`, ours: each("cpuMs"), unit: "ms" },
      { work: "Its transactions in Postgres", ours: each("commits"), unit: "" },
      { work: "What Postgres keeps of it", ours: each("bytes") / 1024, unit: "KiB" },
    ];
  };
  const cycle = (workspace) => sh(workspace, "date >>file").then(() => workspace.pause());
  return [
    ...(await perEach("a warm command", 250, (_, index) => commands[index]())),
    ...(await perEach("a wake, a command and a pause", 20, cycle)),
    ...(await moves(client)),
  ];
}

async function spent(lead) {
  // Postgres publishes its counts each second.
  await sleep(1500);
  const [counts] = await sql(`select xact_commit::float as commits, pg_database_size(datname)::float as bytes
    from pg_stat_database where datname = current_database()`);
  return { ...counts, ...(await usageOf(lead)) };
}

async function moves(client) {
  const workspace = await client.create();
  await onNode("node1", () => sh(workspace, "cp -r /usr/local /copy"));
  const [files, mib] = (await sh(workspace, "find /copy | wc -l; du -sm /copy | cut -f1")).split("\n");
  const sealed = await timed(() => workspace.pause().then(() => untilDurable(workspace)));
  const [{ bytes }] = await sql(`select bytes::float from stored, snapshots
    where workspace_id = '${workspace.id}' and layers::jsonb ? name`);
  const fetched = await onNode("node2", () => timed(() => sh(workspace, "true")));
  return [
    { work: `From a pause to durable, for ${mib} MiB in ${files} files`, ours: sealed, unit: "ms" },
    { work: "That layer in the storage", ours: bytes / 2 ** 20, unit: "MiB" },
    { work: "Its wake on a node that lacks it", ours: fetched, unit: "ms" },
  ];
}
