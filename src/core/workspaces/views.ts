import type { OverviewPage } from "../../contract/overview.js";
import type {
  Lineage,
  State,
  WorkspaceEvent,
  WorkspacePage,
  WorkspaceStatus,
  WorkspaceSummary,
} from "../../contract/workspaces.js";
import type { Guests } from "../../sandbox/machine.js";
import { inScope, type Principal } from "../accounts/principal.js";
import { lastBackupAt, lastFailure } from "../backups/last.js";
import type { CodeSummaries } from "../code/summaries.js";
import type { Placement } from "../fleet/placement.js";
import { profileOf, userOf } from "../images/profile.js";
import type { DiskWatch } from "../plans/disk-watch.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Activity } from "./activity.js";
import { type Doings, doingsOf } from "./doings.js";
import { eventsAfter } from "./events.js";
import type { Leases } from "./leases.js";
import { byId, heldLease, heldLeases, requirePresent, workspaceRow, workspacesOf } from "./rows.js";

export const refOf = ({ id, name }: { id: string; name: string }) => ({ id, name });

/** Of a workspace with no lease. */
export function stateAtRest({ archived_at_ms, head_snapshot_id, fencing_token }: WorkspaceRow): State {
  if (archived_at_ms !== null) return "archived";
  return head_snapshot_id === null && fencing_token === 0 ? "never_started" : "paused";
}

interface Paging {
  limit?: number;
  /** For figures of code that are stale. */
  wait_ms?: number;
}

/** Workspaces as clients see them. Only `wait_ms` waits for a change that is under way. */
export class Views {
  constructor(
    private readonly db: Db,
    private readonly guests: Guests,
    private readonly leases: Leases,
    private readonly disk: DiskWatch,
    private readonly activity: Activity,
    private readonly summaries: CodeSummaries,
    private readonly placement: Placement | undefined,
  ) {}

  async status(id: string): Promise<WorkspaceStatus> {
    const workspace = requirePresent(await workspaceRow(this.db, id));
    const lease = await heldLease(this.db, id);
    const fingerprint = workspace.image_layer ? workspace.image_fingerprint : this.guests.imageFingerprint();
    const profile = profileOf(workspace);
    const { home, devcontainer } = profile;
    return {
      workspace: refOf(workspace),
      state: this.stateOf(workspace, lease !== undefined),
      lease: lease ? { node: lease.node, fencing_token: lease.fencing_token } : null,
      log_seq: workspace.log_seq,
      disk: this.disk.of(workspace),
      image: { name: workspace.image, fingerprint, changed: fingerprint !== workspace.image_fingerprint },
      backup: await this.backupOf(workspace),
      backup_failure: (await lastFailure(this.db)) ?? null,
      ...((await this.placement?.statusOf(workspace)) ?? { durable: null, recovery: null }),
      user: userOf(profile, this.guests.idCount),
      home,
      devcontainer: devcontainer ? { file: devcontainer.file, ready: devcontainer.ready } : null,
    };
  }

  async state(workspace: WorkspaceRow): Promise<State> {
    return this.stateOf(workspace, (await heldLease(this.db, workspace.id)) !== undefined);
  }

  /** Oldest first. A page costs the same however long the list is. */
  list(principal: Principal, { after = "", ...paging }: Paging & { after?: string }): Promise<WorkspacePage> {
    const from = workspacesOf(this.db, principal).selectAll().where("id", ">", after).orderBy("id");
    const { limit } = paging;
    return this.page(principal, () => (limit === undefined ? from : from.limit(limit + 1)).execute(), paging);
  }

  /** The first `limit` of the rows that `find` gives in the order of their ids. */
  async page(
    principal: Principal,
    find: () => Promise<WorkspaceRow[]>,
    { limit, wait_ms }: Paging,
    askedAtMs = Date.now(),
  ): Promise<WorkspacePage> {
    const found = await find();
    const rows = found.slice(0, limit);
    const [first = "", last = ""] = [rows[0]?.id, rows.at(-1)?.id];
    const held = await heldLeases(this.db)
      .where((row) => row.between("workspace_id", first, last))
      .execute();
    const running = new Set(held.map((lease) => lease.workspace_id));
    if (wait_ms !== undefined && (await this.summaries.refresh(rows, running, wait_ms)))
      return this.page(principal, find, { limit }, askedAtMs);
    const code = await this.summaries.of(rows, running, askedAtMs);
    // By parent alone, so that the index of forks is the one used.
    const forks = await this.db
      .selectFrom("workspaces")
      .select(["id", "name", "parent_id", "key_id"])
      .where((row) => row.between("parent_id", first, last))
      .orderBy("parent_id")
      .execute();
    const all = new Map<string | null, WorkspaceSummary>();
    for (const [at, row] of rows.entries()) {
      const { id, name, parent_id, created_at_ms, archived_at_ms } = row;
      const state = this.stateOf(row, running.has(id));
      const times = { created_at_ms, used_at_ms: this.activity.usedAt(row), archived_at_ms };
      all.set(id, { id, name, state, parent_id, forks: [], ...times, disk: this.disk.of(row), code: code[at] ?? null });
    }
    for (const fork of forks.filter((fork) => inScope(principal, fork)).sort(byId))
      all.get(fork.parent_id)?.forks.push(refOf(fork));
    return { workspaces: [...all.values()], next: found.length > rows.length ? last : null };
  }

  /** A page of the list with what each workspace runs, and no links yet. */
  async overview(principal: Principal, page: { limit: number; after?: string }): Promise<OverviewPage> {
    const { workspaces, next } = await this.list(principal, page);
    const doings = await doingsOf(this.db, workspaces);
    return { workspaces: workspaces.map((one, index) => ({ ...one, ...(doings[index] as Doings), links: [] })), next };
  }

  /** Relatives outside a key's scope are left out, with all that lies beyond them. */
  async lineage(principal: Principal, workspace: WorkspaceRow): Promise<Lineage> {
    const relative = async (row: WorkspaceRow) => ({ ...refOf(row), state: await this.state(row) });
    const ancestors: Lineage["ancestors"] = [];
    for (let row = workspace; row.parent_id; ) {
      row = await workspaceRow(this.db, row.parent_id);
      if (!inScope(principal, row)) break;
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
        if (!inScope(principal, row)) continue;
        descendants.push({ ...(await relative(row)), parent_id });
        parents.push(row.id);
      }
    }
    descendants.sort(byId);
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

  private async backupOf({ id, created_at_ms }: WorkspaceRow): Promise<WorkspaceStatus["backup"]> {
    const at_ms = await lastBackupAt(this.db);
    if (at_ms === undefined || at_ms < created_at_ms) return null;
    const moves = this.db
      .selectFrom("events")
      .select("at_ms")
      .where("workspace_id", "=", id)
      .where("kind", "in", ["snapshot", "rewound"]);
    const last = await moves.orderBy("seq", "desc").limit(1).executeTakeFirst();
    return { at_ms, has_head: (last?.at_ms ?? 0) <= at_ms };
  }

  private stateOf(workspace: WorkspaceRow, leased: boolean): State {
    if (!leased || workspace.archived_at_ms !== null) return stateAtRest(workspace);
    return this.leases.isSealing(workspace.id) ? "sealing" : "running";
  }
}
