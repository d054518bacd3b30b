import type { RefusalBody } from "../contract/errors.js";
import { guestIds } from "../sandbox/layout.js";
import type { Base, Below, Guests, Resources } from "../sandbox/machine.js";
import type { GuestPolicy } from "../sandbox/policy.js";
import { toSend } from "./agent/protocol.js";
import type { Node } from "./nodes/node.js";
import type { Nodes } from "./nodes/nodes.js";
import type { Caches } from "./storage/caches.js";
import { layersIn } from "./storage/catalogue.js";

/** A guest, from its boot until its draft is sealed or removed. */
export interface Placed {
  node: Node;
  /** Null for a draft that only its node knew of. */
  below: Below | null;
  /** As far as the lead knows. A guest on an unreachable node is taken to run until that node is lost. */
  runs: boolean;
  sinceMs: number;
  /** Its node has come back with an empty disk. */
  isGone?: boolean;
  /** Lets its node evict the layers below it. */
  unpin(): void;
  /** The layer that its next capture may build on. */
  captured?: { layer: string; unpin(): void } | undefined;
  usedAt: number;
  idleSince?: number | undefined;
}

/** Knows which node has each guest, and takes calls for it there. */
export class FleetGuests implements Guests {
  readonly idCount = guestIds;
  readonly placed = new Map<string, Placed>();
  /** From before a guest's boot until its stop. */
  readonly policies = new Map<string, GuestPolicy>();

  constructor(
    private readonly nodes: Nodes,
    private readonly caches: Caches,
  ) {
    nodes.guestsOn = (node) => this.on(node).flatMap(([guest, { runs }]) => (runs ? [guest] : []));
    nodes.on("greeted", (node, { running, drafts, layers, claimedAtMs }) => {
      const kept = new Set([...drafts, ...layers]);
      for (const [guest, placed] of this.on(node)) {
        placed.runs &&= running.includes(guest);
        placed.isGone = placed.sinceMs < claimedAtMs && !kept.has(guest);
      }
      for (const guest of drafts) if (!this.placed.has(guest)) this.place(guest, node, null, false);
    });
    nodes.on("beaten", (node, { dead, idle }, sentAt) => {
      const here = (guests: string[]) =>
        guests.flatMap((guest) => this.placed.get(guest) ?? []).filter((placed) => placed.node === node);
      for (const placed of here(dead)) placed.runs = false;
      for (const placed of here(idle)) if (placed.usedAt < sentAt) placed.idleSince ??= performance.now();
    });
    nodes.on("lost", (node) => {
      for (const [guest, placed] of this.on(node)) {
        placed.runs = false;
        this.policies.delete(guest);
      }
    });
  }

  on(node: Node): [string, Placed][] {
    return [...this.placed].filter(([, placed]) => placed.node === node);
  }

  place(guest: string, node: Node, below: Below | null, runs: boolean, sinceMs = Date.now()): Placed {
    const unpin = this.caches.pin(node, layersIn(below));
    const placed = { node, below, runs, sinceMs, unpin, usedAt: performance.now() };
    this.placed.set(guest, placed);
    return placed;
  }

  /** Its draft is no more. */
  forget(guest: string): void {
    const placed = this.placed.get(guest);
    this.placed.delete(guest);
    placed?.unpin();
    placed?.captured?.unpin();
  }

  imageFingerprint(): string {
    return this.nodes.newest()?.baseImage ?? "";
  }

  async boot(guest: string, layers: string[], resources?: Resources, base?: Base, on?: string): Promise<void> {
    const below = { image: base?.image ?? null, layers };
    const node = on === undefined ? this.caches.bestFor(layersIn(below)) : this.nodes.named(on);
    const unpin = await this.caches.bring(node, layersIn(below));
    const placed = this.place(guest, node, below, false);
    unpin();
    const policy = this.policies.get(guest);
    await node.call("boot", guest, layers, policy && toSend(policy), resources, base);
    placed.runs = true;
    const latest = this.policies.get(guest);
    if (latest && latest !== policy) await node.call("setPolicy", guest, toSend(latest));
  }

  async limit(guest: string, resources: Resources): Promise<void> {
    await this.running(guest)?.insist("limit", guest, resources);
  }

  async stop(guest: string, reason?: RefusalBody): Promise<void> {
    const placed = this.placed.get(guest);
    await placed?.node.insist("stop", guest, reason).catch((error) => {
      // A lost node has stopped it.
      if (!placed.node.isLost) throw error;
    });
    if (placed) placed.runs = false;
    this.policies.delete(guest);
  }

  isRunning(guest: string): boolean {
    return this.running(guest) !== undefined;
  }

  async isIdle(guest: string): Promise<boolean> {
    return (await this.running(guest)?.insist("isIdle", guest)) ?? false;
  }

  idleSince(guest: string): number | undefined {
    return this.placed.get(guest)?.idleSince;
  }

  async hasDirectory(guest: string, path: string): Promise<boolean> {
    return (await this.running(guest)?.insist("hasDirectory", guest, path)) ?? false;
  }

  list(): string[] {
    return [...this.placed.keys()].filter((guest) => this.isRunning(guest));
  }

  /** Notes that the guest may be about to write, and gives its node. */
  use(guest: string): Node | undefined {
    const placed = this.placed.get(guest);
    if (placed) Object.assign(placed, { usedAt: performance.now(), idleSince: undefined });
    return placed?.node;
  }

  /** Its node, if it runs. */
  running(guest: string): Node | undefined {
    const placed = this.placed.get(guest);
    return placed?.runs ? placed.node : undefined;
  }
}
