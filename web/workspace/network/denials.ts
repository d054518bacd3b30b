import { coversHost, parseHostPattern } from "../../../src/contract/host-patterns.js";
import { deniedBy } from "../../../src/contract/network-terms.js";
import type { NetworkPolicy, NetworkStatus, TrafficEntry } from "../../../src/sdk/index.js";

/** As an allowlist takes it. The look-up of a name has no port, so it stands for them all. */
export function destinationOf({ host, port }: TrafficEntry): string {
  return (host.includes(":") ? `[${host}]` : host) + (port ? `:${port}` : "");
}

function lists({ mode, hosts }: NetworkPolicy, to: TrafficEntry): boolean {
  const patterns = hosts.flatMap((text) => parseHostPattern(text) ?? []);
  return (
    mode === "open" ||
    patterns.some(({ host, port }) => (!port || !to.port || port === to.port) && coversHost(host, to.host))
  );
}

/** What keeps a host out now that was denied. A `rule` is one that no policy lifts, as against private addresses. */
export function obstacleOf(entry: TrafficEntry, { policy, ceiling }: NetworkStatus) {
  const [byCeiling, byPolicy] = [deniedBy.ceiling, deniedBy.policy].map((words) => entry.reason?.includes(words));
  if (!byCeiling && !byPolicy) return "rule";
  // Only the server knows which hosts are registries. It asks the ceiling first, so the policy's denial has passed that.
  if (!lists(ceiling, entry) && (byCeiling || !ceiling.registries)) return "ceiling";
  if (lists(policy, entry)) return "none";
  return parseHostPattern(destinationOf(entry)) ? "policy" : "name";
}
