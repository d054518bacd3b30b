import { refusal } from "../../contract/errors.js";
import type { Guests } from "../../sandbox/machine.js";
import type { Log } from "../log.js";
import type { Db } from "../store/schema.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { heldLeases } from "../workspaces/rows.js";
import type { Admission } from "./admission.js";
import { balanceOf, msPerMillicredit } from "./meter.js";

const longestTimerMs = 3600_000;

/** Holds workspaces that run already to their account's plan. */
export class Enforcer {
  /** For each account with a cap: goes off when its credits run out, at the rate of the moment. */
  private readonly timers = new Map<string, NodeJS.Timeout>();

  constructor(
    private readonly db: Db,
    private readonly guests: Guests,
    private readonly lifecycle: Lifecycle,
    private readonly admission: Admission,
    private readonly log: Log,
  ) {}

  /** Pauses the account's workspaces if they may not run, and tells their jobs why. Resolves to how many. */
  async review(accountId: string): Promise<number> {
    const { db, admission } = this;
    const standing = await admission.standing(db, accountId);
    const halt = await admission.whyHalted(db, standing);
    if (halt) return this.lifecycle.pauseAllOf(accountId, halt.body);
    if (standing.ceiling === null) return 0;
    const { balance_millicredits } = await balanceOf(db, standing);
    const running = (await this.leasesOf(accountId)).length;
    clearTimeout(this.timers.get(accountId));
    if (running === 0) return 0;
    const leftMs = Math.min((balance_millicredits * msPerMillicredit) / running, longestTimerMs);
    this.timers.set(accountId, setTimeout(() => this.reviewSoon(accountId), leftMs).unref());
    return 0;
  }

  reviewSoon(accountId: string): void {
    this.review(accountId).catch((err) => this.log.error({ err, accountId }, "could not hold an account to its plan"));
  }

  async reviewAll(): Promise<number> {
    const paused = await Promise.all((await this.accountsAtWork()).map((id) => this.review(id)));
    return paused.reduce((sum, count) => sum + count, 0);
  }

  /** Cheap enough to do often, since a guest can fill a disk between two measurements of it. */
  async guardFloor(): Promise<void> {
    if (this.admission.belowFloor()) await this.reviewAll();
  }

  /** Gives running guests their account's present limits on memory, CPU and processes. */
  async applyResources(accountId: string): Promise<void> {
    await this.lifecycle.eachRunning(await this.leasesOf(accountId), async ({ workspace_id, guest }) => {
      await this.guests.limit(guest, await this.admission.resources(this.db, accountId)).catch((err) => {
        // cgroups v1 refuses a limit below the memory in use. The next start has the limit from its first byte.
        this.log.error({ err, workspace_id }, "a running workspace could not take its new limits, and is paused");
        const { body: reason } = refusal("entitlement_limit", {
          detail: "The account's limits were changed, and the running workspace did not fit them.",
          remedy: "It starts within them at its next use. `coppice user limits` shows them.",
        });
        void this.lifecycle.pause(workspace_id, { reason }).catch(() => {});
      });
    });
  }

  /** The defaults may have changed, and credits run out, while there was no server. */
  async adopt(): Promise<void> {
    await this.reviewAll().catch((err) => this.log.error({ err }, "could not hold accounts to their plans"));
    for (const accountId of await this.accountsAtWork()) await this.applyResources(accountId);
  }

  close(): void {
    for (const timer of this.timers.values()) clearTimeout(timer);
  }

  private leasesOf(accountId: string) {
    return heldLeases(this.db).where("account_id", "=", accountId).execute();
  }

  private async accountsAtWork(): Promise<string[]> {
    const rows = await heldLeases(this.db).clearSelect().select("account_id").distinct().execute();
    return rows.map(({ account_id }) => account_id);
  }
}
