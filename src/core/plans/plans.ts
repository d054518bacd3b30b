import type { Balance } from "../../contract/accounts.js";
import { refusal } from "../../contract/errors.js";
import { limitNames } from "../../contract/plan-terms.js";
import type { Estop, Granted, LimitsChange, Plan, Usage } from "../../contract/plans.js";
import type { Principal } from "../accounts/principal.js";
import { newId } from "../ids.js";
import type { AccountRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { workspacesOf } from "../workspaces/rows.js";
import type { Admission } from "./admission.js";
import { activeWorkspaces, commandsOf, liveWorkspaces } from "./counts.js";
import type { DiskWatch } from "./disk-watch.js";
import { type EmergencyStop, readEstop } from "./emergency-stop.js";
import type { Enforcer } from "./enforcer.js";
import { balanceOf, dayMs, millicreditsOf, tally } from "./meter.js";
import { estopSetting, writePlan } from "./standing.js";

interface Parts {
  store: Store;
  admission: Admission;
  enforcer: Enforcer;
  stop: EmergencyStop;
  disk: DiskWatch;
  unenforced: Plan["not_enforced"];
}

/** What administrators set and people see: limits, credits and the emergency stop. A change holds at once. */
export class Plans {
  constructor(private readonly parts: Parts) {}

  async balance(accountId: string): Promise<Balance> {
    const { store, admission } = this.parts;
    return balanceOf(store.db, await admission.standing(store.db, accountId));
  }

  async of(account: AccountRow): Promise<Plan> {
    const { store, admission, unenforced } = this.parts;
    const { limits, own, diskUsedBytes } = await admission.standing(store.db, account.id);
    return {
      ...(await this.heading(account)),
      limits,
      own: limitNames.filter((name) => name in own),
      not_enforced: unenforced,
      in_use: {
        live_workspaces: await liveWorkspaces(store.db, account.id),
        active_leases: (await activeWorkspaces(store.db, account.id)).size,
        running: (await commandsOf(store.db, account.id)).length,
        disk_bytes: diskUsedBytes,
      },
    };
  }

  async change(account: AccountRow, change: LimitsChange): Promise<Plan> {
    const { store, admission, enforcer, disk } = this.parts;
    await store.db.transaction().execute(async (db) => {
      const { own } = await admission.standing(db, account.id);
      for (const name of limitNames) {
        const to = change[name];
        if (to === "default") delete own[name];
        else if (to !== undefined) own[name] = to === "unlimited" ? null : to;
      }
      await writePlan(db, account.id, { limits: JSON.stringify(own) });
    });
    await store.durable();
    await enforcer.applyResources(account.id);
    await disk.settle(account.id);
    await enforcer.review(account.id);
    return this.of(account);
  }

  /** What the account used while it had no cap is not set against the grant. */
  async grant(account: AccountRow, credits: number | "unlimited", note: string | null): Promise<Granted> {
    const { store, admission, enforcer } = this.parts;
    const asked = credits === "unlimited" ? null : Math.round(credits * 1000);
    await store.db.transaction().execute(async (db) => {
      const before = await balanceOf(db, await admission.standing(db, account.id));
      if (before.unlimited && asked !== null && asked < 0) {
        throw refusal("invalid_request", {
          detail: `${account.name} has no cap, so there are no credits to take.`,
          remedy: "Grant the number of credits that it should have. 0 pauses its workspaces.",
        });
      }
      const left = before.unlimited ? 0 : before.balance_millicredits;
      const millicredits = asked === null ? null : Math.max(asked, -left);
      const credit_ceiling = millicredits === null ? null : before.used_millicredits + left + millicredits;
      await writePlan(db, account.id, { has_grants: 1, credit_ceiling });
      const grant = { id: newId("grant"), account_id: account.id, at_ms: before.updated_at_ms, millicredits, note };
      await db.insertInto("credit_grants").values(grant).execute();
    });
    await store.durable();
    await enforcer.review(account.id);
    return this.heading(account);
  }

  /** With a key's `scope`, only its workspaces are named. */
  async usage(account: AccountRow, dayCount: number, scope?: Principal["scope"]): Promise<Usage> {
    const { db } = this.parts.store;
    const heading = await this.heading(account);
    const now = heading.balance.updated_at_ms;
    const since = (Math.floor(now / dayMs) - dayCount + 1) * dayMs;
    const leases = await db
      .selectFrom("leases")
      .innerJoin("workspaces", "workspaces.id", "workspace_id")
      .select(["workspace_id", "started_at_ms", "ended_at_ms", "name", "deleted_at_ms"])
      .where("leases.account_id", "=", account.id)
      .where((row) => row("ended_at_ms", "is", null).or("ended_at_ms", ">", since))
      .execute();
    const { days, workspaces } = tally(leases, since, now);
    const reached = scope && (await workspacesOf(db, { accountId: account.id, scope }).select("id").execute());
    const visible = reached && new Set(reached.map(({ id }) => id));
    const grants = await db
      .selectFrom("credit_grants")
      .select(["at_ms", "millicredits", "note"])
      .where("account_id", "=", account.id)
      .where("at_ms", ">=", since)
      .orderBy("id")
      .execute();
    return {
      ...heading,
      days: days.map((ms, day) => ({
        date: new Date(since + day * dayMs).toISOString().slice(0, 10),
        used_millicredits: millicreditsOf(ms),
      })),
      workspaces: [...new Map(leases.map((lease) => [lease.workspace_id, lease]))]
        .filter(([id]) => visible?.has(id) ?? true)
        .map(([id, { name, deleted_at_ms }]) => ({
          workspace: { id, name },
          deleted: deleted_at_ms !== null,
          used_millicredits: millicreditsOf(workspaces.get(id) ?? 0),
        }))
        .sort((one, other) => other.used_millicredits - one.used_millicredits),
      grants: grants.map((grant) => ({ ...grant })),
    };
  }

  estop(): Promise<Estop> {
    return readEstop(this.parts.store.db);
  }

  /** The row comes first: a start either has its lease by then, and is paused, or is refused. */
  async engageEstop(reason: string | null): Promise<Estop & { paused: number }> {
    const { store, enforcer } = this.parts;
    const before = await this.estop();
    const estop = { engaged: true, since_ms: before.since_ms ?? Date.now(), reason: reason ?? before.reason };
    const row = { name: estopSetting, value: JSON.stringify(estop) };
    await store.db
      .insertInto("server_settings")
      .values(row)
      .onConflict((conflict) => conflict.column("name").doUpdateSet(row))
      .execute();
    const [paused] = await Promise.all([enforcer.reviewAll(), this.tellStop(), store.durable()]);
    return { ...estop, paused };
  }

  /** It wakes nothing. */
  async liftEstop(): Promise<Estop> {
    const { store } = this.parts;
    await store.db.deleteFrom("server_settings").where("name", "=", estopSetting).execute();
    await Promise.all([this.tellStop(), store.durable()]);
    return this.estop();
  }

  /** From the row, so that of two changes that race, the one that was written last holds. */
  private async tellStop(): Promise<void> {
    await this.parts.stop.set(await this.estop());
  }

  private async heading({ id, name }: AccountRow): Promise<Granted> {
    return { user_id: id, name, balance: await this.balance(id) };
  }
}
