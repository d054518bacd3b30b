import type { NodeStatus } from "../contract/nodes.js";
import { version } from "../contract/version.js";
import type { Machine } from "../sandbox/machine.js";
import type { Admission } from "./plans/admission.js";
import type { Db } from "./store/schema.js";
import { heldLeases } from "./workspaces/rows.js";

/** The machines that run workspaces: a fleet's, or else this one. */
export class Nodes {
  constructor(
    private readonly db: Db,
    private readonly machine: Machine,
    private readonly admission: Admission,
  ) {}

  get isFleet(): boolean {
    return this.machine.fleet !== undefined;
  }

  async list(): Promise<NodeStatus[]> {
    const { fleet, node, disks, limitations } = this.machine;
    if (fleet) return fleet.nodes();
    const { freeBytes, totalBytes } = disks.space();
    return [
      {
        name: node,
        state: this.admission.belowFloor() ? "full" : "ready",
        version,
        seen_at_ms: Date.now(),
        workspaces: (await heldLeases(this.db).execute()).length,
        disk: { free_bytes: freeBytes, total_bytes: totalBytes },
        cache: null,
        limitations,
      },
    ];
  }
}
