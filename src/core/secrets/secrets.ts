import type { z } from "zod";
import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import type { Secret, SecretRequest, SecretSource, Terms } from "../../contract/secrets.js";
import { authorize, type Principal } from "../accounts/principal.js";
import { newId, randomText } from "../ids.js";
import type { Db, SecretRow, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "../workspaces/events.js";
import { requirePresent, workspaceRow } from "../workspaces/rows.js";
import { checkValue, chooseTerms, keptTerms, secretOf, shownColumns, termsOf, tidy } from "./terms.js";
import type { Vault } from "./vault.js";

const ofAccount = (db: Db, accountId: string) => db.selectFrom("secrets").where("account_id", "=", accountId);

const ofWorkspace = (db: Db, workspaceId: string) =>
  db
    .selectFrom("secrets")
    .innerJoin("grants", "secret_id", "id")
    .where("workspace_id", "=", workspaceId)
    .orderBy("name");

const named = (db: Db, accountId: string, name: string) =>
  ofAccount(db, accountId).selectAll().where("name", "=", name).executeTakeFirst();

export function grantedTo(db: Db, workspaceId: string): Promise<SecretRow[]> {
  return ofWorkspace(db, workspaceId).selectAll("secrets").execute();
}

/** An account's secrets, and which workspaces have them. Nothing here gives a value back. */
export class Secrets {
  constructor(
    private readonly store: Store,
    private readonly vault: Vault,
    /** Brings the account's running workspaces in step with the rows. */
    private readonly refresh: (accountId: string) => Promise<void>,
  ) {}

  /** Replacing a secret keeps its grants, its placeholder and the terms that are left out. */
  add(principal: Principal, request: z.output<typeof SecretRequest>): Promise<Secret> {
    const { accountId: account_id } = principal;
    const { name } = request;
    return this.change(account_id, async (db) => {
      const old = await named(db, account_id, name);
      const { count } = await ofAccount(db, account_id)
        .select(db.fn.countAll<number>().as("count"))
        .executeTakeFirstOrThrow();
      if (old && !request.replace) throw refusal("secret_exists", { detail: `A secret is called ${name} already.` });
      if (!old && count >= limits.secrets)
        throw refusal("entitlement_limit", { max_secrets: limits.secrets, remedy: "Remove a secret first." });
      const terms = old ? keptTerms(request, termsOf(old)) : chooseTerms(request);
      if (old && termsOf(old).kind === "brokered" && terms.kind === "written") {
        const remedy = "Remove it, add it again, and grant it to those workspaces that may read it.";
        throw refusal("invalid_secret", {
          detail: `${name} is brokered, and replacing it would let its workspaces read it.`,
          remedy,
        });
      }
      const fresh = {
        id: newId("sec"),
        account_id,
        name,
        placeholder: `coppice_placeholder_${randomText(24)}`,
        created_at_ms: Date.now(),
      };
      const base = old ?? fresh;
      const row = {
        ...base,
        terms: JSON.stringify(terms),
        rotated_at_ms: old ? Date.now() : null,
        ...this.stored(principal, base.id, request, terms),
      };
      await db
        .insertInto("secrets")
        .values(row)
        .onConflict((conflict) => conflict.column("id").doUpdateSet(row))
        .execute();
      if (old) await recordReplacement(db, old, terms);
      return row;
    });
  }

  rotate(principal: Principal, name: string, source: SecretSource): Promise<Secret> {
    return this.change(principal.accountId, async (db) => {
      const old = await find(db, principal.accountId, name);
      const changes = { ...this.stored(principal, old.id, source, termsOf(old)), rotated_at_ms: Date.now() };
      await db.updateTable("secrets").set(changes).where("id", "=", old.id).execute();
      await recordReplacement(db, old, termsOf(old));
      return { ...old, ...changes };
    });
  }

  remove(accountId: string, name: string): Promise<Secret> {
    return this.change(accountId, async (db) => {
      const row = await find(db, accountId, name);
      for (const { workspace_id } of await db
        .deleteFrom("grants")
        .where("secret_id", "=", row.id)
        .returningAll()
        .execute()) {
        await record(db, workspace_id, "secret.revoked", { name });
      }
      await db.deleteFrom("secrets").where("id", "=", row.id).execute();
      return row;
    });
  }

  /** For the workspace and its forks at every depth. Later forks inherit it. */
  setGranted(workspace: WorkspaceRow, name: string, granted: boolean): Promise<Secret> {
    return this.change(workspace.account_id, (db) => this.writeGrant(db, workspace, name, granted));
  }

  /** The rows of `setGranted`, in the caller's transaction. */
  async writeGrant(db: Db, workspace: WorkspaceRow, name: string, granted: boolean): Promise<SecretRow> {
    requirePresent(await workspaceRow(db, workspace.id));
    const row = await find(db, workspace.account_id, name);
    const family = [workspace.id];
    for (const workspace_id of family) {
      const grant = { workspace_id, secret_id: row.id };
      const changed = await (granted
        ? db
            .insertInto("grants")
            .values(grant)
            .onConflict((conflict) => conflict.doNothing())
            .returningAll()
            .execute()
        : db
            .deleteFrom("grants")
            .where((each) => each.and(grant))
            .returningAll()
            .execute());
      if (changed.length > 0) await record(db, workspace_id, granted ? "secret.granted" : "secret.revoked", { name });
      const forks = await db.selectFrom("workspaces").select("id").where("parent_id", "=", workspace_id).execute();
      for (const { id } of forks) family.push(id);
    }
    return row;
  }

  async list(accountId: string): Promise<(Secret & { workspaces: string[] })[]> {
    const { db } = this.store;
    const rows = await ofAccount(db, accountId).select(shownColumns).orderBy("name").execute();
    const holders = await db
      .selectFrom("grants")
      .innerJoin("workspaces", "id", "workspace_id")
      .select(["secret_id", "name"])
      .where("secret_id", "in", ofAccount(db, accountId).select("secrets.id"))
      .where("archived_at_ms", "is", null)
      .orderBy("id")
      .execute();
    const listed = new Map(rows.map((row) => [row.id, { ...secretOf(row), workspaces: [] as string[] }]));
    for (const { secret_id, name } of holders) listed.get(secret_id)?.workspaces.push(name);
    return [...listed.values()];
  }

  async of(workspace: WorkspaceRow): Promise<Secret[]> {
    return (await ofWorkspace(this.store.db, workspace.id).select(shownColumns).execute()).map(secretOf);
  }

  private stored(
    principal: Principal,
    id: string,
    { value, reference }: SecretSource,
    terms: Terms,
  ): Pick<SecretRow, "sealed" | "reference"> {
    if ((value == null) === (reference == null))
      throw refusal("invalid_secret", { detail: "Give either `value` or `reference`." });
    if (reference) authorize(principal, "server.configure");
    const given = reference ? this.vault.follow(reference) : value;
    if (given == null) {
      const remedy = `Name a variable that the server was started with, or a file of up to ${limits.secretBytes} bytes that it can read.`;
      throw refusal("invalid_secret", { detail: "The server finds no value there.", remedy });
    }
    checkValue(tidy(given, terms), terms);
    return reference
      ? { sealed: null, reference: JSON.stringify(reference) }
      : { sealed: this.vault.seal(id, given), reference: null };
  }

  private async change(accountId: string, work: (db: Db) => Promise<SecretRow>): Promise<Secret> {
    const row = await this.store.db.transaction().execute(work);
    await Promise.all([this.refresh(accountId), this.store.durable()]);
    return secretOf(row);
  }
}

/** Tells each workspace that has the secret, if its variables change. A brokered one keeps its placeholder. */
async function recordReplacement(db: Db, old: SecretRow, terms: Terms): Promise<void> {
  const inVariables = ({ kind, hosts, preset, username }: Terms) => JSON.stringify([kind, hosts, preset, username]);
  if (terms.kind === "brokered" && inVariables(terms) === inVariables(termsOf(old))) return;
  const grants = await db.selectFrom("grants").select("workspace_id").where("secret_id", "=", old.id).execute();
  for (const { workspace_id } of grants) await record(db, workspace_id, "secret.replaced", { name: old.name });
}

async function find(db: Db, accountId: string, name: string): Promise<SecretRow> {
  const row = await named(db, accountId, name);
  if (row) return row;
  // The name is not repeated, in case it is a value that was put in the wrong place.
  throw refusal("secret_not_found", {
    detail: usualName.test(name) ? `No secret is called ${name}.` : "No secret has that name.",
  });
}

const usualName = /^[A-Z][A-Z0-9_]{0,63}$/;
