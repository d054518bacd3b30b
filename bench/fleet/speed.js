import { setTimeout as sleep } from "node:timers/promises";
import { CoreV1Api, KubeConfig, Watch } from "@kubernetes/client-node";
import { onNode, otherThan } from "../../test/cluster/support/cluster.js";
import { deployed, ownerToken } from "../../test/cluster/support/fleet.js";
import { sh, startServer } from "../support/server.js";
import { medians, timed } from "../support/timing.js";
import { commandAt, leadAndStandby, untilDurable } from "./support.js";

export async function measureSpeed(client) {
  return [...(await warmCommands(client)), await wake(client), await forkElsewhere(client)];
}

async function warmCommands(client) {
  const [[lead, standby], token, single] = [await leadAndStandby(), await ownerToken(), await startServer()];
  try {
    const baseline = commandAt(single.url, single.token, await single.client.create());
    const workspace = await client.create();
    await onNode(standby.node, () => sh(workspace, "true"));
    const through = async ({ address }, work) => {
      const ours = commandAt(`http://${address}:7420`, token, workspace);
      const times = await medians(500, { baseline: () => timed(baseline), ours: () => timed(ours) });
      return { work, unit: "ms", against: "a single machine", atMost: 2, ...times };
    };
    return [
      await through(lead, "A warm command, through the lead to another node"),
      await through(standby, "The same through the other replica"),
    ];
  } finally {
    await single.close();
  }
}

/** From the request for a pod of an image that the nodes have, until a watch calls it Ready. */
async function barePods() {
  const config = new KubeConfig();
  config.loadFromDefault();
  const api = config.makeApiClient(CoreV1Api);
  const waiting = new Map();
  const hear = (_, { metadata, status }) =>
    status?.conditions?.some((c) => c.type === "Ready" && c.status === "True") && waiting.get(metadata.name)?.();
  const watch = await new Watch(config).watch("/api/v1/namespaces/default/pods", {}, hear, () => {});
  const { repository, tag } = deployed().image;
  const containers = [{ name: "bare", image: `${repository}:${tag}`, command: ["sleep", "infinity"] }];
  const time = async () => {
    const name = `bare-${waiting.size}`;
    const ready = new Promise((resolve) => waiting.set(name, resolve));
    const body = { metadata: { name }, spec: { containers, automountServiceAccountToken: false } };
    const ms = await timed(() => Promise.all([api.createNamespacedPod({ namespace: "default", body }), ready]));
    await api.deleteNamespacedPod({ namespace: "default", name, gracePeriodSeconds: 0 });
    return ms;
  };
  return { time, close: () => watch.abort() };
}

async function wake(client) {
  const [workspace, pods] = [await client.create(), await barePods()];
  await sh(workspace, "echo kept >file");
  await workspace.pause();
  const firstOutput = async () => {
    const began = performance.now();
    let first;
    const { stdout } = await workspace.run(["cat", "file"], { onOutput: () => (first ??= performance.now()) });
    if (stdout !== "kept\n") throw new Error("The command did not run.");
    await workspace.pause();
    return first - began;
  };
  // The kubelet takes a while to remove a pod, which is no part of either.
  const rested = (measure) => () => sleep(2000).then(measure);
  const times = await medians(20, { baseline: rested(pods.time), ours: rested(firstOutput) }).finally(pods.close);
  return {
    work: "Wake to first output, with cached layers",
    unit: "ms",
    against: "a bare pod to Ready",
    atMost: 0.25,
    ...times,
  };
}

async function forkElsewhere(client) {
  const [workspace, here] = [await client.create(), "node1"];
  const there = otherThan(here);
  const write = (mib, file) => onNode(here, () => sh(workspace, `head -c ${mib}M /dev/urandom >${file}`));
  const forkThere = async () => {
    const fork = await workspace.fork();
    await untilDurable(fork);
    await onNode(there, () => sh(fork, "cat large >/dev/null"));
    // A node reports each second.
    await sleep(2500);
    return (await client.nodes()).find(({ name }) => name === there).cache.fetched_bytes / 2 ** 20;
  };
  await write(100, "large");
  const before = await forkThere();
  await write(5, "small");
  const work = "Fetched for a fork of 105 MiB, by a node that has 100 of them";
  return { work, unit: "MiB", ours: (await forkThere()) - before, against: "what it lacks", baseline: 5, atMost: 1.05 };
}
