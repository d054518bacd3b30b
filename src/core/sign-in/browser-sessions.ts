import { refusal } from "../../contract/errors.js";
import type { Credentials } from "../accounts/credentials.js";
import type { Principal } from "../accounts/principal.js";
import { hashOf } from "../accounts/tokens.js";
import type { Store } from "../store/store.js";

const urlMs = 10 * 60_000;

/** A browser's sign-in, which is a credential of its own below the one that it was made with. */
export class BrowserSessions {
  constructor(
    private readonly store: Store,
    private readonly credentials: Credentials,
    private readonly sessionMs: number,
  ) {}

  /** A code that `redeem` turns into a browser session, or such a session itself. */
  async issue(kind: "signin" | "browser", { accountId: account_id, anchorId: parent_id }: Principal) {
    const expires = Date.now() + (kind === "signin" ? urlMs : this.sessionMs);
    await this.store.db
      .deleteFrom("credentials")
      .where("kind", "in", ["signin", "browser"])
      .where("expires_at_ms", "<", Date.now())
      // An MCP session that a page opened refers to it, until that is swept in its turn.
      .where("id", "not in", (query) => query.selectFrom("sessions").select("credential_id"))
      .execute();
    const { token } = await this.credentials.add({ account_id, kind, parent_id, expires_at_ms: expires });
    return { token, expires };
  }

  async redeem(code: string): Promise<{ token: string; expires: number }> {
    const row = await this.store.db
      .deleteFrom("credentials")
      .where((row) => row.and({ hash: hashOf(code), kind: "signin" }))
      .where("expires_at_ms", ">", Date.now())
      .returning("parent_id")
      .executeTakeFirst();
    if (!row?.parent_id)
      throw refusal("no_authority", { detail: "That sign-in URL was used already, or has expired." });
    return this.issue("browser", await this.credentials.byId(row.parent_id, "credential"));
  }

  /** Everything that was signed from the session ends with it: pages' tokens, and links' cookies. */
  async end({ accountId, credentialId }: Principal): Promise<void> {
    await this.credentials.revoke(accountId, credentialId);
    await this.store.durable();
  }

  find(token: string): Promise<Principal> {
    return this.credentials.byToken("browser", token, "browser");
  }
}
