import type { NodeStatus } from "./nodes.js";
import { count, size, someOf } from "./wording.js";
import type { WorkspaceStatus } from "./workspaces.js";

/** Each limitation once, with the nodes that have it unless all do. One that has never answered counts for nothing. */
export function describeLimitations(nodes: NodeStatus[]): string[] {
  const known = nodes.filter(({ version }) => version !== null);
  return [...new Set(known.flatMap(({ limitations }) => limitations))].map((limitation) => {
    const names = known.filter(({ limitations }) => limitations.includes(limitation)).map(({ name }) => name);
    return names.length === known.length ? limitation : `On ${someOf(names, 5)}: ${limitation}`;
  });
}

export const describeDisk = ({ disk }: NodeStatus) =>
  disk ? `${size(disk.free_bytes)} of ${size(disk.total_bytes)}` : "-";

export const describeCache = ({ cache }: NodeStatus) =>
  cache ? `${count(cache.layers, "layer")}, ${size(cache.bytes)}` : "-";

// A server from before fleets sends neither `durable` nor `recovery`.

/** What the loss of a node would cost. Nothing outside a fleet, or where there is nothing to lose. */
export function describeDurability({ durable, lease }: WorkspaceStatus, hasHead: boolean): string | undefined {
  if (durable == null) return undefined;
  if (!hasHead) return lease ? `No snapshot yet: what it has written is only on ${lease.node}.` : undefined;
  if (!durable) return "The head snapshot is not in the storage yet, and would be lost with the node that made it.";
  const since = lease ? ` What was written since is only on ${lease.node}.` : "";
  return `The head snapshot is in the storage, and outlasts any node.${since}`;
}

/** What the last loss of its node did to a workspace, a line each. None if there was none. */
export function describeRecovery(
  { recovery }: WorkspaceStatus,
  timeOf: (ms: number) => string,
  noun = "workspace",
): string[] {
  if (!recovery) return [];
  const { node, at_ms, snapshot, fork } = recovery;
  return [
    `Its node ${node} was lost at ${timeOf(at_ms)}, and its processes with it.`,
    snapshot
      ? `It came back from the snapshot ${snapshot.id}, taken at ${timeOf(snapshot.created_at_ms)}.`
      : "It came back with none of its own files, as no snapshot had reached the storage.",
    `What was written ${snapshot ? "between that snapshot and" : "before"} the loss is not in this ${noun}, even by commands that succeeded.`,
    fork
      ? `The recovered fork ${fork.name} (${fork.id}) has those writes.`
      : `If ${node} returns with those writes, they appear as a recovered fork.`,
  ];
}
