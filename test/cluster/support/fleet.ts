// The release of the chart that runs on the cluster.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Coppice } from "../../../src/sdk/index.js";
import { ask } from "../../support/databases.js";
import { bridge, helm, inState, joinSockets, kubectl, minio, nodes, ports, postgres, resetIngress } from "./cluster.js";

export const release = "coppice";
/** The public URL, which leads to the Service. Links are under preview.localhost, on the same port. */
export const endpoint = `http://localhost:${ports.ingress}`;
export const standingAllowList = [ports.git, ...ports.outside].map((port) => `${bridge}:${port}`);

/** The values that the fleet was deployed with. */
export const deployed = () => JSON.parse(readFileSync(inState("values.json"), "utf8"));
/** The rows that a query of the fleet's database gives. */
export const sql = (text) => ask(deployed().storage.databaseUrl, text);

/** Those of one component (api, agent or reservation), or all. */
export async function pods(component = undefined) {
  const selector = `app.kubernetes.io/instance=${release}${component ? `,app.kubernetes.io/component=${component}` : ""}`;
  const { items } = JSON.parse(await kubectl("get", "pods", `--selector=${selector}`, "--output=json"));
  return items.map(({ metadata, spec, status }) => ({
    name: metadata.name,
    component: metadata.labels["app.kubernetes.io/component"],
    node: spec.nodeName,
    address: status.podIP,
    isEnding: metadata.deletionTimestamp !== undefined,
    isReady: !metadata.deletionTimestamp && status.conditions?.some((c) => c.type === "Ready" && c.status === "True"),
    restarts: status.containerStatuses?.[0].restartCount ?? 0,
    metadata,
    spec,
  }));
}

export const inPod = ({ name }, script) => kubectl("exec", name, "--", "sh", "-ec", script);
export const logOf = ({ name }) => kubectl("logs", name);

export async function ownerToken() {
  const ready = (await pods("api")).filter(({ isReady }) => isReady);
  return Promise.any(ready.map((pod) => inPod(pod, 'cat "$COPPICE_HOME/owner.token"')));
}

/** The owner's client, through the Service. */
export async function connectOwner() {
  const token = await ownerToken();
  return { url: endpoint, token, client: new Coppice({ endpoint, token, env: {} }) };
}

/** The API's ready pods, each with a `url` and an owner's `client` that reach it alone. */
export async function replicas() {
  const token = await ownerToken();
  const ready = (await pods("api")).filter(({ isReady }) => isReady);
  return Promise.all(
    ready.map(async (pod) => {
      // Clients speak plain HTTP only to loopback.
      const options = { allowHalfOpen: true, noDelay: true };
      const tunnel = createServer(options, (socket) =>
        joinSockets(socket, connect({ ...options, host: pod.address, port: 7420 })),
      );
      await once(tunnel.listen(0, "127.0.0.1").unref(), "listening");
      const url = `http://127.0.0.1:${tunnel.address().port}`;
      return { ...pod, url, client: new Coppice({ endpoint: url, token, env: {} }) };
    }),
  );
}

/** The API's pod that holds the database's advisory lock, if any does. */
export async function lead() {
  const holders = await sql(`select host(client_addr) as address from pg_locks join pg_stat_activity using (pid)
    where locktype = 'advisory' and granted and datname = current_database()`);
  return (await pods("api")).find(({ address }) => holders.some((holder) => holder.address === address));
}

/**
 * Upgrades to this checkout's chart, with `values` over those that were deployed, and waits for the pods. With no
 * values, it undoes an earlier call. `atOnce` replaces all outdated pods together, which is quicker.
 */
export async function upgrade(values = {}, { atOnce = false } = {}) {
  writeFileSync(inState("more-values.json"), JSON.stringify(values));
  const files = ["values.json", "more-values.json"].map((name) => `--values=${inState(name)}`);
  const [before, old] = [await generations(), await pods()];
  await helm("upgrade", "--install", release, "deploy/chart", ...files);
  const after = await generations();
  if (atOnce) await deletePods(old.filter(({ component }) => before[component] !== after[component]));
  await settled();
}

async function workloads() {
  const selector = `--selector=app.kubernetes.io/instance=${release}`;
  return JSON.parse(await kubectl("get", "deployments,daemonsets", selector, "--output=json")).items;
}

async function generations() {
  const pairs = (await workloads()).map(({ metadata }) => [metadata.name.split("-").at(-1), metadata.generation]);
  return Object.fromEntries(pairs);
}

/** As Kubernetes does: with SIGTERM, and time to end. */
export async function deletePods(doomed) {
  if (doomed.length > 0) await kubectl("delete", "pods", "--ignore-not-found", ...doomed.map(({ name }) => name));
}

/** Waits until every replica and agent is up to date and ready, and the Service answers. */
export async function settled(timeout = 240_000) {
  const isRolledOut = ({ metadata, spec, status }) => {
    const counts = spec.replicas
      ? [spec.replicas, status.replicas, status.updatedReplicas, status.readyReplicas]
      : [nodes.length, status.updatedNumberScheduled, status.numberReady];
    return status.observedGeneration === metadata.generation && new Set(counts).size === 1;
  };
  const answers = () => fetch(`${endpoint}/readyz`, { signal: AbortSignal.timeout(3000) }).catch(() => ({}));
  for (const deadline = Date.now() + timeout; ; await sleep(700)) {
    // First, since a workload no longer counts a pod that is ending.
    const areRolledOut = (await workloads()).every(isRolledOut);
    const own = (await pods()).filter(({ component }) => component !== "reservation");
    const waiting = own.filter(({ isReady }) => !isReady);
    if (waiting.length === 0 && areRolledOut && (await answers()).ok) return;
    if (Date.now() < deadline && !waiting.some(({ restarts, isEnding }) => restarts > 4 && !isEnding)) continue;
    const tail = ({ name }) => kubectl("logs", "--tail=20", "--prefix", name).catch(({ message }) => message);
    const said = [await kubectl("get", "pods", "--output=wide"), ...(await Promise.all(waiting.map(tail)))];
    throw new Error(`The fleet did not become ready.\n${said.join("\n")}`);
  }
}

/** Undoes what tests do to the nodes and the services. */
export async function repair() {
  await Promise.all([postgres.start(), minio.start(), ...nodes.map((node) => node.heal().then(node.start))]);
  await kubectl("uncordon", ...nodes.map(({ name }) => name));
}

/** Brings the whole fleet back to how it was deployed, with a replica on each node. Workspaces stay. */
export async function restore() {
  await repair();
  const values = readFileSync(inState("more-values.json"), "utf8");
  await (values === "{}" ? settled() : upgrade({}, { atOnce: true }));
  const [first, second] = await pods("api");
  if (first.node === second.node) {
    await deletePods([(await lead())?.name === first.name ? second : first]);
    await settled();
  }
  await resetIngress();
  await nodesHeard();
  await settled();
}

/** A node that has just restarted looks well for a while, to Kubernetes and to the lead, on its word from before. */
async function nodesHeard() {
  const since = Date.now();
  const isHeard = ({ state, seen_at_ms }) => state === "ready" && seen_at_ms > since;
  for (let heard = []; heard.filter(isHeard).length < nodes.length; await sleep(250)) {
    if (Date.now() > since + 120_000) throw new Error(`The nodes are not back: ${JSON.stringify(heard)}`);
    heard = await connectOwner()
      .then(({ client }) => client.nodes())
      .catch(() => []);
  }
}
