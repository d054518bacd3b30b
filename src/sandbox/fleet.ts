import type { RefusalBody } from "../contract/errors.js";
import type { NodeStatus } from "../contract/nodes.js";

/**
 * What core must know when a `Machine` is many nodes. A layer is made on one of them, and is *durable* once the storage
 * has it. A node is *lost* once its lease has lapsed, by which time it has stopped its guests.
 */
export interface Fleet {
  /** The layer that stands in for the host image, which would differ from node to node. */
  baseImage(): Promise<string>;
  /**
   * Finds room for a workspace, by preference where these layers are, and resolves to the node. The room is kept under
   * the name of its `lease` until `release`. @throws `no_capacity`.
   */
  reserve(lease: string, layers: string[], wanted: Record<"memory_bytes" | "cpus", number | null>): Promise<string>;
  release(lease: string): void;
  /** Given the held leases and their nodes: those that must end, and why. It gives up the room of all others. */
  review(held: Map<string, string>): Map<string, RefusalBody>;
  isLost(node: string): boolean;
  isReachable(node: string): boolean;
  /** Resolves once it is one or the other. */
  settled(node: string): Promise<void>;
  isDurable(layers: string[]): boolean;
  /** Whether the storage has one of these without its files whose paths are too long. */
  lacksFiles(layers: string[]): boolean;
  /** @throws while the storage is away. */
  makeDurable(layers: string[]): Promise<void>;
  /** A node that does not answer, and that alone has one of these layers. */
  waitingOn(layers: string[]): string | undefined;
  /** The same, if that node is lost, or has come back without the layer. */
  strandedOn(layers: string[]): string | undefined;
  /** None is stranded or missing. */
  canBeHad(layers: string[]): boolean;
  /** Whether the guest's node has come back with an empty disk. */
  isGone(guest: string): boolean;
  /** Whether a node has come back with a draft that no row may name, as when it was cut off during a boot. */
  hasUnknownDrafts(): boolean;
  /** For an older database: from now on, blobs and nodes' files that it does not know of are set aside. */
  keepUnknown(): Promise<void>;
  nodes(): Promise<NodeStatus[]>;
}
