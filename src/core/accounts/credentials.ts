import { createHash, randomBytes } from "node:crypto";
import { refusal } from "../../contract/errors.js";
import type { Bus } from "../bus.js";
import { newId } from "../ids.js";
import type { CredentialRow, Db } from "../store/schema.js";
import { actionsFor, type Principal } from "./principal.js";
import { type Purpose, prefixes, type Signer } from "./signer.js";

const minutes = 60_000;
const lifetimes = {
  identity: 60 * minutes,
  ticket: minutes / 2,
  signin: 10 * minutes,
  browser: 30 * 24 * 60 * minutes,
};
const longestTimerMs = 2 ** 31;
const storedPrefixes = { credential: "cpc_", signin: "cpo_", browser: "cps_", device: "cpd_" };

export const hashOf = (token: string) => createHash("sha256").update(token).digest("hex");
const unknown = () => refusal("no_authority", { detail: "This server does not know that token." });
const expired = () => refusal("no_authority", { detail: "That token has expired." });

export const newToken = (prefix: string) => prefix + randomBytes(32).toString("base64url");
export const newCredential = (kind: CredentialRow["kind"] = "credential") => newToken(storedPrefixes[kind]);

/** Whether the text has the form of one of Coppice's tokens. */
export const looksLikeToken = (text: string) => /\bcp[a-z]_[\w-]{30}/.test(text);

/** Makes tokens, and turns them back into principals. */
export class Credentials {
  constructor(
    private readonly db: Db,
    private readonly signer: Signer,
    private readonly bus: Bus,
  ) {}

