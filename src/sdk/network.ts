import type { NetworkPolicyInput, NetworkStatus, TrafficEntry } from "../contract/network.js";
import type { Transport } from "./transport.js";

/** Where a workspace may connect, and where it has. */
export class Network {
  private readonly path: string;

  constructor(
    private readonly transport: Transport,
    workspacePath: string,
  ) {
    this.path = `${workspacePath}/network`;
  }

  status(): Promise<NetworkStatus> {
    return this.transport.json(this.path);
  }

  /** It holds from the next request, and later forks inherit it. */
  set(policy: NetworkPolicyInput): Promise<NetworkStatus> {
    return this.transport.json(this.path, policy);
  }

  /** Adds to the allowlist. An open workspace stays open. */
  allow(more: Omit<NetworkPolicyInput, "mode">): Promise<NetworkStatus> {
    return this.transport.json(`${this.path}/allow`, more);
  }

  /** The latest first. */
  async log(): Promise<TrafficEntry[]> {
    return (await this.transport.json<{ entries: TrafficEntry[] }>(`${this.path}/log`)).entries;
  }
}
