import { sql } from "kysely";
import type { Balance } from "../../contract/accounts.js";
import type { Db, LeaseRow } from "../store/schema.js";
import type { Standing } from "./standing.js";

/** A credit is a minute, so a millicredit is 60 ms. */
export const msPerMillicredit = 60;
export const dayMs = 86_400_000;

export const millicreditsOf = (ms: number) => Math.ceil(ms / msPerMillicredit);

/**
 * The meter is the record of leases: there is no counter that a crash could leave wrong. What an account runs over,
 * while its workspaces stop or the server is away, is counted as used and is not owed.
 */
export async function balanceOf(db: Db, { accountId, ceiling }: Standing): Promise<Balance> {
  const now = Date.now();
  const { ms } = await db
    .selectFrom("leases")
    .select(sql<number | null>`sum(coalesce(ended_at_ms, ${now}) - started_at_ms)`.as("ms"))
    .where("account_id", "=", accountId)
    .executeTakeFirstOrThrow();
  const used = millicreditsOf(ms ?? 0);
  const left = ceiling === null ? Number.MAX_SAFE_INTEGER : Math.max(0, ceiling - used);
  return {
    balance_millicredits: left,
    balance_credits: left / 1000,
    unit: "workspace-minute",
    updated_at_ms: now,
    unlimited: ceiling === null,
    used_millicredits: used,
  };
}

type Stretch = Pick<LeaseRow, "workspace_id" | "started_at_ms" | "ended_at_ms">;

/** The time that leases ran from the midnight `since` until `now`: on each day, and in each workspace. */
export function tally(leases: Stretch[], since: number, now: number) {
  const days: number[] = new Array(Math.floor((now - since) / dayMs) + 1).fill(0);
  const workspaces = new Map<string, number>();
  for (const { workspace_id, started_at_ms, ended_at_ms } of leases) {
    const end = Math.min(ended_at_ms ?? now, now);
    for (let from = Math.max(started_at_ms, since); from < end; ) {
      const day = Math.floor((from - since) / dayMs);
      const to = Math.min(end, since + (day + 1) * dayMs);
      days[day] = (days[day] ?? 0) + to - from;
      workspaces.set(workspace_id, (workspaces.get(workspace_id) ?? 0) + to - from);
      from = to;
    }
  }
  return { days, workspaces };
}
