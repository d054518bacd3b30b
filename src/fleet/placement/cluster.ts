import type { Resources } from "../../sandbox/machine.js";

/** A pod that does nothing but keep a running workspace's share of a node. */
export interface Reservation {
  name: string;
  lease: string;
  /** Once the scheduler has bound it. */
  node: string | undefined;
  /** Why the scheduler has found no node so far. */
  whyUnplaced: string | undefined;
  /** It has been evicted, or has failed. */
  isEnding: boolean;
}

export interface Wish {
  name: string;
  lease: string;
  /** It may go to these nodes alone. `share` is how much of its layers each has, from 0 to 1. */
  nodes: { name: string; share: number }[];
  resources: Pick<Resources, "memory_bytes" | "cpus">;
}

/** All that the fleet needs of Kubernetes. */
export interface Cluster {
  /** Each node's agent's IP address. */
  agents(): Map<string, string>;
  /** Undefined while they are not known for sure. */
  reservations(): Map<string, Reservation> | undefined;
  /** Is called after each change to either, with the reservation that has changed. */
  watch(changed: (reservation?: Reservation) => void): void;
  create(wish: Wish): Promise<void>;
  remove(name: string): Promise<void>;
  cordoned(): Promise<string[]>;
  close(): void;
}

/** For a replica that runs outside Kubernetes. With no agent, it is never asked for a pod. */
export const noCluster: Cluster = {
  agents: () => new Map(),
  reservations: () => undefined,
  watch() {},
  create: () => Promise.reject(new Error("this replica is not in a pod")),
  remove: async () => {},
  cordoned: async () => [],
  close() {},
};
