import pLimit, { type LimitFunction } from "p-limit";
import { refusal } from "../../contract/errors.js";
import type { Log } from "../../core/log.js";
import type { Node } from "../nodes/node.js";
import type { Nodes } from "../nodes/nodes.js";
import type { BlobKey } from "./blob-key.js";
import { belowOf, type Catalogue, type Stored } from "./catalogue.js";
import type { Sweeper } from "./sweeper.js";

const perNode = 3;
const [firstRetryMs, longestRetryMs] = [500, 15_000];

/** Has nodes send their new layers to the storage: at once, and again for as long as that fails. */
export class Uploads {
  private readonly attempts = new Map<string, Promise<void>>();
  private readonly lanes = new WeakMap<Node, LimitFunction>();
  private readonly failures = new WeakMap<Stored, { count: number; retryAt: number }>();

  constructor(
    private readonly catalogue: Catalogue,
    private readonly nodes: Nodes,
    private readonly key: BlobKey,
    private readonly sweeper: Sweeper,
    private readonly log: Log,
  ) {}

  /** The node to have an unsent layer from. Every node of a release has its base image. */
  holderOf({ name, node }: Stored): Node {
    const others = () => this.nodes.all().find(({ isReachable, cache }) => isReachable && cache.has(name));
    const maker = this.nodes.named(node as string);
    return maker.isReachable && maker.cache.has(name) ? maker : (others() ?? maker);
  }

  /** Its node is lost, or has come back without it. */
  isStranded(row: Stored): boolean {
    const { isLost, isReachable, cache } = this.holderOf(row);
    return isLost || (isReachable && !cache.has(row.name));
  }

  /** The layers that a node has yet to send. */
  waitingOn({ name, isReachable, cache }: Node): Stored[] {
    return this.catalogue.unsent().filter((row) => row.node === name && (!isReachable || cache.has(row.name)));
  }

  /** Whether the last attempt failed, so that for now it can be had only where it is. */
  isStuck(row: Stored): boolean {
    return this.failures.has(row);
  }

  /** Resolves once the layer is durable. It joins the attempt that is under way, and fails if that does. */
  send(layer: string): Promise<void> {
    const row = this.catalogue.get(layer);
    if (!row) return Promise.reject(new Error(`the layer ${layer} is gone`));
    if (row.digest) return Promise.resolve();
    if (this.isStranded(row)) return Promise.reject(onlyOn(this.holderOf(row)));
    const attempt = this.attempts.get(layer) ?? this.attempt(row).finally(() => this.attempts.delete(layer));
    this.attempts.set(layer, attempt);
    return attempt;
  }

  sendSoon(layer: string): void {
    this.send(layer).catch(() => {});
  }

  retry(): void {
    for (const row of this.catalogue.unsent()) {
      const isDue = (this.failures.get(row)?.retryAt ?? 0) <= performance.now();
      if (isDue && this.holderOf(row).isReachable && !this.isStranded(row)) this.sendSoon(row.name);
    }
  }

  private async attempt(row: Stored): Promise<void> {
    const { name: layer } = row;
    const node = this.holderOf(row);
    const lane = this.lanes.get(node) ?? pLimit(perNode);
    this.lanes.set(node, lane);
    try {
      await this.sweeper.guard(
        () => lane(() => node.insist("send", layer, belowOf(row), this.key.forNew())),
        async (sent) => {
          if (sent.leftOut > 0) this.log.error({ layer }, "files with paths over 3,700 bytes are not in the storage");
          await this.catalogue.noteSent(layer, sent);
        },
      );
    } catch (err) {
      if (node.isLost) throw node.whyLost();
      const count = (this.failures.get(row)?.count ?? 0) + 1;
      const waitMs = Math.min(firstRetryMs * 2 ** (count - 1), longestRetryMs);
      this.failures.set(row, { count, retryAt: performance.now() + waitMs });
      if (count === 1 && this.catalogue.get(layer))
        this.log.error({ err, layer, node: node.name }, "could not send a layer to the storage yet");
      throw storageTrouble(`The node ${node.name} could not send a layer to the storage`, err as Error);
    }
  }
}

export function storageTrouble(what: string, cause: Error) {
  const remedy = "Nothing is lost. Try again once the storage is back.";
  return refusal("workspace_unavailable", { detail: `${what}: ${cause.message}`, remedy }, { cause });
}

const onlyOn = ({ name, isLost }: Node) =>
  refusal("workspace_unavailable", {
    detail: `Some of these files were only on the node ${name}, which ${isLost ? "is lost" : "has come back without them"}.`,
    remedy: `${isLost ? "Wait for it. Or run" : "Run"} a command in the workspace, which then comes back from its last durable snapshot.`,
  });
