import { EventEmitter } from "node:events";
import { refusal } from "../../contract/errors.js";
import type { Log } from "../../core/log.js";
import type { Traffic } from "../../sandbox/policy.js";
import type { Credentials } from "../channel/tls.js";
import { type Beat, type Hello, type Lead, type Line, Node } from "./node.js";

interface News {
  greeted: [Node, Hello];
  beaten: [Node, Beat, sentAt: number];
  lost: [Node];
  traffic: [Node, Traffic];
  knock: [Node, Line, guest: string, handle: number];
}

interface Parts {
  credentials: Credentials;
  log: Log;
  leaseMs: number;
  epoch: number;
  homeId: string;
  confirmLead(): Promise<void>;
}

/** Every node that has an agent, or holds something. */
export class Nodes extends EventEmitter<News> {
  /** The guests that are meant to run on a node. */
  guestsOn: (node: Node) => string[] = () => [];
  private readonly byName = new Map<string, Node>();
  private readonly lead: Lead;
  private confirmedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly parts: Parts) {
    super();
    const { credentials, log, leaseMs, epoch, homeId } = parts;
    this.lead = {
      credentials,
      log,
      leaseMs,
      leaseLeftMs: () => Math.max(0, this.confirmedAt + leaseMs - performance.now()),
      greeting: (node) => ({ epoch, homeId, nowMs: Date.now(), keep: this.guestsOn(node) }),
      noticesFrom: (node, line) => ({
        traffic: (traffic) => void this.emit("traffic", node, traffic),
        knock: (guest, handle) => void this.emit("knock", node, line, guest, handle),
      }),
      greeted: (node, hello) => this.emit("greeted", node, hello),
      beaten: (node, beat, sentAt) => this.emit("beaten", node, beat, sentAt),
      lost: (node) => this.emit("lost", node),
    };
  }

  /** A lead that is cut off from the database may have been replaced, and so lets the nodes' leases run out. */
  async confirm(): Promise<void> {
    const askedAt = performance.now();
    await this.parts.confirmLead();
    this.confirmedAt = askedAt;
  }

  named(name: string): Node {
    const node = this.byName.get(name) ?? new Node(name, this.lead);
    this.byName.set(name, node);
    return node;
  }

  all(): Node[] {
    return [...this.byName.values()];
  }

  /** What the newest agent that answers has said. During an upgrade, that is the new release. */
  newest(): Hello | undefined {
    const hellos = this.all().flatMap(({ hello, isReachable }) => (isReachable && hello ? [hello] : []));
    return hellos.sort((one, other) => other.startedAtMs - one.startedAtMs)[0];
  }

  /** Where the agents are now, by node. A lost node that has none, and is not needed, is forgotten. */
  locate(agents: Map<string, string>, isNeeded: (node: Node) => boolean): void {
    for (const name of agents.keys()) this.named(name);
    for (const node of this.all()) {
      node.address = agents.get(node.name);
      if (node.address || !node.isLost || isNeeded(node)) continue;
      node.close();
      this.byName.delete(node.name);
    }
  }

  /** Those that take guests. @throws `no_capacity` if none does. */
  open(): Node[] {
    const open = this.all().filter(({ takesGuests }) => takesGuests);
    if (open.length > 0) return open;
    const why = ({ name, isReachable, isFull, trouble }: Node) =>
      `${name}: ${isReachable ? (isFull ? "its disk is full" : "its agent is ending") : (trouble ?? "no answer yet")}`;
    const reasons = this.all().slice(0, 5).map(why).join("; ");
    throw refusal("no_capacity", {
      detail: `No node can run a workspace (${reasons || "no agent is known"}).`,
      remedy: "Try again soon. An administrator's `coppice nodes` shows the nodes.",
    });
  }

  close(): void {
    for (const node of this.all()) node.close();
  }
}
