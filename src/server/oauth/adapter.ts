import { type Adapter, type AdapterPayload, errors } from "oidc-provider";
import { hashOf } from "../../core/accounts/tokens.js";
import type { Services } from "../services.js";

/** Clients keep their registration long after their tokens, and most cannot recover from losing it. */
const usedClientMs = 2 * 365 * 24 * 3600_000;
/** A grant whose code is never traded. */
const untradedGrantMs = 5 * 60_000;

/** Keeps one of the provider's kinds of record as rows, with no code, token or secret in the clear. */
export function adapterFor({ core, settings }: Services, kind: string): Adapter {
  const { records, connectors } = core.signIn;
  const { unusedClientMs, refreshMs } = settings.signIn.connectors;

  async function endGrant(id: string) {
    const accountId = (await records.get<AdapterPayload>("Grant", id))?.payload.accountId;
    if (!accountId) return;
    await connectors.end(accountId, id);
    const principal = { accountId, credentialId: id, via: "oauth" as const };
    await core.audit.record({ principal, action: "connectors.revoke", detail: { connector: id } });
  }

  return {
    async upsert(id, { jti: _id, returnTo: _holdsId, ...payload }, seconds = 0) {
      // Coppice's own cookie is the session. Each request for consent starts with none of the provider's.
      if (kind === "Session") return;
      if (kind === "Grant") return records.put(kind, id, payload, untradedGrantMs, id);
      if (payload.client_secret) payload.client_secret = hashOf(payload.client_secret);
      await records.put(kind, id, payload, kind === "Client" ? unusedClientMs : seconds * 1000, payload.grantId);
      if (kind === "Client" || kind === "Interaction") await records.trimUnused(kind);
      if (kind === "RefreshToken") {
        await records.renew("Grant", String(payload.grantId), refreshMs);
        await records.renew("Client", String(payload.clientId), usedClientMs);
      }
    },
    async find(id) {
      const record = await records.get<AdapterPayload>(kind, id);
      if (!record || kind === "Client") return record?.payload;
      return { ...record.payload, jti: id, ...(kind !== "Grant" && record.used_at_ms && { consumed: true }) };
    },
    async consume(id) {
      if (await records.spend(kind, id)) return;
      const grantId = (await records.get(kind, id))?.grant_id;
      if (grantId) await endGrant(grantId);
      throw new errors.InvalidGrant("it was used twice at once");
    },
    destroy: (id) => (kind === "Grant" ? endGrant(id) : records.remove(kind, id)),
    // The provider destroys the grant in the same step, which takes all its records along.
    async revokeByGrantId() {},
    // For sessions and the device flow, neither of which is kept.
    async findByUid() {},
    async findByUserCode() {},
  };
}
