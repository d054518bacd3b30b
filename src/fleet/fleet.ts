import type { NodeStatus } from "../contract/nodes.js";
import type { Fleet } from "../sandbox/fleet.js";
import type { FleetGuests } from "./guests.js";
import type { Node } from "./nodes/node.js";
import type { Nodes } from "./nodes/nodes.js";
import type { Cluster } from "./placement/cluster.js";
import type { Reservations } from "./placement/reservations.js";
import type { Caches } from "./storage/caches.js";
import type { Catalogue } from "./storage/catalogue.js";
import type { Safeguard } from "./storage/safeguard.js";
import type { Uploads } from "./storage/uploads.js";

interface Parts {
  nodes: Nodes;
  guests: FleetGuests;
  catalogue: Catalogue;
  caches: Caches;
  uploads: Uploads;
  reservations: Reservations;
  cluster: Cluster;
  safeguard: Safeguard;
}

/** The fleet as core sees it. */
export function fleetOf({ nodes, guests, catalogue, caches, uploads, reservations, cluster, safeguard }: Parts): Fleet {
  const stateOf = ({ name, isLost, isReachable, isFull, isEnding }: Node, cordoned: string[]): NodeStatus["state"] => {
    if (!isReachable) return isLost ? "lost" : "unreachable";
    if (isFull) return "full";
    return isEnding || cordoned.includes(name) ? "cordoned" : "ready";
  };
  const statusOf = (node: Node, cordoned: string[]): NodeStatus => ({
    name: node.name,
    state: stateOf(node, cordoned),
    version: node.hello?.version ?? null,
    seen_at_ms: node.seenAtMs,
    workspaces: nodes.guestsOn(node).length,
    disk: node.space ? { free_bytes: node.space.freeBytes, total_bytes: node.space.totalBytes } : null,
    cache: {
      layers: node.cache.size,
      bytes: caches.bytesOn(node),
      unsent: uploads.waitingOn(node).length,
      fetched_bytes: node.fetchedBytes,
    },
    limitations: [
      ...(node.trouble ? [`Its agent does not answer (${node.trouble}).`] : []),
      ...(node.hello?.limitations ?? []),
    ],
  });
  const unsentOf = (layers: string[]) =>
    layers.flatMap((layer) => catalogue.get(layer) ?? []).filter(({ digest }) => !digest);

  return {
    async baseImage() {
      nodes.open();
      const layer = guests.imageFingerprint();
      const holder = nodes.all().find(({ hello, isReachable }) => isReachable && hello?.baseImage === layer) as Node;
      await catalogue.add(layer, holder.name, null);
      return layer;
    },
    reserve: (lease, layers, wanted) => reservations.reserve(lease, layers, wanted),
    release: (lease) => reservations.release(lease),
    review: (held) => reservations.review(held),
    isLost: (node) => nodes.named(node).isLost,
    isReachable: (node) => nodes.named(node).isReachable,
    settled: (node) =>
      nodes
        .named(node)
        .line()
        .then(
          () => {},
          () => {},
        ),
    isDurable: (layers) => layers.every((layer) => catalogue.get(layer)?.digest),
    lacksFiles: (layers) => layers.some((layer) => catalogue.get(layer)?.left_out),
    makeDurable: async (layers) => void (await Promise.all(layers.map((layer) => uploads.send(layer)))),
    waitingOn: (layers) =>
      unsentOf(layers)
        .map((row) => uploads.holderOf(row))
        .find(({ isReachable }) => !isReachable)?.name,
    strandedOn: (layers) => unsentOf(layers).find((row) => uploads.isStranded(row))?.node ?? undefined,
    canBeHad: (layers) =>
      layers.every((layer) => catalogue.get(layer)) && !unsentOf(layers).some((row) => uploads.isStranded(row)),
    isGone: (guest) => guests.placed.get(guest)?.isGone ?? false,
    hasUnknownDrafts: () => [...guests.placed.values()].some(({ below }) => below === null),
    keepUnknown: () => safeguard.keepUnknown(),
    async nodes() {
      const cordoned = await cluster.cordoned().catch(() => []);
      const all = nodes.all().map((node) => statusOf(node, cordoned));
      return all.sort((one, other) => one.name.localeCompare(other.name));
    },
  };
}