  /** Makes the first account, an administrator, if there is none, and makes `token` its one credential. */
  async ensureOwner(token: string): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      if (await db.selectFrom("credentials").select("id").where("hash", "=", hashOf(token)).executeTakeFirst()) return;
      const first = await db.selectFrom("accounts").select("id").orderBy("id").limit(1).executeTakeFirst();
      const id = first?.id ?? newId("usr");
      const now = Date.now();
      if (!first)
        await db.insertInto("accounts").values({ id, name: "owner", administrator: 1, created_at_ms: now }).execute();
      await db
        .updateTable("credentials")
        .set({ revoked_at_ms: now })
        .where((row) => row.and({ account_id: id, revoked_at_ms: null }))
        .execute();
      await this.store(db, token, { account_id: id, kind: "credential", parent_id: null, expires_at_ms: null });
    });
  }

  /** For a credential, an identity token or a biscuit. */
  async authenticate(token: string | undefined): Promise<Principal> {
    if (!token) throw refusal("no_authority", { detail: "The request carries no credential." });
    if (token.startsWith(prefixes.identity)) return (await this.derived("identity", token, "identity")).principal;
    if (token.startsWith(prefixes.biscuit)) {
      const { principal, subject } = await this.derived("biscuit", token, "biscuit");
      return { ...principal, workspaceId: subject ?? "" };
    }
    return this.stored(token.startsWith(storedPrefixes.device) ? "device" : "credential", token, "credential");
  }

  byId(credentialId: string, via: Principal["via"]): Promise<Principal> {
    return this.principal("id", credentialId, via);
  }

  async addDevice(parent_id: string, label: string): Promise<string> {
    const { accountId: account_id } = await this.byId(parent_id, "credential");
    const token = newCredential("device");
    await this.store(this.db, token, { account_id, kind: "device", parent_id, expires_at_ms: null, label });
    return token;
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
    this.bus.publish("account.revocation", accountId, null);
  }

  /** Calls `end` when the principal's token is revoked or expires. Returns the function that stops watching. */
  whenOver(
    { accountId, credentialId, expiresAtMs }: Pick<Principal, "accountId" | "credentialId" | "expiresAtMs">,
    end: () => void,
  ) {
    const left = (expiresAtMs ?? Number.POSITIVE_INFINITY) - Date.now();
    const timer = left < longestTimerMs ? setTimeout(end, left) : undefined;
    const check = () => void this.byId(credentialId, "credential").catch(end);
    const unsubscribe = this.bus.subscribe("account.revocation", accountId, check);
    return () => {
      clearTimeout(timer);
      unsubscribe();
    };
  }

  identityToken({ credentialId }: Principal): { token: string; expires: number } {
    const expires = Date.now() + lifetimes.identity;
    return { token: this.signer.sign("identity", { credential: credentialId, expires }), expires };
  }

  biscuit({ credentialId }: Principal, workspaceId: string): string {
    return this.signer.sign("biscuit", { credential: credentialId, subject: workspaceId });
  }

  /** A code that `redeem` turns into a browser session, or such a session itself. */
  async issue(kind: "signin" | "browser", { accountId, credentialId }: Principal) {
    const [token, expires] = [newCredential(kind), Date.now() + lifetimes[kind]];
    await this.db.deleteFrom("credentials").where("expires_at_ms", "<", Date.now()).execute();
    await this.store(this.db, token, { account_id: accountId, kind, parent_id: credentialId, expires_at_ms: expires });
    return { token, expires };
  }

  async redeem(code: string): Promise<{ token: string; expires: number }> {
    const row = await this.db
      .deleteFrom("credentials")
      .where((row) => row.and({ hash: hashOf(code), kind: "signin" }))
      .where("expires_at_ms", ">", Date.now())
      .returning("parent_id")
      .executeTakeFirst();
    if (!row?.parent_id)
      throw refusal("no_authority", { detail: "That sign-in URL was used already, or has expired." });
    return this.issue("browser", await this.principal("id", row.parent_id, "credential"));
  }

  browser(token: string): Promise<Principal> {
    return this.stored("browser", token, "browser");
  }

  /** A ticket carries a browser's session to one link's origin in a URL; there, a pass keeps it in a cookie. */
  forLink(purpose: "ticket" | "pass", { credentialId }: Principal, link: string): string {
    const expires = Date.now() + lifetimes[purpose === "ticket" ? "ticket" : "browser"];
    return this.signer.sign(purpose, { credential: credentialId, subject: link, expires });
  }

  async atLink(purpose: "ticket" | "pass", token: string, link: string): Promise<Principal> {
    const { principal, subject } = await this.derived(purpose, token, "browser");
    if (subject !== link) throw unknown();
    return principal;
  }

  private async derived(purpose: Purpose, token: string, via: Principal["via"]) {
    const claims = this.signer.open(purpose, token);
    if (!claims) throw unknown();
    if (claims.expires !== undefined && claims.expires < Date.now()) throw expired();
    const principal = await this.principal("id", claims.credential, via);
    return { principal: { ...principal, expiresAtMs: claims.expires }, subject: claims.subject };
  }

  private async stored(kind: CredentialRow["kind"], token: string, via: Principal["via"]): Promise<Principal> {
    // The prefix is part of what was hashed, so it tells the row's kind.
    if (!token.startsWith(storedPrefixes[kind])) throw unknown();
    return this.principal("hash", hashOf(token), via);
  }

  private async principal(column: "id" | "hash", value: string, via: Principal["via"]): Promise<Principal> {
    const row = await this.db
      .selectFrom("credentials")
      .innerJoin("accounts", "accounts.id", "credentials.account_id")
      .select(["credentials.id", "account_id", "kind", "used_at_ms", "expires_at_ms", "revoked_at_ms", "administrator"])
      .where(`credentials.${column}`, "=", value)
      .executeTakeFirst();
    if (!row) throw unknown();
    if (row.revoked_at_ms !== null) throw refusal("operator_token_revoked");
    if (row.expires_at_ms !== null && row.expires_at_ms < Date.now()) throw expired();
    if (row.kind === "device" && (row.used_at_ms ?? 0) < Date.now() - minutes) {
      await this.db.updateTable("credentials").set({ used_at_ms: Date.now() }).where("id", "=", row.id).execute();
    }
    const ofAdministrator = row.administrator === 1;
    const actions = actionsFor(via, ofAdministrator);
    return { accountId: row.account_id, credentialId: row.id, via, actions, ofAdministrator };
  }

  private async store(
    db: Db,
    token: string,
    row: Pick<CredentialRow, "account_id" | "kind" | "parent_id" | "expires_at_ms"> & { label?: string },
  ) {
    await db
      .insertInto("credentials")
      .values({ ...row, id: newId("cred"), hash: hashOf(token), created_at_ms: Date.now(), revoked_at_ms: null })
      .execute();
  }
}
