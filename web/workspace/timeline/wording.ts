import { describePolicy } from "../../../src/contract/network-terms.js";
import { count } from "../../../src/contract/wording.js";
import type { NetworkPolicy, Snapshot, WorkspaceEvent } from "../../../src/sdk/index.js";
import { visible } from "../../ui/visible.js";

const occasions: Record<Snapshot["cause"], string> = {
  request: "Snapshot",
  command: "Snapshot before a command",
  pause: "Snapshot at a pause",
  idle: "Snapshot at an idle pause",
  fork: "Snapshot for a fork",
  rewind: "Snapshot before a rewind",
  crash: "Snapshot after a crash",
  export: "Snapshot for an export",
  import: "Imported files",
  backup: "Automatic snapshot",
  prune: "Snapshot after pruning",
  template: "Snapshot for a template",
};

export function snapshotName({ label, cause }: Pick<Snapshot, "label" | "cause">): string {
  if (!label) return occasions[cause];
  return visible(cause === "template" ? `Snapshot for the template ${label}` : label);
}

const stops: Record<string, string> = {
  idle: "Paused, as it was idle",
  rewind: "Stopped for a rewind",
  discard: "Stopped, and its changes discarded",
  crash: "Crashed",
  lost: "Stopped, as its node was lost",
};

/** For the events that are neither a command nor a snapshot. */
export function describeEvent({ kind, data }: WorkspaceEvent): string {
  const sentences: Record<string, () => string> = {
    created: () => "Created",
    setup: () =>
      data.devcontainer
        ? `Began the set-up of ${data.devcontainer}, on the image ${data.image}`
        : `Put on the image ${data.image}`,
    started: () => "Started",
    stopped: () => (stops[String(data.cause)] ?? "Paused") + (data.reason ? `: ${data.reason}` : ""),
    forked: () => `Made ${count((data.forks as string[]).length, "fork")}`,
    recovered: () =>
      data.snapshot_id
        ? `Came back from the snapshot ${data.snapshot_id}, without what it wrote on ${data.node} after that`
        : `Came back with none of its own files: no snapshot from ${data.node} had reached the storage`,
    salvaged: () => `The node ${data.node} returned, and what was written there is in the fork ${data.fork_name}`,
    archived: () => "Archived",
    unarchived: () => "Unarchived",
    "service.set": () => `Set the service ${data.name}`,
    "service.removed": () => `Removed the service ${data.name}`,
    "secret.granted": () => `Granted the secret ${data.name}`,
    "secret.revoked": () => `Revoked the secret ${data.name}`,
    "secret.replaced": () => `Replaced the secret ${data.name}`,
    "network.set": () => `Set the network to ${describePolicy(data as NetworkPolicy)}`,
    "link.opened": () => `Opened a link to port ${data.port}`,
    "link.changed": () => `Changed the link to port ${data.port}`,
    "link.revoked": () => `Revoked the link to port ${data.port}`,
  };
  return visible(sentences[kind]?.() ?? kind);
}
