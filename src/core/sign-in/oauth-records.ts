import { connectorLimits } from "../../contract/sign-in-terms.js";
import { hashOf } from "../accounts/tokens.js";
import type { Db } from "../store/schema.js";

const sweepMs = 60_000;

/** What the authorization server remembers. An id is never stored, only its hash. */
export class OauthRecords {
  private sweptAt = 0;

  constructor(private readonly db: Db) {}

  async put(kind: string, id: string, payload: object, lifeMs: number, grant_id: string | null = null): Promise<void> {
    await this.sweep();
    const fields = { grant_id, payload: JSON.stringify(payload), expires_at_ms: Date.now() + lifeMs };
    await this.db
      .insertInto("oauth_records")
      .values({ kind, hash: hashOf(id), used_at_ms: null, ...fields })
      .onConflict((conflict) => conflict.columns(["kind", "hash"]).doUpdateSet(fields))
      .execute();
  }

  async get<Payload>(kind: string, id: string) {
    const row = await this.db
      .selectFrom("oauth_records")
      .selectAll()
      .where((row) => row.and({ kind, hash: hashOf(id) }))
      .where("expires_at_ms", ">", Date.now())
      .executeTakeFirst();
    return row && { ...row, payload: JSON.parse(row.payload) as Payload };
  }

  /** Of several that spend one record at once, only one is told true. */
  async spend(kind: string, id: string): Promise<boolean> {
    const spent = await this.db
      .updateTable("oauth_records")
      .set({ used_at_ms: Date.now() })
      .where((row) => row.and({ kind, hash: hashOf(id), used_at_ms: null }))
      .returning("hash")
      .executeTakeFirst();
    return spent !== undefined;
  }

  /** Notes a use, and keeps the record for `lifeMs` from now. */
  async renew(kind: string, id: string, lifeMs: number): Promise<void> {
    await this.db
      .updateTable("oauth_records")
      .set({ used_at_ms: Date.now(), expires_at_ms: Date.now() + lifeMs })
      .where((row) => row.and({ kind, hash: hashOf(id) }))
      .execute();
  }

  async remove(kind: string, id: string): Promise<void> {
    await this.db
      .deleteFrom("oauth_records")
      .where((row) => row.and({ kind, hash: hashOf(id) }))
      .execute();
  }

  async removeGrant(grantId: string): Promise<void> {
    await this.db.deleteFrom("oauth_records").where("grant_id", "=", grantId).execute();
  }

  /** For the kinds that strangers can add. The oldest make room, so that a flood shuts nobody out for long. */
  async trimUnused(kind: string): Promise<void> {
    const newest = this.db
      .selectFrom("oauth_records")
      .select("hash")
      .where((row) => row.and({ kind, used_at_ms: null }))
      .orderBy("expires_at_ms", "desc")
      .limit(connectorLimits.unused);
    await this.db
      .deleteFrom("oauth_records")
      .where((row) => row.and({ kind, used_at_ms: null }))
      .where("hash", "not in", newest)
      .execute();
  }

  private async sweep(): Promise<void> {
    if (Date.now() < this.sweptAt + sweepMs) return;
    this.sweptAt = Date.now();
    await this.db.deleteFrom("oauth_records").where("expires_at_ms", "<", Date.now()).execute();
  }
}
