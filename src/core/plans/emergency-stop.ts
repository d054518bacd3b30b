import { type Refusal, refusal } from "../../contract/errors.js";
import type { Estop } from "../../contract/plans.js";
import type { Db } from "../store/schema.js";
import { readSetting } from "../store/server-settings.js";
import { estopOf, estopSetting } from "./standing.js";

export function stoppedBy({ reason, since_ms }: Estop): Refusal {
  const detail = `An administrator has stopped every workspace${reason ? `: ${reason}` : "."}`;
  return refusal("emergency_stop", { detail, since_ms });
}

export async function readEstop(db: Db): Promise<Estop> {
  return (await readSetting<Estop>(db, estopSetting)) ?? estopOf(null);
}

/**
 * The stop as this process knows it, for all that is no workspace: requests, external servers and pulls of images. A
 * workspace's start reads the row itself, in the transaction that takes its lease.
 */
export class EmergencyStop {
  private engaging = new AbortController();
  private readonly followers: (() => Promise<unknown>)[] = [];

  /** Aborts, with the refusal as its reason, when the stop is engaged. */
  get signal(): AbortSignal {
    return this.engaging.signal;
  }

  /** @throws the refusal. */
  requireLifted(): void {
    this.signal.throwIfAborted();
  }

  /** `follow` is called, and awaited, whenever the stop is engaged or lifted. */
  onChange(follow: () => Promise<unknown>): void {
    this.followers.push(follow);
  }

  async set(estop: Estop): Promise<void> {
    if (this.signal.aborted) this.engaging = new AbortController();
    if (estop.engaged) this.engaging.abort(stoppedBy(estop));
    await Promise.all(this.followers.map((follow) => follow()));
  }
}
