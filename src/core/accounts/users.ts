import { sql } from "kysely";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { type User, type UserWithCredential, userIdPattern } from "../../contract/users.js";
import { newId } from "../ids.js";
import type { AccountRow, Db } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Credentials } from "./credentials.js";
import { endAccess } from "./end-access.js";
import type { Principal } from "./principal.js";
import { hashOf, newCredential } from "./tokens.js";

/** The first account's credential, which clients on the server's machine read from a file. */
export interface OwnerToken {
  read(): string;
  /** Is called in the transaction that makes it the credential. */
  write(token: string, db: Db): void | Promise<void>;
}

const accounts = (db: Db) => db.selectFrom("accounts").selectAll().orderBy("id");

/** By id, or by name in any case. */
export function accountNamed(db: Db, idOrName: string): Promise<AccountRow | undefined> {
  if (userIdPattern.test(idOrName)) return accounts(db).where("id", "=", idOrName).executeTakeFirst();
  return accounts(db).where(sql`lower(name)`, "=", idOrName.toLowerCase()).executeTakeFirst();
}

/** Accounts. Each has one credential, from which all its other tokens descend. */
export class Users {
  constructor(
    private readonly store: Store,
    private readonly credentials: Credentials,
    private readonly ownerToken: OwnerToken,
    private readonly pauseAllOf: (accountId: string) => Promise<unknown>,
  ) {}

  /** Makes the first account, an administrator, if there is none, and makes the file's token its credential. */
  async ensureOwner(): Promise<void> {
    const { db } = this.store;
    const token = this.ownerToken.read();
    if (await db.selectFrom("credentials").select("id").where("hash", "=", hashOf(token)).executeTakeFirst()) return;
    const owner = (await accounts(db).executeTakeFirst()) ?? (await insertAccount(db, "owner", true));
    await this.replaceCredential(owner.id, token);
  }

  /** `fill` adds to the new account, in the same transaction. */
  async add(
    name: string,
    administrator = false,
    fill?: (db: Db, account: AccountRow) => Promise<void>,
  ): Promise<UserWithCredential> {
    const added = await this.store.db.transaction().execute(async (db) => {
      const holder = await accountNamed(db, name);
      if (holder) throw refusal("user_exists", { detail: `An account is called "${holder.name}" already.` });
      const account = await insertAccount(db, name, administrator);
      await fill?.(db, account);
      const { token } = await this.credentials.add({ account_id: account.id, kind: "credential" }, db);
      return { ...userOf(account), credential: token };
    });
    await this.store.durable();
    return added;
  }

  async find(idOrName: string): Promise<AccountRow> {
    const row = await accountNamed(this.store.db, idOrName);
    if (row) return row;
    throw refusal("user_not_found", { detail: `No account is called ${JSON.stringify(textStart(idOrName, 80))}.` });
  }

  /** The first account, as its credential acts. */
  owner(): Promise<Principal> {
    return this.credentials.authenticate(this.ownerToken.read());
  }

  async list(): Promise<User[]> {
    return (await accounts(this.store.db).execute()).map(userOf);
  }

  async change(account: AccountRow, to: { administrator?: boolean | null; disabled?: boolean | null }): Promise<User> {
    if ((to.disabled || to.administrator === false) && (await this.isOwner(account))) {
      throw refusal("invalid_request", {
        detail: `${account.name} is the first account. It stays an administrator, so that the server always has one.`,
        remedy: `To take it away from someone, run \`coppice user rotate ${account.name}\`.`,
      });
    }
    const row = await this.store.db
      .updateTable("accounts")
      .set({
        name: account.name,
        ...(to.administrator != null && { administrator: to.administrator ? 1 : 0 }),
        ...(to.disabled != null && { disabled_at_ms: to.disabled ? (account.disabled_at_ms ?? Date.now()) : null }),
      })
      .where("id", "=", account.id)
      .returningAll()
      .executeTakeFirstOrThrow();
    this.credentials.changed(account.id);
    await this.store.durable();
    if (to.disabled) await this.pauseAllOf(account.id);
    return userOf(row);
  }

  /** Every key, device, session and connector of the account ends with its old credential. */
  async rotate(account: AccountRow): Promise<UserWithCredential> {
    const credential = newCredential();
    await this.replaceCredential(account.id, credential, await this.isOwner(account));
    return { ...userOf(account), credential };
  }

  /** Ends every way in, as a restore does, and gives the first account a new credential. */
  async shutAllOut(): Promise<void> {
    const { db } = this.store;
    const [owner, ...others] = await accounts(db).execute();
    await db.transaction().execute(endAccess);
    for (const { id } of others) this.credentials.changed(id);
    if (owner) await this.rotate(owner);
  }

  private async isOwner({ id }: AccountRow): Promise<boolean> {
    return (await accounts(this.store.db).limit(1).executeTakeFirst())?.id === id;
  }

  private async replaceCredential(account_id: string, token: string, isNewOwnerToken = false): Promise<void> {
    await this.store.db.transaction().execute(async (db) => {
      // If the server dies with a file written and the rows not, the next one finishes the job.
      if (isNewOwnerToken) await this.ownerToken.write(token, db);
      await db
        .updateTable("credentials")
        .set({ revoked_at_ms: Date.now() })
        .where((row) => row.and({ account_id, revoked_at_ms: null }))
        .execute();
      await this.credentials.add({ account_id, kind: "credential" }, db, token);
    });
    this.credentials.changed(account_id);
    await this.store.durable();
  }
}

async function insertAccount(db: Db, name: string, administrator: boolean): Promise<AccountRow> {
  const row: AccountRow = {
    id: newId("usr"),
    name,
    administrator: administrator ? 1 : 0,
    created_at_ms: Date.now(),
    disabled_at_ms: null,
  };
  await db.insertInto("accounts").values(row).execute();
  return row;
}

function userOf({ id, name, administrator, created_at_ms, disabled_at_ms }: AccountRow): User {
  return { user_id: id, name, administrator: administrator === 1, created_at_ms, disabled_at_ms };
}
