export interface FleetTables {
  /** Where a layer or an ended job's log is. */
  stored: {
    name: string;
    kind: "layer" | "log";
    /** Of its blob. Null until it has been sent. */
    digest: string | null;
    /** Its blob's, and its own on a disk. */
    bytes: number;
    size_bytes: number;
    /** Until it has been sent: the node that made it, and a `Below` as JSON. */
    node: string | null;
    below: string | null;
    set_aside: 0 | 1;
    encrypted: 0 | 1;
    /** How many of its entries the blob lacks, since their paths are too long. */
    left_out: number;
  };
  /** Work that a lost node has, and that its workspace has gone on without. */
  stranded: {
    id: string;
    workspace_id: string;
    node: string;
    /** The guest that ran there, if one did, and the layers below it. */
    draft: string | null;
    layers: string;
    /** Whether those layers themselves hold more than the workspace came back with. */
    is_ahead: 0 | 1;
  };
}

/** The name under which a lease has its room on a node. */
export const roomOf = (lease: { workspace_id: string; fencing_token: number }) =>
  `${lease.workspace_id}.${lease.fencing_token}`;
