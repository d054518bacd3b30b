import { afterEach, beforeEach, expect, test } from "vitest";
import { kubectl, nodes, onNode, resetIngress } from "./support/cluster.js";
import { pods, restore, upgrade } from "./support/fleet.js";
import { eventually, sh, startServer } from "./support/server.js";
import { nodeOf, runningOn, untilDurable } from "./support/workspaces.js";

let server;
beforeEach(async () => {
  server = await startServer();
});
afterEach(async () => {
  await restore();
  await server.close();
});

const untilReserved = (count) => eventually(async () => expect(await pods("reservation")).toHaveLength(count));

test("twenty forks spread over both nodes, each with a pod of its own until it pauses", async () => {
  const app = await server.client.create();
  await sh(app, "head -c 3000000 /dev/urandom >data");
  const sum = await sh(app, "sha256sum data");
  await app.pause();
  const forks = await app.forkMany(20);
  expect(await Promise.all(forks.map((fork) => sh(fork, "sha256sum data")))).toEqual(forks.map(() => sum));

  const places = await Promise.all(forks.map(nodeOf));
  expect(new Set(places)).toEqual(new Set(["node1", "node2"]));
  expect((await pods("reservation")).map(({ node }) => node).sort()).toEqual(places.sort());
  const { stdout } = await server.cli(["nodes"]);
  for (const { name } of nodes)
    expect(stdout).toMatch(new RegExp(`^${name} +ready +${places.filter((place) => place === name).length} `, "m"));
  await Promise.all(forks.map((fork) => fork.pause()));
  await untilReserved(0);
});

test("a workspace wakes where its layers are", async () => {
  for (const { name } of nodes) {
    const [workspace] = await runningOn(name, server.client, 1);
    await sh(workspace, "head -c 20000000 /dev/urandom >data");
    for (let round = 0; round < 3; round++) {
      await workspace.pause();
      await untilDurable(workspace);
      await sh(workspace, "true");
      expect(await nodeOf(workspace)).toBe(name);
    }
    await workspace.pause();
  }
});

test("a full cluster gives no_capacity with the scheduler's reason, and room once another pauses", async () => {
  const { user_id } = await server.client.plans.get();
  const cores = Number(await kubectl("get", "node", "node1", "--output=jsonpath={.status.allocatable.cpu}"));
  await server.client.plans.setLimits(user_id, { cpus: 0.6 * cores });
  try {
    const [first, second, third] = await (await server.client.create()).forkMany(3);
    for (const workspace of [first, second]) await sh(workspace, "true");
    await expect(sh(third, "true")).rejects.toMatchObject({
      code: "no_capacity",
      message: expect.stringContaining("2 Insufficient cpu"),
    });
    await untilReserved(2);
    await first.pause();
    await sh(third, "true");
  } finally {
    await server.client.plans.setLimits(user_id, { cpus: "default" });
  }
});

test("a drain seals a node's workspaces, and ends only once they can wake elsewhere", async () => {
  const workspaces = await runningOn("node2", server.client, 3);
  for (const each of workspaces) await sh(each, `echo ${each.name} >file; head -c 10000000 /dev/urandom >data`);
  const job = await workspaces[0].start(["sleep", "300"]);
  await kubectl("drain", "node2", "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=120s");
  await nodes[1].kill();
  await resetIngress();

  for (const each of workspaces) {
    expect(await eventually(() => sh(each, "cat file"), 60_000)).toBe(each.name);
    expect(await each.status()).toMatchObject({ lease: { node: "node1" }, recovery: null });
  }
  expect((await workspaces[0].job(job.id).wait()).outcome.pause_reason.detail).toContain("drain");
});

test("an upgrade of the agents loses no file, and tells the commands that it ends", async () => {
  const workspaces = [];
  for (const { name } of nodes) workspaces.push(...(await runningOn(name, server.client, 1)));
  const jobs = await Promise.all(workspaces.map((each) => each.start(["sh", "-c", "echo unsealed >file; sleep 300"])));
  for (const each of workspaces) await eventually(() => sh(each, "test -s file"));
  const agents = async () => (await pods("agent")).map(({ name }) => name);
  const old = await agents();
  await upgrade({ agent: { env: { RELEASE: "next" } } });
  expect((await agents()).filter((name) => old.includes(name))).toEqual([]);

  for (const job of jobs) expect((await job.follow()).pause_reason.detail).toContain("stopped or upgraded");
  for (const each of workspaces)
    expect(await onNode("node1", () => eventually(() => sh(each, "cat file")))).toBe("unsealed");
  for (const each of workspaces) expect((await each.status()).recovery).toBeNull();
});
