import type { WorkspaceStatus } from "../../contract/workspaces.js";
import type { Fleet } from "../../sandbox/fleet.js";
import type { Admission } from "../plans/admission.js";
import type { Db, LeaseRow, WorkspaceRow } from "../store/schema.js";
import { record } from "../workspaces/events.js";
import { layersOfSnapshot } from "../workspaces/layers.js";
import { setFooting, updateLease, workspaceRow } from "../workspaces/rows.js";
import { comeBack, hasJustComeBack, lastRecovery, noticeFor } from "./recovery.js";
import { roomOf } from "./rows.js";

const longPathsNotice =
  "this workspace has had paths of over 3,700 bytes, which the storage does not take. They are only on the node where they were made.";

/** What a fleet adds to a lease's life. The caller holds the workspace's lock. */
export class Placement {
  /** The workspaces whose next command is to be told of a recovery. */
  private readonly untold = new Set<string>();
  /** Those whose next command is to be told that some files may not have come through the storage. */
  private readonly lacking = new Set<string>();

  constructor(
    private readonly db: Db,
    private readonly fleet: Fleet,
    private readonly admission: Admission,
  ) {}

  /** Pins the workspace's image, gives it a head that can be had, and reserves room for its next lease. */
  async place(found: WorkspaceRow): Promise<{ workspace: WorkspaceRow; node: string }> {
    const { db, fleet, admission } = this;
    const { id, account_id, fencing_token } = found;
    // First, so that a refusal makes no pod.
    await admission.requireStart(db, found);
    if (!found.image_layer) {
      const image_layer = await fleet.baseImage();
      await setFooting(db, id, { image_layer, image_fingerprint: image_layer });
    }
    const head = await layersOfSnapshot(db, found.head_snapshot_id);
    const holder = fleet.waitingOn(head);
    if (holder) await fleet.settled(holder);
    const lost = fleet.strandedOn(head);
    if (lost) await db.transaction().execute((db) => comeBack(db, fleet, id, lost));
    if (await hasJustComeBack(db, id)) this.tell(id);

    const workspace = await workspaceRow(db, id);
    const layers = [workspace.image_layer as string, ...(await layersOfSnapshot(db, workspace.head_snapshot_id))];
    if (fleet.lacksFiles(layers)) this.lacking.add(id);
    const room = roomOf({ workspace_id: id, fencing_token: fencing_token + 1 });
    return { workspace, node: await fleet.reserve(room, layers, await admission.resources(db, account_id)) };
  }

  release(lease: Pick<LeaseRow, "workspace_id" | "fencing_token">): void {
    this.fleet.release(roomOf(lease));
  }

  /** Ends a lease whose node is lost. What its guest wrote is left for when that node returns. */
  async giveUp(lease: LeaseRow): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await updateLease(db, lease, { ended_at_ms: lease.seen_at_ms });
      await record(db, lease.workspace_id, "stopped", { fencing_token: lease.fencing_token, cause: "lost" });
      await comeBack(db, this.fleet, lease.workspace_id, lease.node, lease);
    });
    this.release(lease);
  }

  /** What a workspace's status has only in a fleet. */
  async statusOf({
    id,
    head_snapshot_id,
    image_layer,
  }: WorkspaceRow): Promise<Pick<WorkspaceStatus, "durable" | "recovery">> {
    const layers = await layersOfSnapshot(this.db, head_snapshot_id);
    const all = image_layer ? [image_layer, ...layers] : layers;
    const durable = this.fleet.isDurable(all) && !this.fleet.lacksFiles(all);
    const recovery = await lastRecovery(this.db, id);
    const isUntold = recovery && (this.untold.has(id) || (await hasJustComeBack(this.db, id)));
    return { durable, recovery: recovery && { ...recovery, notice: isUntold ? await noticeFor(this.db, id) : null } };
  }

  tell(workspaceId: string): void {
    this.untold.add(workspaceId);
  }

  /** Word that the workspace has come back from a lost node, or that its lost work has, for one command. */
  async takeNotice(workspaceId: string): Promise<string | undefined> {
    if (this.untold.delete(workspaceId)) return noticeFor(this.db, workspaceId);
    return this.lacking.delete(workspaceId) ? longPathsNotice : undefined;
  }
}
