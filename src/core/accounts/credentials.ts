import { refusal } from "../../contract/errors.js";
import type { Bus } from "../bus.js";
import { whenExpired } from "../expiry.js";
import { newId } from "../ids.js";
import type { AccountRow, CredentialRow, Db } from "../store/schema.js";
import { actionsFor, type Via } from "./actions.js";
import type { Principal } from "./principal.js";
import { type Purpose, prefixes, type Signer } from "./signer.js";
import { expiredToken, hashOf, newCredential, storedPrefixes, unknownToken } from "./tokens.js";

const minutes = 60_000;
const identityMs = 60 * minutes;
const rowsRemembered = 20_000;
const idPrefixes: Partial<Record<CredentialRow["kind"], string>> = { key: "key" };

type Found = CredentialRow & Pick<AccountRow, "administrator" | "disabled_at_ms">;
type NewCredential = Pick<CredentialRow, "account_id" | "kind"> &
  Partial<Pick<CredentialRow, "parent_id" | "expires_at_ms" | "label" | "role" | "scope">>;

/** Stores tokens as hashes, turns them back into principals, and revokes them. */
export class Credentials {
  /** By id and by hash. Replaced at each change, so that a look-up that began before it fills the old one. */
  private remembered = new Map<string, Found>();

  constructor(
    private readonly db: Db,
    private readonly signer: Signer,
    private readonly bus: Bus,
  ) {}

  /** For a credential, a device's token, an API key, an identity token, a biscuit or a page's token. */
  async authenticate(token: string | undefined): Promise<Principal> {
    if (!token) throw refusal("no_authority", { detail: "The request carries no credential." });
    if (token.startsWith(prefixes.identity)) return (await this.derived("identity", token, "identity")).principal;
    if (token.startsWith(prefixes.biscuit)) {
      const { principal, subject } = await this.derived("biscuit", token, "biscuit");
      return { ...principal, workspaceId: subject ?? "" };
    }
    if (token.startsWith(prefixes.page)) {
      // A terminal that was opened with it lasts as long as the sign-in, not only as long as this token.
      return this.byId((await this.derived("page", token, "page")).principal.credentialId, "page");
    }
    if (token.startsWith(storedPrefixes.key)) return this.byToken("key", token, "key");
    return this.byToken(token.startsWith(storedPrefixes.device) ? "device" : "credential", token, "credential");
  }

  async byId(credentialId: string, via: Via): Promise<Principal> {
    return this.principal(await this.find("id", credentialId), via);
  }

  async byToken(kind: CredentialRow["kind"], token: string, via: Via): Promise<Principal> {
    const row = token.startsWith(storedPrefixes[kind]) ? await this.find("hash", hashOf(token)) : undefined;
    if (!row && kind === "key") throw refusal("api_key_unknown");
    return this.principal(row, via);
  }

  /** The hash of a stored token, good or not, with which the server proves itself to that token's holder. */
  async hashThatStartsWith(start: string): Promise<string | undefined> {
    const row = await this.db
      .selectFrom("credentials")
      .select("hash")
      .where((row) => row.between("hash", start.padEnd(64, "0"), start.padEnd(64, "f")))
      .executeTakeFirst();
    return row?.hash;
  }

  /** Opens a signed token, which is good only while its credential is. */
  async derived(purpose: Purpose, token: string, via: Via) {
    const claims = this.signer.open(purpose, token);
    if (!claims) throw unknownToken();
    const principal = await this.byId(claims.credential, via);
    if (claims.expires !== undefined && claims.expires < Date.now()) throw expiredToken();
    return {
      principal: { ...principal, expiresAtMs: earlier(principal.expiresAtMs, claims.expires) },
      subject: claims.subject,
    };
  }

  identityToken({ credentialId, expiresAtMs }: Principal): { token: string; expires: number } {
    const expires = Math.min(Date.now() + identityMs, expiresAtMs ?? Number.POSITIVE_INFINITY);
    return { token: this.signer.sign("identity", { credential: credentialId, expires }), expires };
  }

  /** For the server's own pages, in a browser that is signed in. */
  pageToken({ credentialId, expiresAtMs }: Principal, lifeMs: number): { token: string; expires: number } {
    const expires = Math.min(Date.now() + lifeMs, expiresAtMs ?? Number.POSITIVE_INFINITY);
    return { token: this.signer.sign("page", { credential: credentialId, expires }), expires };
  }

  /** What a browser shows beside its session's cookie. */
  sessionKey({ credentialId }: Principal): string {
    return this.signer.digest(`session key ${credentialId}`);
  }

  biscuit({ credentialId }: Principal, workspaceId: string): string {
    return this.signer.sign("biscuit", { credential: credentialId, subject: workspaceId });
  }

