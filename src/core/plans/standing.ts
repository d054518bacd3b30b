import type { Estop, Limits } from "../../contract/plans.js";
import type { Db } from "../store/schema.js";
import type { PlanRow } from "./rows.js";

export interface PlanSettings {
  /** For an account with none of its own. */
  limits: Limits;
  /** What an account starts with; null for no cap. */
  millicredits: number | null;
  /** Undefined for the floor that suits the disk's size. */
  floorBytes: number | undefined;
  diskPollMs: number;
}

/** All that decides what an account may start. */
export interface Standing {
  accountId: string;
  limits: Limits;
  own: Partial<Limits>;
  /** The millicredits of use, over all time, at which it runs out; null for no cap. */
  ceiling: number | null;
  diskUsedBytes: number;
  disabled: boolean;
  estop: Estop;
}

export const estopSetting = "estop";

export function estopOf(value: string | null | undefined): Estop {
  return value ? JSON.parse(value) : { engaged: false, since_ms: null, reason: null };
}

/** One query, since every command asks. */
export async function standingOf(db: Db, accountId: string, defaults: PlanSettings): Promise<Standing> {
  const row = await db
    .selectFrom("accounts")
    .leftJoin("plans", "account_id", "accounts.id")
    .select(["disabled_at_ms", "limits", "has_grants", "credit_ceiling", "disk_used_bytes"])
    .select(db.selectFrom("server_settings").select("value").where("name", "=", estopSetting).as("estop"))
    .where("accounts.id", "=", accountId)
    .executeTakeFirstOrThrow();
  const own: Partial<Limits> = JSON.parse(row.limits ?? "{}");
  return {
    accountId,
    limits: { ...defaults.limits, ...own },
    own,
    ceiling: row.has_grants ? row.credit_ceiling : defaults.millicredits,
    diskUsedBytes: row.disk_used_bytes ?? 0,
    disabled: row.disabled_at_ms !== null,
    estop: estopOf(row.estop),
  };
}

export async function writePlan(db: Db, account_id: string, changes: Partial<PlanRow>): Promise<void> {
  await db
    .insertInto("plans")
    .values({ account_id, limits: "{}", has_grants: 0, disk_used_bytes: 0, ...changes })
    .onConflict((conflict) => conflict.column("account_id").doUpdateSet(changes))
    .execute();
}
