import type { AuditPage, AuditQuery } from "../../contract/audit.js";
import { refusal } from "../../contract/errors.js";
import { asRefusal } from "../failures.js";
import { newId } from "../ids.js";
import type { Log } from "../log.js";
import type { AuditRow, Db } from "../store/schema.js";
import type { Principal } from "./principal.js";
import { accountNamed } from "./users.js";

export interface Deed {
  /** Absent where nobody could be identified, as in a sign-in that failed. */
  principal?: Pick<Principal, "accountId" | "credentialId" | "via"> | undefined;
  address?: string | undefined;
  action: string;
  workspace?: { id: string; name: string } | undefined;
  /** Never a token, a value or a file's content. */
  detail?: object;
  refused?: string | undefined;
}

/** Who did what. A failure to write, as on a full disk, goes to the server's log and stops nobody. */
export class Audit {
  constructor(
    private readonly db: Db,
    private readonly log: Log,
  ) {}

  async record(deed: Deed): Promise<void> {
    const entry = rowOf(deed);
    await this.db
      .insertInto("audit")
      .values(entry)
      .execute()
      .catch((err) => this.log.error({ err, entry }, "could not write to the audit log"));
  }

  /** Gives what `check` does. If it throws, the deed is recorded as refused. */
  async checking<Result>(deed: Deed, check: () => Result): Promise<Result> {
    try {
      return check();
    } catch (error) {
      await this.record({ ...deed, refused: asRefusal(error).code });
      throw error;
    }
  }

  /** Newest first. An administrator reads everyone's entries, and others their own. */
  async read(
    reader: Principal,
    { user, workspace, action, since_ms, before, limit = 100 }: AuditQuery,
  ): Promise<AuditPage> {
    const named = user === undefined ? undefined : await accountNamed(this.db, user);
    const seesAll = reader.actions.includes("user.manage");
    if (user !== undefined && !seesAll && named?.id !== reader.accountId) {
      const remedy = "Use an administrator's credential.";
      throw refusal("not_authorized", { detail: "This credential reads only its own account's entries.", remedy });
    }
    if (user !== undefined && !named) throw refusal("user_not_found");
    const account = seesAll ? named?.id : reader.accountId;

    let query = this.db
      .selectFrom("audit")
      .leftJoin("accounts", "accounts.id", "account_id")
      .selectAll("audit")
      .select("name as user_name");
    if (account) query = query.where("account_id", "=", account);
    if (workspace)
      query = query.where((row) => row("workspace_id", "=", workspace).or("workspace_name", "=", workspace));
    if (action) query = query.where((row) => row.between("action", action, `${action}~`));
    if (since_ms) query = query.where("at_ms", ">=", since_ms);
    if (before) query = query.where("audit.id", "<", before);
    const rows = await query
      .orderBy("audit.id", "desc")
      .limit(limit + 1)
      .execute();
    const entries = rows.slice(0, limit).map(({ account_id, workspace_id, workspace_name, detail, ...rest }) => ({
      ...rest,
      user_id: account_id,
      workspace: workspace_id ? { id: workspace_id, name: workspace_name ?? "" } : null,
      detail: JSON.parse(detail),
    }));
    return { entries, next: (rows.length > limit && entries.at(-1)?.id) || null };
  }

  async expire(beforeMs: number): Promise<void> {
    await this.db.deleteFrom("audit").where("at_ms", "<", beforeMs).execute();
  }
}

function rowOf({ principal, address, action, workspace, detail = {}, refused }: Deed): AuditRow {
  return {
    id: newId("act"),
    at_ms: Date.now(),
    account_id: principal?.accountId ?? null,
    credential_id: principal?.credentialId ?? null,
    via: principal?.via ?? null,
    address: address ?? null,
    action,
    workspace_id: workspace?.id ?? null,
    workspace_name: workspace?.name ?? null,
    detail: JSON.stringify(detail),
    refused: refused ?? null,
  };
}
