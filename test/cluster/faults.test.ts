import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest";
import { connectHttp } from "../support/mcp.js";
import { minio, nodeNamed, onNode, otherThan, postgres } from "./support/cluster.js";
import { inPod, lead, pods, replicas, restore, sql } from "./support/fleet.js";
import { allEvents, startLoad } from "./support/load.js";
import { eventually, sh, startServer } from "./support/server.js";
import { nodeOf, runningOn, untilDurable, untilNodeIs } from "./support/workspaces.js";

let server;
let load;
beforeEach(async () => {
  server = await startServer();
  load = await startLoad(server.client);
});
afterEach(async () => {
  await load.stop();
  await restore();
  await server.close();
});

const replicaOn = async (node) => (await replicas()).find((replica) => replica.node === node);
const recoveriesOfLoad = () => Promise.all(load.writers.map(async (w) => (await w.workspace.status()).recovery));

/** A workspace with one file in the storage, and a job that goes on writing the time to another. */
async function ticking(node, client) {
  const [workspace] = await runningOn(node, client, 1);
  await sh(workspace, "echo saved >saved");
  const snapshot = await workspace.snapshot();
  await untilDurable(workspace);
  const job = await workspace.start(["sh", "-c", "while :; do date +%s%3N >>ticks; sleep 0.1; done"]);
  return { workspace, snapshot, job };
}

async function recoveredFork(workspace) {
  const { id } = await eventually(async () => {
    const { fork } = (await workspace.status()).recovery;
    expect(fork).not.toBeNull();
    return fork;
  }, 90_000);
  return server.client.workspace(id);
}

test("the lead's node dies: its commands end as UNKNOWN, and its workspaces say where they came back from", async () => {
  const dying = (await lead()).node;
  const survivor = await replicaOn(otherThan(dying));
  const { client } = survivor;
  const { workspace, snapshot, job } = await ticking(dying, client);
  await sh(workspace, "echo late >late");
  await nodeNamed(dying).kill();

  await untilNodeIs(client, dying, "lost");
  await expect(workspace.job(job.id).follow()).rejects.toThrow(`UNKNOWN: the node ${dying} was lost`);
  const agent = await connectHttp(`${survivor.url}/mcp`, server.token);
  onTestFinished(() => agent.close());
  const read = async () => (await agent.call("read_file", { environment: workspace.name, path: "saved" })).text;
  expect(await read()).toMatch(/^\[Note: .* came back from the snapshot .*saved/s);
  const { stdout, notice } = await workspace.run(["cat", "saved"]);
  const { recovery, lease } = await workspace.status();
  expect([stdout, recovery.node, lease.node]).toEqual(["saved\n", dying, otherThan(dying)]);
  expect(notice).toContain(`came back from the snapshot ${recovery.snapshot.id}`);
  expect(recovery.snapshot.created_at_ms).toBeGreaterThanOrEqual(snapshot.created_at_ms);
  expect(await read()).not.toContain("Note");
  await load.progress();

  await restore();
  const fork = await recoveredFork(workspace);
  expect(await sh(fork, "cat late")).toBe("late");
  const { stdout: table, stderr } = await server.cli(["run", `${workspace.name},${fork.id}`, "--", "true"]);
  expect(table + stderr).toContain(`is in the fork ${workspace.name}-recovered-1`);
  await load.check();
});

test.for(["the lead", "a standby"])(
  "a node with %s is cut off: it stops first, publishes nothing, and its work comes back as a fork",
  async (which) => {
    const leading = (await lead()).node;
    const cut = which === "the lead" ? leading : otherThan(leading);
    const { client } = await replicaOn(otherThan(cut));
    const { workspace } = await ticking(cut, client);
    await nodeNamed(cut).partition();
    const cutAt = Date.now();

    await untilNodeIs(client, cut, "lost");
    await sh(workspace, "echo newer >saved; rm -f ticks");
    const restartedAt = (await allEvents(workspace)).findLast(({ kind }) => kind === "started").at_ms;
    await workspace.pause();
    const { head_snapshot } = await workspace.lineage();
    await load.progress();

    await restore();
    const fork = await recoveredFork(workspace);
    const lastTick = Number(await sh(fork, "tail -n1 ticks"));
    expect(lastTick, "it wrote while it was cut off").toBeGreaterThan(cutAt + 1000);
    expect(lastTick, "and had stopped before the workspace started elsewhere").toBeLessThan(restartedAt);
    expect((await workspace.lineage()).head_snapshot).toEqual(head_snapshot);
    expect(await onNode(cut, () => sh(workspace, "cat saved; ls"))).toBe("newer\nsaved");
    await load.check();
  },
);

test("the leading replica is killed: no workspace stops, and a command's output and end are all there", async () => {
  const dying = await lead();
  const { client } = await replicaOn(otherThan(dying.node));
  const [workspace] = await runningOn(dying.node, client, 1);
  const job = await workspace.start([
    "sh",
    "-c",
    "echo before; until [ -e go ]; do sleep 0.1; done; echo after; exit 3",
  ]);
  const [{ epoch }] = await sql("select epoch from fleet_lead");
  await inPod(dying, `kill -9 $(node -p 'require(process.env.COPPICE_HOME + "/server.json").pid')`).catch(() => {});
  await eventually(async () => expect((await sql("select epoch from fleet_lead"))[0].epoch).not.toBe(epoch));

  await eventually(() => sh(workspace, "touch go"), 60_000);
  expect((await workspace.job(job.id).wait()).outcome).toMatchObject({ exit_code: 3, truncated: false });
  expect((await workspace.job(job.id).log()).lines.map(({ text }) => text)).toEqual(["before", "after"]);
  expect((await workspace.status()).lease).toEqual({ node: dying.node, fencing_token: 1 });
  await restore();
  await load.check();
  expect(new Set(await recoveriesOfLoad())).toEqual(new Set([null]));
});

test.for([
  ["a moment", 2000, null],
  ["longer than a lease", 16_000, "pause"],
])("Postgres crashes and is away for %s: no write is lost, and no pod restarts", async ([, awayMs, endedBy]) => {
  const restarts = async () => (await pods("agent")).map(({ restarts }) => restarts);
  const before = await restarts();
  const workspace = await server.client.create();
  const job = await workspace.start(["sh", "-c", "echo written >file; sleep 300"]);
  await eventually(() => sh(workspace, "test -e file"));
  await postgres.stop();
  await sleep(awayMs);
  await postgres.start();

  await load.check();
  expect((await workspace.job(job.id).status()).outcome?.ended_by ?? null).toBe(endedBy);
  expect(await sh(workspace, "cat file")).toBe("written");
  expect(new Set(await recoveriesOfLoad())).toEqual(new Set([null]));
  expect(await restarts()).toEqual(before);
});

test("MinIO stops for a while: work goes on, no seal is called durable, and all are once it is back", async () => {
  const workspace = await server.client.create();
  await sh(workspace, "true");
  const node = await nodeOf(workspace);
  await minio.stop();
  await sh(workspace, "echo written >file");
  await workspace.pause();
  await load.progress();
  await sleep(12_000);
  expect((await workspace.status()).durable).toBe(false);
  expect(await sh(await workspace.fork(), "cat file")).toBe("written");
  await onNode(otherThan(node), () => expect(sh(workspace, "true")).rejects.toThrow(/storage/));

  await minio.start();
  await untilDurable(workspace);
  expect(await onNode(otherThan(node), () => sh(workspace, "cat file"))).toBe("written");
  await load.check();
  expect(new Set(await recoveriesOfLoad())).toEqual(new Set([null]));
});
