import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { footingOf, forOthers } from "../images/profile.js";
import type { TemplateRow } from "../images/rows.js";
import { servicesOf } from "../services/runner.js";
import type { Db, ServiceRow, WorkspaceRow } from "../store/schema.js";
import { layersOf, layersOfSnapshot } from "../workspaces/layers.js";
import { setFooting } from "../workspaces/rows.js";
import { addSnapshot } from "../workspaces/snapshots.js";

export type OwnedTemplate = TemplateRow & { owner: string };
type Named = Pick<TemplateRow, "account_id" | "name">;

/** The account's own, and those that the others share. */
export function templatesFor(db: Db, accountId: string) {
  return db
    .selectFrom("templates")
    .innerJoin("accounts", "accounts.id", "account_id")
    .selectAll("templates")
    .select("accounts.name as owner")
    .where((row) => row("account_id", "=", accountId).or(row("shared", "=", 1).and("disabled_at_ms", "is", null)))
    .orderBy("templates.name")
    .orderBy("accounts.name");
}

export const nameFor = (accountId: string, { account_id, owner, name }: OwnedTemplate) =>
  account_id === accountId ? name : `${owner}/${name}`;

/**
 * `USER/NAME`, or a bare name: the account's own, or else the only one that an administrator shares. Anyone can share a
 * template under any name, and its programs get the new workspace's secrets and code.
 */
export async function findTemplate(db: Db, accountId: string, given: string): Promise<OwnedTemplate> {
  const cut = given.lastIndexOf("/");
  const named = templatesFor(db, accountId).where("templates.name", "=", given.slice(cut + 1));
  const all = await (cut < 0 ? named : named.where("accounts.name", "=", given.slice(0, cut))).execute();
  const own = all.find((row) => row.account_id === accountId);
  const trusted = cut < 0 && !own ? await named.where("accounts.administrator", "=", 1).execute() : all;
  const found = own ?? (trusted.length === 1 && trusted[0]);
  if (found) return found;
  const choices = all.slice(0, 20).map((row) => nameFor(accountId, row));
  const detail =
    choices.length > 0
      ? `You have no template of that name. To use one that another account shares, give its full name: ${choices.join(", ")}.`
      : undefined;
  throw refusal("template_not_found", {
    detail: detail ?? `No template is called ${JSON.stringify(textStart(given, 200))}.`,
  });
}

export const deleteTemplate = (db: Db, { account_id, name }: Named) =>
  db
    .deleteFrom("templates")
    .where((row) => row.and({ account_id, name }))
    .execute();

export const updateTemplate = (db: Db, { account_id, name }: Named, changes: Partial<TemplateRow>) =>
  db
    .updateTable("templates")
    .set(changes)
    .where((row) => row.and({ account_id, name }))
    .execute();

/** What a template takes from the workspace's head snapshot. Call it in a transaction. */
export async function templateFrom(db: Db, workspace: WorkspaceRow, name: string): Promise<TemplateRow> {
  const { id, account_id, network, head_snapshot_id } = workspace;
  const services = (await servicesOf(db, id).execute()).map(({ name, command, port }) => ({ name, command, port }));
  const granted = db.selectFrom("secrets").innerJoin("grants", "secret_id", "id").where("workspace_id", "=", id);
  const secrets = (await granted.select("name").orderBy("name").execute()).map((row) => row.name);
  return {
    ...footingOf(workspace),
    ...{ description: null, shared: 0, cache_key: null, commit_id: null, setup: null },
    account_id,
    name,
    network,
    layers: JSON.stringify(await layersOfSnapshot(db, head_snapshot_id)),
    services: JSON.stringify(services),
    secrets: JSON.stringify(secrets),
    created_at_ms: Date.now(),
    used_at_ms: Date.now(),
  };
}

export const servicesIn = (template: TemplateRow): Omit<ServiceRow, "workspace_id">[] => JSON.parse(template.services);

/** Gives an empty workspace the template's image, files and services. Call it in the transaction that read the template. */
export async function startFrom(db: Db, { id, account_id }: WorkspaceRow, template: TemplateRow): Promise<void> {
  await setFooting(db, id, template.account_id === account_id ? footingOf(template) : forOthers(template));
  await addSnapshot(db, id, layersOf(template), { cause: "template", label: template.name });
  for (const service of servicesIn(template)) {
    await db
      .insertInto("services")
      .values({ ...service, workspace_id: id })
      .execute();
  }
}
