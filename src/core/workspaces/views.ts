import type { Lineage, State, WorkspaceEvent, WorkspaceStatus, WorkspaceSummary } from "../../contract/workspaces.js";
import type { Guests } from "../../sandbox/machine.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import { eventsAfter } from "./events.js";
import type { Leases } from "./leases.js";
import { heldLease, heldLeases, workspaceRow } from "./rows.js";

export const refOf = ({ id, name }: { id: string; name: string }) => ({ id, name });

/** Workspaces as clients see them. Nothing here waits for a change that is under way. */
export class Views {
  constructor(
    private readonly db: Db,
    private readonly guests: Guests,
    private readonly leases: Leases,
  ) {}

  async status(id: string): Promise<WorkspaceStatus> {
    const workspace = await workspaceRow(this.db, id);
    const lease = await heldLease(this.db, id);
    const fingerprint = this.guests.imageFingerprint();
    return {
      workspace: refOf(workspace),
      state: this.stateOf(workspace, lease !== undefined),
      lease: lease ? { node: lease.node, fencing_token: lease.fencing_token } : null,
      log_seq: workspace.log_seq,
      image: { name: workspace.image, fingerprint, changed: fingerprint !== workspace.image_fingerprint },
    };
  }

  async state(workspace: WorkspaceRow): Promise<State> {
    return this.stateOf(workspace, (await heldLease(this.db, workspace.id)) !== undefined);
  }

  async list(accountId: string): Promise<WorkspaceSummary[]> {
    const rows = await this.db
      .selectFrom("workspaces")
      .selectAll()
      .where("account_id", "=", accountId)
      .where("deleted_at_ms", "is", null)
      .orderBy("id")
      .execute();
    const held = await heldLeases(this.db).where("account_id", "=", accountId).execute();
    const running = new Set(held.map((lease) => lease.workspace_id));
    const all = new Map<string | null, WorkspaceSummary>();
    for (const row of rows) {
      const { id, name, parent_id, created_at_ms, archived_at_ms } = row;
      const state = this.stateOf(row, running.has(id));
      all.set(id, { id, name, state, parent_id, forks: [], created_at_ms, archived_at_ms });
    }
    for (const row of rows) all.get(row.parent_id)?.forks.push(refOf(row));
    return [...all.values()];
  }

  async lineage(workspace: WorkspaceRow): Promise<Lineage> {
    const relative = async (row: WorkspaceRow) => ({ ...refOf(row), state: await this.state(row) });
    const ancestors: Lineage["ancestors"] = [];
    for (let row = workspace; row.parent_id; ) {
      row = await workspaceRow(this.db, row.parent_id);
      ancestors.push(await relative(row));
    }
    const descendants: Lineage["descendants"] = [];
    const parents = [workspace.id];
    for (const parent_id of parents) {
      for (const row of await this.db
        .selectFrom("workspaces")
        .selectAll()
        .where("parent_id", "=", parent_id)
        .execute()) {
        descendants.push({ ...(await relative(row)), parent_id });
        parents.push(row.id);
      }
    }
    descendants.sort((a, b) => (a.id < b.id ? -1 : 1));
    const head = await this.db
      .selectFrom("snapshots")
      .select(["id", "log_seq", "workspace_id"])
      .where("id", "=", workspace.head_snapshot_id ?? "")
      .executeTakeFirst();
    const forks = descendants.filter((row) => row.parent_id === workspace.id).map(({ parent_id: _, ...fork }) => fork);
    return { head_snapshot: head ? { ...head } : null, forks, ancestors, descendants };
  }

  events(workspaceId: string, after: number): Promise<WorkspaceEvent[]> {
    return eventsAfter(this.db, workspaceId, after);
  }

  private stateOf(workspace: WorkspaceRow, leased: boolean): State {
    if (workspace.archived_at_ms !== null) return "archived";
    if (leased) return this.leases.isSealing(workspace.id) ? "sealing" : "running";
    return workspace.head_snapshot_id === null && workspace.fencing_token === 0 ? "never_started" : "paused";
  }
}
