import { sql } from "kysely";
import type { Balance } from "../../contract/accounts.js";
import type { Db } from "../store/schema.js";

/** A credit is a minute, so a millicredit is 60 ms. */
const msPerMillicredit = 60;

/** The meter is the record of leases: there is no counter that a crash could leave wrong. */
export async function balanceOf(db: Db, accountId: string): Promise<Balance> {
  const now = Date.now();
  const { ms } = await db
    .selectFrom("leases")
    .select(sql<number | null>`sum(coalesce(ended_at_ms, ${now}) - started_at_ms)`.as("ms"))
    .where("account_id", "=", accountId)
    .executeTakeFirstOrThrow();
  return {
    balance_millicredits: Number.MAX_SAFE_INTEGER,
    balance_credits: Number.MAX_SAFE_INTEGER / 1000,
    unit: "workspace-minute",
    updated_at_ms: now,
    unlimited: true,
    used_millicredits: Math.ceil((ms ?? 0) / msPerMillicredit),
  };
}
