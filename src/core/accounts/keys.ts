import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import type { CreatedKey, Key, KeyRequest } from "../../contract/users.js";
import type { CredentialRow, Db } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Workspaces } from "../workspaces/workspaces.js";
import type { Credentials } from "./credentials.js";
import type { Principal } from "./principal.js";

const keysOf = (db: Db, account_id: string) =>
  db.selectFrom("credentials").where((row) => row.and({ account_id, kind: "key", revoked_at_ms: null }));

/** API keys. A scope holds ids, so a later workspace of the same name is not in it. */
export class Keys {
  constructor(
    private readonly store: Store,
    private readonly credentials: Credentials,
    private readonly workspaces: Workspaces,
  ) {}

  async create({ accountId: account_id, anchorId: parent_id }: Principal, request: KeyRequest): Promise<CreatedKey> {
    const ids = new Set<string>();
    for (const name of request.workspaces ?? []) ids.add((await this.workspaces.find(account_id, name)).id);
    const { token, row } = await this.store.db.transaction().execute(async (db) => {
      const { keys } = await keysOf(db, account_id)
        .select(({ fn }) => fn.countAll<number>().as("keys"))
        .where((row) => row("expires_at_ms", "is", null).or("expires_at_ms", ">", Date.now()))
        .executeTakeFirstOrThrow();
      if (keys >= limits.keys) throw refusal("key_limit", { max_keys: limits.keys, keys });
      const { role, label = null, expires_in_ms } = request;
      const expires_at_ms = expires_in_ms ? Date.now() + expires_in_ms : null;
      const scope = request.workspaces ? JSON.stringify([...ids]) : null;
      return this.credentials.add({ account_id, parent_id, kind: "key", role, label, scope, expires_at_ms }, db);
    });
    await this.store.durable();
    return { ...(await this.keyOf(row)), key: token };
  }

  /** Oldest first. One that has expired is listed for a month more. */
  async list(accountId: string): Promise<Key[]> {
    const rows = await keysOf(this.store.db, accountId)
      .selectAll()
      .where((row) => row("expires_at_ms", "is", null).or("expires_at_ms", ">", Date.now() - 30 * 24 * 3600_000))
      .orderBy("id")
      .execute();
    return Promise.all(rows.map((row) => this.keyOf(row)));
  }

  async revoke(accountId: string, id: string): Promise<Key> {
    const row = await keysOf(this.store.db, accountId).selectAll().where("id", "=", id).executeTakeFirst();
    // The text is not repeated: it may be the key itself, given in place of its id.
    if (!row) throw refusal("key_not_found", { detail: "No key of this account has that id. Ids start with key_." });
    await this.credentials.revoke(accountId, id);
    await this.store.durable();
    return this.keyOf(row);
  }

  private async keyOf({
    id,
    role,
    label,
    scope,
    created_at_ms,
    used_at_ms,
    expires_at_ms,
  }: CredentialRow): Promise<Key> {
    const named = this.store.db.selectFrom("workspaces").select(["id", "name"]).where("deleted_at_ms", "is", null);
    const workspaces = scope
      ? await named
          .where("id", "in", JSON.parse(scope) as string[])
          .orderBy("id")
          .execute()
      : null;
    return { key_id: id, role: role ?? "viewer", label, workspaces, created_at_ms, used_at_ms, expires_at_ms };
  }
}
