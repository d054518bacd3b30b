import { isIPv6 } from "node:net";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Blobs } from "../core/blobs/blobs.js";
import type { Bucket } from "../core/blobs/bucket.js";
import { doChores } from "../core/chores.js";
import type { Log } from "../core/log.js";
import type { Db } from "../core/store/schema.js";
import { layersOf } from "../core/workspaces/layers.js";
import type { Machine } from "../sandbox/machine.js";
import { credentialsOf } from "./channel/tls.js";
import { FleetDisks } from "./disks.js";
import { FleetFiles } from "./files.js";
import { fleetOf } from "./fleet.js";
import { FleetGuests } from "./guests.js";
import { JobHomes } from "./job-homes.js";
import { FleetNetwork } from "./network.js";
import { beatMsOf, type Node } from "./nodes/node.js";
import { Nodes } from "./nodes/nodes.js";
import { type Cluster, noCluster } from "./placement/cluster.js";
import { Reservations } from "./placement/reservations.js";
import { FleetProcesses } from "./processes.js";
import { BlobKey, encryptTheRest } from "./storage/blob-key.js";
import { Caches } from "./storage/caches.js";
import { Catalogue, folderOf } from "./storage/catalogue.js";
import { StoredLogs } from "./storage/logs.js";
import { Safeguard } from "./storage/safeguard.js";
import { Sweeper } from "./storage/sweeper.js";
import { Uploads } from "./storage/uploads.js";

export interface FleetMachineOptions {
  db: Db;
  bucket: Bucket;
  /** In hex. */
  blobKey: string;
  homeId: string;
  /** Rises with each new lead. */
  epoch: number;
  settings: {
    name: string;
    namespace: string;
    keysDir: string;
    port: number;
    leaseMs: number;
    cacheBytes: number;
    blobGraceMs: number;
  };
  log: Log;
  /** Resolves once the database has confirmed that this replica still leads. */
  confirmLead(): Promise<void>;
  /** Default: the one that this pod runs in. */
  cluster?: Cluster;
}

/** How long a new lead waits for the nodes that it knows of, before it carries on without some. */
const greetingsMs = 2000;
const secretsMs = 10_000;
const encryptMs = 300_000;

