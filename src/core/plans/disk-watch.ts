import type { WorkspaceDisk } from "../../contract/workspaces.js";
import type { Disks, Guests } from "../../sandbox/machine.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import type { Db } from "../store/schema.js";
import type { Housekeeping } from "../workspaces/housekeeping.js";
import type { Layers } from "../workspaces/layers.js";
import { heldLeases } from "../workspaces/rows.js";
import type { Admission } from "./admission.js";
import type { Enforcer } from "./enforcer.js";
import { writePlan } from "./standing.js";

const bytesBetweenChecks = 256 * 1024;

interface Parts {
  db: Db;
  disks: Disks;
  guests: Guests;
  layers: Layers;
  housekeeping: Housekeeping;
  admission: Admission;
  enforcer: Enforcer;
  log: Log;
}

/** Measures each account's disk, over and over. Layers never change, so as a rule only drafts are walked again. */
export class DiskWatch {
  private readonly measuring = new Locks();
  /** All four are by account. */
  private readonly layerSizes = new Map<string, Map<string, number>>();
  private readonly workspaces = new Map<string, Map<string, WorkspaceDisk>>();
  private readonly stamps = new Map<string, { stamp: string; at: number }>();
  private readonly incoming = new Map<string, number>();

  constructor(private readonly parts: Parts) {}

  /** Null until it has been measured. */
  of({ id, account_id }: { id: string; account_id: string }): WorkspaceDisk | null {
    return this.workspaces.get(account_id)?.get(id) ?? null;
  }

  /** Measures the accounts in which something has run or happened since the last time. */
  async poll(): Promise<void> {
    const { db, guests, log } = this.parts;
    const busy = new Set<string>();
    const held = await heldLeases(db).clearSelect().select(["account_id", "guest"]).execute();
    for (const { account_id, guest } of held) {
      if ((guests.idleSince(guest) ?? Infinity) > (this.stamps.get(account_id)?.at ?? 0)) busy.add(account_id);
    }
    const at = performance.now();
    const accounts = await db
      .selectFrom("workspaces")
      .select(({ fn }) => ["account_id", fn.sum("log_seq").as("events"), fn.count("deleted_at_ms").as("deleted")])
      .groupBy("account_id")
      .execute();
    for (const { account_id, events, deleted } of accounts) {
      const stamp = `${events} ${deleted}`;
      if (!busy.has(account_id) && this.stamps.get(account_id)?.stamp === stamp) continue;
      await this.measure(account_id).then(
        () => this.stamps.set(account_id, { stamp, at }),
        (err) => log.error({ err, account_id }, "could not measure an account's disk"),
      );
    }
  }

  /** Resolves to the account's bytes. If they are too many, its workspaces are being paused. */
  measure(accountId: string): Promise<number> {
    const { db, housekeeping, enforcer } = this.parts;
    return this.measuring.run(accountId, async () => {
      const usage = await housekeeping.usage({ accountId }, (ids, drafts) => this.sizes(accountId, ids, drafts));
      this.workspaces.set(accountId, new Map(usage.workspaces.map(({ workspace, ...disk }) => [workspace.id, disk])));
      await writePlan(db, accountId, { disk_used_bytes: usage.total_bytes });
      enforcer.reviewSoon(accountId);
      return usage.total_bytes;
    });
  }

  /** For when room was freed, or taken: an account with a limit should not have to wait for the next poll. */
  async settle(accountId: string): Promise<void> {
    const { db, admission } = this.parts;
    if ((await admission.standing(db, accountId)).limits.disk_bytes !== null) await this.measure(accountId);
  }

  /** Gives `store` the chunks for as long as there is room for them, beside those of the account's other imports. */
  async receive<Result>(
    accountId: string,
    chunks: AsyncIterable<Buffer>,
    store: (chunks: AsyncIterable<Buffer>) => Promise<Result>,
  ): Promise<Result> {
    const { db, admission } = this.parts;
    let received = 0;
    const note = (bytes: number) => {
      received += bytes;
      this.incoming.set(accountId, (this.incoming.get(accountId) ?? 0) + bytes);
    };
    const requireRoom = async () => {
      const standing = await admission.standing(db, accountId);
      const full = admission.overQuota(standing, this.incoming.get(accountId)) ?? admission.belowFloor();
      if (!full) return;
      // At once, so that a rival which would fit alone is not refused too.
      note(-received);
      throw full;
    };
    async function* counted() {
      let checked = 0;
      for await (const chunk of chunks) {
        note(chunk.length);
        if (received - checked >= bytesBetweenChecks) {
          checked = received;
          await requireRoom();
        }
        yield chunk;
      }
      await requireRoom();
    }
    try {
      const result = await store(counted());
      await this.settle(accountId);
      return result;
    } finally {
      note(-received);
    }
  }

  private async sizes(accountId: string, ids: string[], drafts: Set<string>): Promise<number[]> {
    const { disks, layers } = this.parts;
    const before = this.layerSizes.get(accountId) ?? new Map<string, number>();
    // A merged layer shares its files with others, and they count once only if all are walked together.
    const kept = ids.filter((id) => before.has(id)).length;
    const isStale = kept < before.size || ids.some((id) => !before.has(id) && layers.wasMerged(id));
    const sizes = new Map(isStale ? [] : before);
    const unknown = ids.filter((id) => !sizes.has(id));
    for (const [index, size] of (await disks.sizes(unknown)).entries()) sizes.set(unknown[index] as string, size);
    this.layerSizes.set(accountId, new Map([...sizes].filter(([id]) => !drafts.has(id))));
    return ids.map((id) => sizes.get(id) ?? 0);
  }
}
