import { type RefusalBody, refusal } from "../../contract/errors.js";
import { randomText } from "../../core/ids.js";
import type { Log } from "../../core/log.js";
import type { Node } from "../nodes/node.js";
import type { Nodes } from "../nodes/nodes.js";
import type { Caches } from "../storage/caches.js";
import type { Cluster, Reservation, Wish } from "./cluster.js";

/** The scheduler tries again within this long after a pod has gone, as one has at each pause. */
const secondChanceMs = 2500;
const schedulerPatienceMs = 30_000;

const remedy =
  "Nothing ran. Pause a workspace, or try again later. If it lasts, an administrator can add or uncordon a node, or lower the account's limits.";

interface Parts {
  fleetName: string;
  cluster: Cluster;
  nodes: Nodes;
  caches: Caches;
  /** Whether it has layers that the storage lacks. */
  hasUnsent(node: Node): boolean;
  log: Log;
}

/** Leaves the choice of a node to the scheduler. A guest starts once its pod is bound, long before that is ready. */
export class Reservations {
  /** The leases that have asked for room, and may have no row yet. */
  private readonly fresh = new Set<string>();
  private readonly awaited = new Map<string, (reservation: Reservation) => void>();
  private readonly removing = new Set<string>();
  /** By node: the pod that has outlasted its lease, so that a drain has one to wait for. */
  private readonly anchors = new Map<string, string>();

  constructor(private readonly parts: Parts) {
    parts.cluster.watch((reservation) => reservation && this.awaited.get(reservation.name)?.(reservation));
  }

  async reserve(lease: string, layers: string[], resources: Wish["resources"]): Promise<string> {
    const { fleetName, cluster, caches } = this.parts;
    const nodes = caches.rank(layers).map(({ node, share }) => ({ name: node.name, share }));
    const onlyThere =
      nodes.length < this.parts.nodes.open().length
        ? ` Its newest files are only on ${nodes[0]?.name}, since the storage has not taken them yet.`
        : "";
    const name = `${fleetName}-ws-${randomText(10)}`;
    const timers: NodeJS.Timeout[] = [];
    this.fresh.add(lease);
    try {
      return await new Promise<string>((resolve, reject) => {
        const giveUp = (detail: string) => reject(refusal("no_capacity", { detail, remedy }));
        const silence = `Kubernetes has not placed the workspace in ${schedulerPatienceMs / 1000} s.`;
        timers.push(setTimeout(giveUp, schedulerPatienceMs, silence));
        this.awaited.set(name, ({ node, whyUnplaced }) => {
          if (node) return resolve(node);
          if (!whyUnplaced) return;
          for (const anchor of this.anchors.values())
            if (!cluster.reservations()?.get(anchor)?.isEnding) this.remove(anchor);
          timers.push(setTimeout(giveUp, secondChanceMs, `Kubernetes says: ${whyUnplaced}${onlyThere}`));
        });
        cluster
          .create({ name, lease, nodes, resources })
          .catch((error: Error) => giveUp(`Kubernetes did not take the workspace's pod: ${error.message}`));
      });
    } catch (error) {
      this.fresh.delete(lease);
      this.remove(name);
      throw error;
    } finally {
      this.awaited.delete(name);
      timers.forEach(clearTimeout);
    }
  }

  release(lease: string): void {
    this.fresh.delete(lease);
    for (const pod of this.parts.cluster.reservations()?.values() ?? []) if (pod.lease === lease) this.giveUp(pod);
  }

  review(held: Map<string, string>): Map<string, RefusalBody> {
    const { cluster, nodes } = this.parts;
    const pods = cluster.reservations();
    const kept = new Set<string>();
    for (const pod of pods?.values() ?? []) {
      const isHeld = pod.node !== undefined && held.get(pod.lease) === pod.node;
      if (isHeld && !pod.isEnding) kept.add(pod.lease);
      if (!isHeld && !this.fresh.has(pod.lease)) this.giveUp(pod);
    }
    const evicted = new Map<string, RefusalBody>();
    for (const [lease, name] of held) {
      this.fresh.delete(lease);
      const { isReachable, isFull, isEnding } = nodes.named(name);
      const why =
        (isEnding && `The agent on its node, ${name}, is being stopped or upgraded.`) ||
        (isFull && `The disk of its node, ${name}, is full.`) ||
        (pods && !kept.has(lease) && `Kubernetes has taken its room on ${name}, as it does to drain a node.`);
      const remedy = "Its files are kept. Run the command again, and it wakes wherever there is room.";
      if (why && isReachable) evicted.set(lease, refusal("node_draining", { detail: why, remedy }).body);
    }
    return evicted;
  }

  /** A drain waits only for pods. So a node keeps one until it has nothing left to send, or its room is needed. */
  private giveUp({ name, node }: Reservation): void {
    const { cluster, nodes, hasUnsent } = this.parts;
    const on = node ? nodes.named(node) : undefined;
    const anchor = cluster.reservations()?.get(this.anchors.get(node ?? "") ?? "")?.name ?? name;
    if (on && !on.isLost && hasUnsent(on) && anchor === name && !this.removing.has(name))
      this.anchors.set(on.name, name);
    else this.remove(name);
  }

  private remove(name: string): void {
    for (const [node, anchor] of this.anchors) if (anchor === name) this.anchors.delete(node);
    if (this.removing.has(name)) return;
    this.removing.add(name);
    this.parts.cluster
      .remove(name)
      .catch((err) => this.parts.log.error({ err, pod: name }, "could not delete a reservation yet"))
      .finally(() => this.removing.delete(name));
  }
}
