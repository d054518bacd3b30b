import { newId } from "../ids.js";
import type { Db } from "../store/schema.js";
import { record } from "../workspaces/events.js";
import { hashOf, newCredential } from "./tokens.js";

/**
 * A backup or an older database cannot know what was revoked after it, so this ends every way in. Keys, sessions,
 * connectors, pairing codes and signed tokens all stand on a credential's row. The first account gets its new
 * credential from `owner.token`, afterwards.
 */
export async function endAccess(db: Db): Promise<void> {
  const now = Date.now();
  await db.updateTable("credentials").set({ revoked_at_ms: now }).where("revoked_at_ms", "is", null).execute();

  // A person whose account was disabled since could otherwise sign in through the OpenID provider.
  const others = (await db.selectFrom("accounts").selectAll().orderBy("id").execute()).slice(1);
  for (const { id, disabled_at_ms } of others) {
    await db
      .updateTable("accounts")
      .set({ disabled_at_ms: disabled_at_ms ?? now })
      .where("id", "=", id)
      .execute();
    // Nobody has its token. A sign-in descends from it, once the account is enabled.
    const credential = { id: newId("cred"), kind: "credential", hash: hashOf(newCredential()) } as const;
    await db
      .insertInto("credentials")
      .values({ ...credential, account_id: id, created_at_ms: now })
      .execute();
  }

  const links = db.updateTable("links").set({ revoked_at_ms: now }).where("revoked_at_ms", "is", null);
  for (const { workspace_id, port } of await links.returning(["workspace_id", "port"]).execute())
    await record(db, workspace_id, "link.revoked", { port });
}
