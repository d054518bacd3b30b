import type { Log } from "../../core/log.js";
import type { Store } from "../../core/store/store.js";

/** Anybody may ask, so the store is tried at most this often. */
const freshMs = 500;

/** Whether the server should be sent work. */
export class Health {
  private drains = 0;
  private last: { at: number; works: Promise<boolean> } | undefined;
  private worked = true;

  constructor(
    private readonly store: Store,
    private readonly log: Log,
  ) {}

  /** Says no from now on, unless `work` fails, after which the server carries on. */
  async draining<Result>(work: () => Promise<Result>): Promise<Result> {
    this.drains++;
    try {
      return await work();
    } catch (error) {
      this.drains--;
      throw error;
    }
  }

  async readiness(): Promise<"ready" | "draining" | "store_unavailable"> {
    if (this.drains > 0) return "draining";
    const at = performance.now();
    if (!this.last || at - this.last.at > freshMs) this.last = { at, works: this.tryStore() };
    return (await this.last.works) ? "ready" : "store_unavailable";
  }

  /** A write, since a store that is locked, full or read-only still reads. */
  private async tryStore(): Promise<boolean> {
    const value = String(Date.now());
    try {
      await this.store.db
        .insertInto("server_settings")
        .values({ name: "ready_at_ms", value })
        .onConflict((conflict) => conflict.column("name").doUpdateSet({ value }))
        .execute();
      this.worked = true;
    } catch (err) {
      if (this.worked) this.log.error({ err }, "not ready: the store takes no write");
      this.worked = false;
    }
    return this.worked;
  }
}
