// The cluster and what runs beside it. All of this works only on its network: see harness/commands.ts.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const clusterScript = resolve("test/cluster/cluster.sh");
export const inState = (path) => join(process.env.CLUSTER_STATE, path);

/** Where pods find a test's own servers. */
export const bridge = "10.77.0.1";
/** Workspaces may reach the bridge on `git` and `outside`. */
export const ports = { ingress: 7420, node: 30_420, proxy: 3128, git: 8418, outside: [8419, 8420] };

export async function output(program, args) {
  return (await promisify(execFile)(program, args, { maxBuffer: 2 ** 28 })).stdout.trim();
}

export const cluster = (...args) => output(clusterScript, args);
export const kubectl = (...args) => output("kubectl", args);
export const helm = (...args) => output("helm", args);

export const nodes = ["1", "2"].map((number) => ({
  name: `node${number}`,
  address: `10.77.0.1${number}`,
  /** Cuts its power. Its disk survives. Kubernetes calls it NotReady after about 12 seconds. */
  kill: () => cluster("node-kill", number),
  /** Does nothing if it runs. */
  start: () =>
    cluster("node-start", number).catch((error) => {
      if (!error.stderr?.includes("is already running")) throw error;
    }),
  /** Drops all traffic to and from it, while it goes on running. */
  partition: () => cluster("partition", number),
  heal: () => cluster("heal", number),
}));

export const nodeNamed = (wanted) => nodes.find(({ name }) => name === wanted);
export const otherThan = (name) => nodes.find((node) => node.name !== name).name;

/** What `work` wakes goes to this node, since the scheduler has no other meanwhile. */
export async function onNode(name, work) {
  await kubectl("cordon", otherThan(name));
  try {
    return await work();
  } finally {
    await kubectl("uncordon", otherThan(name));
  }
}

async function askBeside(path) {
  const [response] = await once(request({ socketPath: inState("beside.sock"), path, agent: false }).end(), "response");
  const said = await text(response);
  if (response.statusCode !== 200) throw new Error(said);
}

const beside = (name) => ({ stop: () => askBeside(`/${name}/stop`), start: () => askBeside(`/${name}/start`) });

/** Ends the connections that clients keep, which may lead to a pod that has vanished. */
export const resetIngress = () => askBeside("/ingress/reset").then(() => sleep(200));

/** `stop` is a crash, and `start` resolves once it serves. Either does nothing if that is so already. */
export const [postgres, minio] = ["postgres", "minio"].map(beside);

/** Passes each one's bytes and end to the other. */
export function joinSockets(...pair) {
  for (const [from, to] of [pair, pair.toReversed()]) from.on("error", () => to.destroy()).pipe(to);
}
