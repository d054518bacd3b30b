import { refusal } from "../../contract/errors.js";
import type { Role } from "../../contract/roles.js";
import type { Connector } from "../../contract/sign-in.js";
import type { Credentials } from "../accounts/credentials.js";
import type { Principal } from "../accounts/principal.js";
import type { Store } from "../store/store.js";
import type { OauthRecords } from "./oauth-records.js";

/** `Credentials.authenticate` knows none of these, which is what keeps them from every route but `/mcp`. */
export const oauthPrefixes = { AccessToken: "cpa_", RefreshToken: "cpr_", AuthorizationCode: "cpe_", secret: "cpx_" };

/** A person's consent to a remote client: a credential with a role, whose own token nobody is given. */
export class Connectors {
  constructor(
    private readonly store: Store,
    private readonly credentials: Credentials,
    private readonly records: OauthRecords,
  ) {}

  /** Resolves to the grant's id. */
  async grant({ accountId: account_id, anchorId: parent_id }: Principal, label: string, role: Role): Promise<string> {
    return (await this.credentials.add({ account_id, parent_id, kind: "oauth", label, role })).row.id;
  }

  /** The grant behind an access token that is good now, and was issued for `resource`. */
  async grantOf(accessToken: string, resource: string): Promise<string> {
    const record = await this.records.get<{ aud?: string }>("AccessToken", accessToken);
    if (record?.grant_id && record.payload.aud === resource) return record.grant_id;
    throw refusal("no_authority", {
      detail: "That access token has expired, was revoked, or is for another resource.",
      remedy: "Refresh it, or connect again.",
    });
  }

  /** Oldest first. A grant's record lasts as long as its newest token. */
  async list(account_id: string): Promise<Connector[]> {
    const rows = await this.store.db
      .selectFrom("credentials")
      .innerJoin("oauth_records as record", "record.grant_id", "credentials.id")
      .select(["id", "label", "role", "created_at_ms", "credentials.used_at_ms", "payload"])
      .where((row) => row.and({ account_id, "credentials.kind": "oauth", "record.kind": "Grant", revoked_at_ms: null }))
      .where("record.expires_at_ms", ">", Date.now())
      .orderBy("id")
      .execute();
    return rows.map(({ id, label, role, created_at_ms, used_at_ms, payload }) => ({
      connector_id: id,
      name: label ?? "",
      client_id: JSON.parse(payload).clientId,
      role: role ?? "viewer",
      created_at_ms,
      used_at_ms,
    }));
  }

  async revoke(accountId: string, id: string): Promise<Connector> {
    const connector = (await this.list(accountId)).find(({ connector_id }) => connector_id === id);
    if (!connector) throw refusal("connector_not_found", { detail: "No connector of this account has that id." });
    await this.end(accountId, id);
    return connector;
  }

  /** Ends a grant, its tokens and its open calls. */
  async end(accountId: string, id: string): Promise<void> {
    await this.credentials.revoke(accountId, id);
    await this.records.removeGrant(id);
    await this.store.durable();
  }

  /** A client forgets its old refresh token, so a power cut must not lose the new one. */
  durable(): Promise<void> {
    return this.store.durable();
  }
}