/** All nodes as one machine, with the guests and jobs that an earlier lead left running. */
export async function openFleetMachine(options: FleetMachineOptions): Promise<Machine> {
  const { db, bucket, homeId, epoch, settings, log, confirmLead } = options;
  const { leaseMs, blobGraceMs } = settings;
  const nodes = new Nodes({
    credentials: credentialsOf(settings.keysDir, "api"),
    log,
    leaseMs,
    epoch,
    homeId,
    confirmLead,
  });
  const blobs = new Blobs(bucket, tmpdir(), folderOf(homeId));
  const key = new BlobKey(options.blobKey, nodes);
  const catalogue = new Catalogue(db);
  const safeguard = new Safeguard({ db, blobs, blobKey: options.blobKey, folder: folderOf(homeId), catalogue });
  const sweeper = new Sweeper(db, bucket, folderOf(homeId), blobGraceMs);
  const uploads = new Uploads(catalogue, nodes, key, sweeper, log);
  const caches = new Caches(catalogue, nodes, uploads, key, settings.cacheBytes);
  const guests = new FleetGuests(nodes, caches);
  const logs = new StoredLogs(db, blobs, key, sweeper);
  const mayBeNewer = async (node: Node) => (await safeguard.isDatabaseOlder()) || safeguard.isUnchecked(node);
  const homes = new JobHomes(nodes, logs, log, mayBeNewer);
  const disks = new FleetDisks({ nodes, guests, catalogue, caches, uploads, blobs, key, safeguard });
  const network = new FleetNetwork(nodes, guests);
  await catalogue.load();
  await safeguard.load();
  await recall(db, nodes, guests, homes);
  await nodes.confirm();

  const cluster = options.cluster ?? (await ownCluster(settings, log));
  const hasUnsent = (node: Node) => uploads.waitingOn(node).length > 0;
  const holdsAny = (node: Node) => hasUnsent(node) || guests.on(node).length > 0;
  const reservations = new Reservations({ fleetName: settings.name, cluster, nodes, caches, hasUnsent, log });
  const locate = () => {
    const withPort = (ip: string) => `${isIPv6(ip) ? `[${ip}]` : ip}:${settings.port}`;
    nodes.locate(new Map([...cluster.agents()].map(([node, ip]) => [node, withPort(ip)])), holdsAny);
  };
  cluster.watch((reservation) => reservation || locate());
  const unenforced: Machine["unenforced"] = [];
  nodes.on("greeted", () => {
    unenforced.splice(0, Infinity, ...new Set(nodes.all().flatMap(({ hello }) => hello?.unenforced ?? [])));
  });
  nodes.on("beaten", (node) => {
    if (node.isEnding && !holdsAny(node) && !homes.hasUnsent(node)) node.call("dismiss").catch(() => {});
  });

  const tend = async () => {
    locate();
    uploads.retry();
    homes.send();
    caches.evict();
    for (const watermark of Object.values(safeguard.watermarks)) watermark.write();
    for (const node of nodes.all().filter((node) => node.isReachable && safeguard.isUnchecked(node)))
      if (!disks.holdsUnknown(node) && !homes.hasFound(node)) await safeguard.noteChecked(node);
  };
  const stopChores = doChores(log, [
    // The store tells of an outage itself.
    { everyMs: beatMsOf(leaseMs), work: () => nodes.confirm().catch(() => {}) },
    { everyMs: beatMsOf(leaseMs), work: tend },
    { everyMs: secretsMs, work: () => network.refresh() },
    { everyMs: blobGraceMs / 2, work: async () => (await safeguard.isDatabaseOlder()) || sweeper.sweep() },
    { everyMs: Math.min(encryptMs, blobGraceMs), work: () => encryptTheRest({ db, blobs, key, catalogue, sweeper }) },
  ]);

  locate();
  const haveAnswered = () => cluster.reservations() && nodes.all().every(({ isReachable }) => isReachable);
  for (const end = Date.now() + greetingsMs; cluster !== noCluster && !haveAnswered() && Date.now() < end; )
    await sleep(20);

  return {
    node: settings.name,
    limitations: [],
    unenforced,
    disks,
    guests,
    processes: new FleetProcesses(guests, homes, logs),
    files: new FleetFiles(guests),
    ports: network,
    egress: network,
    fleet: fleetOf({ nodes, guests, catalogue, caches, uploads, reservations, cluster, safeguard }),
    async close() {
      stopChores();
      cluster.close();
      nodes.close();
    },
  };
}

async function ownCluster({ name, namespace }: FleetMachineOptions["settings"], log: Log): Promise<Cluster> {
  if (process.env.KUBERNETES_SERVICE_HOST)
    return new (await import("./placement/kubernetes.js")).Kubernetes(name, namespace, log);
  log.error({}, "this replica is not in a pod, so it finds no nodes and starts no workspace");
  return noCluster;
}

/** What the rows say of each node must be known before that node answers, and if it never does. */
async function recall(db: Db, nodes: Nodes, guests: FleetGuests, homes: JobHomes): Promise<void> {
  const held = db.selectFrom("leases").where("ended_at_ms", "is", null);
  const leases = held.innerJoin("workspaces", "workspaces.id", "workspace_id");
  for (const row of await leases.select(["guest", "node", "layers", "image_layer", "started_at_ms"]).execute()) {
    const below = { image: row.image_layer, layers: layersOf(row) };
    guests.place(row.guest, nodes.named(row.node), below, true, row.started_at_ms);
  }
  const stranded = db.selectFrom("stranded").innerJoin("workspaces", "workspaces.id", "workspace_id");
  for (const { draft, node, image_layer, ...row } of await stranded
    .select(["draft", "node", "layers", "image_layer"])
    .execute()) {
    if (draft) guests.place(draft, nodes.named(node), { image: image_layer, layers: layersOf(row) }, false, 0);
  }
  const jobs = held.innerJoin("jobs", "jobs.workspace_id", "leases.workspace_id");
  const running = jobs.where("outcome", "is", null).where("queued", "=", 0);
  for (const { id, node } of await running.select(["jobs.id", "node"]).execute()) homes.add(id, nodes.named(node));
}
