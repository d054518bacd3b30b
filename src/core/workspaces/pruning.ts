import { textEnd } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Disks } from "../../sandbox/machine.js";
import { keptLayers } from "../images/kept.js";
import type { Errands } from "../jobs/errands.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { type Layers, layersOf } from "./layers.js";
import type { Leases } from "./leases.js";
import type { Lifecycle } from "./lifecycle.js";
import { requirePresent, workspaceRow } from "./rows.js";
import { addSnapshot, prunable } from "./snapshots.js";

interface Parts {
  store: Store;
  disks: Disks;
  lifecycle: Lifecycle;
  leases: Leases;
  layers: Layers;
  errands: Errands;
}

const removeAll = `for path; do [ -e "$path" ] || [ -L "$path" ] || { echo "$path does not exist" >&2; exit 1; }; done
exec rm -rf -- "$@"`;
const removalMs = 120_000;
/** Deleting leaves only marks. The guest's `rm` could be any program, and this runs whatever the account's limits. */
const mostMarkBytes = 8 * 2 ** 20;

/** The way back under a disk limit: a deleted file takes room for as long as any snapshot has it. */
export class Pruning {
  constructor(private readonly parts: Parts) {}

  /** Pauses the workspace, deletes `paths`, and drops its history. Resolves to how many snapshots went. */
  async prune({ id }: WorkspaceRow, paths: string[]): Promise<number> {
    const { store, lifecycle, leases, layers } = this.parts;
    const deleted = await lifecycle.locked(id, async (lease) => {
      if (lease) await leases.end(lease, "pause");
      const workspace = requirePresent(await workspaceRow(store.db, id));
      const { head_snapshot_id } = workspace;
      const head = await layers.open(head_snapshot_id);
      try {
        if (paths.length === 0) return head_snapshot_id ? await this.flatten(id, head.layers) : 0;
        return await this.without(workspace, paths, (marks) => this.flatten(id, [...head.layers, ...marks]));
      } finally {
        head.unpin();
      }
    });
    await layers.collectSoon();
    return deleted;
  }

  private async without(workspace: WorkspaceRow, paths: string[], keep: (marks: string[]) => Promise<number>) {
    const { errands, disks } = this.parts;
    const place = await errands.at(workspace, workspace.head_snapshot_id);
    try {
      const errand = await place.run({
        argv: ["sh", "-c", removeAll, "sh", ...paths],
        onBehalf: true,
        timeoutMs: removalMs,
      });
      errand.stdin.end();
      errand.stdout.resume();
      const { exit_code, stderr } = await errand.ended;
      const marks = await place.seal();
      const [bytes = 0] = await disks.sizes(marks);
      if (exit_code === 0 && bytes <= mostMarkBytes) return await keep(marks);
      throw refusal("invalid_request", {
        detail: `The paths could not be removed: ${textEnd(stderr.trim(), 500) || "the workspace's rm wrote files"}`,
        remedy: "Nothing was deleted. Correct the paths, or rewind to an earlier snapshot and prune that.",
      });
    } finally {
      await place.close();
    }
  }

  /** Makes one snapshot of `chain` the workspace's only one, apart from those that forks were made from. */
  private flatten(id: string, chain: string[]): Promise<number> {
    const { store, layers } = this.parts;
    return layers.withNew(async (merged) => {
      const workspace = await workspaceRow(store.db, id);
      const shared = await sharedLayers(store.db, workspace);
      // Merging what relatives have too would free nothing.
      const kept = chain.slice(0, chain.findLastIndex((layer) => shared.has(layer)) + 1);
      const own = chain.slice(kept.length);
      if (own.length > 0) await layers.merge(own, merged, { image: workspace.image_layer, layers: kept });
      crashPoint("history-merged");
      return store.db.transaction().execute(async (db) => {
        const head = await addSnapshot(db, id, own.length > 0 ? [...kept, merged] : kept, { cause: "prune" });
        const doomed = prunable(db, await workspaceRow(db, id)).where("snapshots.id", "!=", head);
        await db.updateTable("snapshots").set({ parent_id: null }).where("parent_id", "in", doomed).execute();
        await db
          .updateTable("workspaces")
          .set({ origin_snapshot_id: null })
          .where("id", "=", id)
          .where("origin_snapshot_id", "in", doomed)
          .execute();
        return (await db.deleteFrom("snapshots").where("id", "in", doomed).returning("id").execute()).length;
      });
    });
  }
}

/** The layers of the account's snapshots and templates that a prune of this workspace leaves. */
async function sharedLayers(db: Db, workspace: WorkspaceRow): Promise<Set<string>> {
  const staying = await db
    .selectFrom("snapshots")
    .innerJoin("workspaces", "workspaces.id", "workspace_id")
    .select("layers")
    .where("account_id", "=", workspace.account_id)
    .where("snapshots.id", "not in", prunable(db, workspace))
    .execute();
  return new Set([...staying.flatMap(layersOf), ...(await keptLayers(db, workspace.account_id))]);
}
