import { type Refusal, refusal } from "../../contract/errors.js";
import { size } from "../../contract/wording.js";
import type { Disks, Resources } from "../../sandbox/machine.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import { activeWorkspaces, commandsOf, liveWorkspaces } from "./counts.js";
import { stoppedBy } from "./emergency-stop.js";
import { balanceOf } from "./meter.js";
import { type PlanSettings, type Standing, standingOf } from "./standing.js";

const wayBack =
  "`coppice du` shows what takes the room. Free some with `coppice prune NAME --remove PATH --yes` or `coppice delete NAME --yes`, or remove an image or a template";

/** A twentieth of a small disk. */
const usualFloor = (totalBytes: number) => Math.min(2 ** 30, Math.floor(totalBytes / 20));

/**
 * Decides what an account may make and start. Each check takes the transaction that writes what it allows, so requests
 * that race are counted one after another. No refusal names the account: a link's visitor may see it.
 */
export class Admission {
  constructor(
    private readonly disks: Disks,
    private readonly settings: PlanSettings,
  ) {}

  standing(db: Db, accountId: string): Promise<Standing> {
    return standingOf(db, accountId, this.settings);
  }

  async resources(db: Db, accountId: string): Promise<Resources> {
    const { memory_bytes, cpus, processes } = (await this.standing(db, accountId)).limits;
    return { memory_bytes, cpus, processes };
  }

  /** For `count` more live workspaces. */
  async requireRoom(db: Db, accountId: string, count = 1): Promise<void> {
    const { max_workspaces } = (await this.standing(db, accountId)).limits;
    if (max_workspaces === null) return;
    const live_workspaces = await liveWorkspaces(db, accountId);
    if (live_workspaces + count <= max_workspaces) return;
    throw refusal("entitlement_limit", {
      detail: `The account may have ${max_workspaces} workspaces and has ${live_workspaces}, so there is no room for ${count} more.`,
      remedy: "Archive or delete a workspace, or ask an administrator for more room.",
      max_workspaces,
      live_workspaces,
    });
  }

  /** For a workspace to run. */
  async requireStart(db: Db, { id, account_id }: WorkspaceRow): Promise<Standing> {
    const standing = await this.requireGoodStanding(db, account_id);
    const { max_concurrent } = standing.limits;
    if (max_concurrent === null) return standing;
    const active = await activeWorkspaces(db, account_id);
    if (active.has(id) || active.size < max_concurrent) return standing;
    throw refusal("entitlement_limit", {
      detail: `The account may run ${max_concurrent} workspaces at once, and runs ${active.size}.`,
      remedy: "Pause a workspace, or ask an administrator for more room.",
      max_concurrent,
      active_leases: active.size,
    });
  }

  async requireCommand(db: Db, workspace: WorkspaceRow): Promise<void> {
    const { exec_max_concurrent } = (await this.requireStart(db, workspace)).limits;
    if (exec_max_concurrent === null) return;
    const running = (await commandsOf(db, workspace.account_id)).length;
    if (running < exec_max_concurrent) return;
    const detail = `The account may run ${exec_max_concurrent} commands at once, and runs ${running}.`;
    throw refusal("exec_concurrency_exceeded", { detail, exec_max_concurrent, running });
  }

  async requireGoodStanding(db: Db, accountId: string): Promise<Standing> {
    const standing = await this.standing(db, accountId);
    const halt = await this.whyHalted(db, standing);
    if (halt) throw halt;
    return standing;
  }

  /** Why nothing of the account may run, if that is so. */
  async whyHalted(db: Db, standing: Standing): Promise<Refusal | undefined> {
    const { estop, disabled, ceiling } = standing;
    if (estop.engaged) return stoppedBy(estop);
    if (disabled) return refusal("account_disabled", { detail: "The workspace's account is disabled." });
    const balance = ceiling === null ? undefined : await balanceOf(db, standing);
    if (balance?.balance_millicredits === 0) {
      const { balance_millicredits, used_millicredits } = balance;
      return refusal("credits_exhausted", {
        detail: "The account has no credits left. Its files are kept, and can be read, pulled and exported.",
        balance_millicredits,
        used_millicredits,
      });
    }
    return this.overQuota(standing) ?? this.belowFloor();
  }

  /** `incoming` bytes are on their way, and not yet measured. */
  overQuota({ limits: { disk_bytes }, diskUsedBytes }: Standing, incoming = 0): Refusal | undefined {
    const used_bytes = diskUsedBytes + incoming;
    if (disk_bytes === null || used_bytes <= disk_bytes) return undefined;
    return refusal("workspace_disk_full", {
      detail: `The account's workspaces ${incoming ? "would take at least" : "take"} ${size(used_bytes)} of disk, and its limit is ${size(disk_bytes)}.`,
      remedy: `${wayBack}, or ask an administrator for more.`,
      disk_bytes,
      used_bytes,
    });
  }

  belowFloor(): Refusal | undefined {
    const { freeBytes: free_bytes, totalBytes } = this.disks.space();
    const floor_bytes = this.settings.floorBytes ?? usualFloor(totalBytes);
    if (free_bytes >= floor_bytes) return undefined;
    return refusal("workspace_disk_full", {
      detail: `The server's disk has ${size(free_bytes)} free, and it keeps ${size(floor_bytes)} for itself.`,
      remedy: `${wayBack}, or free space on the disk that holds COPPICE_HOME.`,
      free_bytes,
      floor_bytes,
    });
  }
}