  /** Stores a new token. With a parent, it lasts no longer than that, and is refused if that was revoked meanwhile. */
  add(fields: NewCredential, db = this.db, token = newCredential(fields.kind)) {
    const insert = async (db: Db) => {
      const parent = fields.parent_id ? requireGood(await lookUp(db, "id", fields.parent_id)) : undefined;
      const row: CredentialRow = {
        id: newId(idPrefixes[fields.kind] ?? "cred"),
        hash: hashOf(token),
        parent_id: null,
        label: null,
        role: null,
        scope: null,
        created_at_ms: Date.now(),
        used_at_ms: null,
        revoked_at_ms: null,
        ...fields,
        expires_at_ms: earlier(fields.expires_at_ms, parent?.expires_at_ms) ?? null,
      };
      await db.insertInto("credentials").values(row).execute();
      return { token, row };
    };
    return db.isTransaction ? insert(db) : db.transaction().execute(insert);
  }

  async addDevice(parent_id: string, label: string): Promise<string> {
    const { accountId: account_id } = await this.byId(parent_id, "credential");
    return (await this.add({ account_id, kind: "device", parent_id, label })).token;
  }

  /** Revokes a credential, and those derived from it at any depth. */
  async revoke(accountId: string, id: string): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      const revoke = (column: "id" | "parent_id", value: string) =>
        db
          .updateTable("credentials")
          .set({ revoked_at_ms: Date.now() })
          .where((row) => row.and({ [column]: value, revoked_at_ms: null }))
          .returning("id")
          .execute();
      const revoked = await revoke("id", id);
      for (const parent of revoked) revoked.push(...(await revoke("parent_id", parent.id)));
    });
    this.changed(accountId);
  }

  /** Call it once a change to an account or its credentials is committed. */
  changed(accountId: string): void {
    this.remembered = new Map();
    this.bus.publish("account.revocation", accountId, null);
  }

  /**
   * Calls `end` when the credential is revoked or expires, its account is disabled, or `expiresAtMs` has come; soon, if
   * that is so already. Returns the function that stops watching.
   */
  whenOver(
    { accountId, credentialId, expiresAtMs }: Pick<Principal, "accountId" | "credentialId" | "expiresAtMs">,
    end: () => void,
  ) {
    return whenExpired(
      {
        expiresAtMs: async () => earlier(expiresAtMs, requireGood(await this.find("id", credentialId)).expires_at_ms),
        onChange: (changed) => this.bus.subscribe("account.revocation", accountId, changed),
      },
      end,
    );
  }

  private async find(column: "id" | "hash", value: string): Promise<Found | undefined> {
    if (this.remembered.size > rowsRemembered) this.remembered = new Map();
    const { remembered } = this;
    const row = remembered.get(value) ?? (await lookUp(this.db, column, value));
    if (row) remembered.set(value, row);
    return row;
  }

  private async principal(found: Found | undefined, via: Via): Promise<Principal> {
    const row = requireGood(found);
    if (row.parent_id && (row.used_at_ms ?? 0) < Date.now() - minutes) {
      row.used_at_ms = Date.now();
      // A full disk must not keep people from signing in to free it.
      const note = this.db.updateTable("credentials").set({ used_at_ms: row.used_at_ms }).where("id", "=", row.id);
      await note.execute().catch(() => {});
    }
    const ofAdministrator = row.administrator === 1;
    const role = row.role ?? undefined;
    const scope = row.scope ? { keyId: row.id, named: JSON.parse(row.scope) as string[] } : undefined;
    return {
      accountId: row.account_id,
      credentialId: row.id,
      anchorId: (row.kind === "browser" && row.parent_id) || row.id,
      via,
      actions: actionsFor(via, ofAdministrator, role, scope !== undefined),
      ofAdministrator,
      role,
      scope,
      expiresAtMs: row.expires_at_ms ?? undefined,
    };
  }
}

function lookUp(db: Db, column: "id" | "hash", value: string): Promise<Found | undefined> {
  return db
    .selectFrom("credentials")
    .innerJoin("accounts", "accounts.id", "credentials.account_id")
    .selectAll("credentials")
    .select(["administrator", "disabled_at_ms"])
    .where(`credentials.${column}`, "=", value)
    .executeTakeFirst();
}

function requireGood(row: Found | undefined): Found {
  if (!row) throw unknownToken();
  const isKey = row.kind === "key";
  const revoked = isKey ? "api_key_revoked" : "operator_token_revoked";
  if (row.revoked_at_ms !== null) throw refusal(revoked);
  if (row.disabled_at_ms !== null) {
    throw refusal(revoked, { detail: "Its account is disabled.", remedy: "Ask an administrator to enable it." });
  }
  if (row.expires_at_ms === null || row.expires_at_ms > Date.now()) return row;
  throw isKey ? refusal("api_key_expired", { expired_at_ms: row.expires_at_ms }) : expiredToken();
}

function earlier(one: number | null | undefined, other: number | null | undefined): number | undefined {
  return one == null || other == null ? (one ?? other ?? undefined) : Math.min(one, other);
}
