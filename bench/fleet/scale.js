import { setTimeout as sleep } from "node:timers/promises";
import { deletePods, lead, ownerToken, pods, settled, sql } from "../../test/cluster/support/fleet.js";
import { sh } from "../support/server.js";
import { percentile, timed } from "../support/timing.js";
import { commandAt, until, usageOf } from "./support.js";

const [count, accounts, sealsEach] = [100_000, 1000, 5];
/** This has the collection that the deletes ask for. */
const watchMs = 150_000;

/** Paused workspaces, as rows alone: their layers are named in the catalogue, and never fetched. */
const fill = `
  insert into accounts (id, name, administrator, created_at_ms)
    select 'usr_filler' || n, 'filler-' || n, 0, 1 from generate_series(0, ${accounts - 1}) n;
  create temporary table seals as select n, s, 'ws_filler' || md5(n::text) as workspace,
    'snap_' || left(md5(n || ' ' || s), 22) as snapshot, left(md5(s || ' ' || n), 14) as layer
    from generate_series(1, ${count}) n, generate_series(1, ${sealsEach}) s;
  insert into workspaces (id, account_id, name, head_snapshot_id, origin_snapshot_id, fencing_token, log_seq, image, image_fingerprint, created_at_ms)
    select workspace, 'usr_filler' || n % ${accounts}, 'w' || n, snapshot, snapshot, s, 0, 'host', '', 1 from seals where s = ${sealsEach};
  insert into snapshots (id, workspace_id, layers, log_seq, created_at_ms)
    select snapshot, workspace, jsonb_agg(layer) over (partition by n order by s), 0, 1 from seals;
  insert into stored (name, kind, digest, bytes, size_bytes, set_aside, encrypted)
    select layer, 'layer', encode(sha256(layer::bytea), 'hex'), 1000, 4096, 0, 1 from seals;
  analyze`;

const empty = `
  delete from stored where digest = encode(sha256(name::bytea), 'hex');
  delete from snapshots where workspace_id like 'ws_filler%';
  delete from workspaces where id like 'ws_filler%';
  delete from plans where account_id like 'usr_filler%';
  delete from accounts where id like 'usr_filler%'`;

/** A fleet that keeps 100,000 workspaces: how its lead takes over, and what its chores then cost a command. */
export async function measureScale(client) {
  const [workspace, token] = [await client.create(), await ownerToken()];
  await sh(workspace, "true");
  const size = async () => (await sql("select pg_database_size(current_database())::float / 1048576 as mib"))[0].mib;
  const before = await size();
  await sql(fill);
  try {
    const [grown, old] = [(await size()) - before, await lead()];
    const next = (await pods("api")).find(({ name }) => name !== old.name);
    const command = commandAt(`http://${next.address}:7420`, token, workspace);
    const ending = deletePods([old]);
    const takeover = await timed(async () => {
      await until(async () => (await lead())?.name === next.name);
      await until(() => command().then(() => true, console.error));
    });
    const forks = await workspace.forkMany(10);
    const deletes = [];
    for (const fork of forks) await sh(fork, "touch file").then(() => fork.pause());
    for (const fork of forks) deletes.push(await timed(() => fork.delete()));
    const [times, began, { cpuMs }] = [[], performance.now(), await usageOf(next)];
    while (performance.now() - began < watchMs) times.push(await sleep(100).then(() => timed(command)));
    const usage = await usageOf(next);
    await ending;
    return [
      { work: `Postgres, for 100,000 workspaces with ${sealsEach} seals each`, ours: grown, unit: "MiB" },
      { work: "With those: from a lead's end to the next one's first command", ours: takeover, unit: "ms" },
      { work: "Deleting a workspace", ours: percentile(deletes, 0.5), unit: "ms" },
      { work: "The lead's memory, at its most", ours: usage.peakMib, unit: "MiB" },
      { work: "Its CPU, with a command every 100 ms", ours: (100 * (usage.cpuMs - cpuMs)) / watchMs, unit: "%" },
      { work: "Such a command: the median", ours: percentile(times, 0.5), unit: "ms" },
      { work: "The 99th percentile", ours: percentile(times, 0.99), unit: "ms" },
      { work: "The slowest, which met a collection", ours: percentile(times, 1), unit: "ms" },
    ];
  } finally {
    await sql(empty);
    await deletePods(await pods("api"));
    await settled();
  }
}
