import { refusal } from "../../contract/errors.js";
import { imageLimits } from "../../contract/image-refusals.js";
import type { Template } from "../../contract/images.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Fleet } from "../../sandbox/fleet.js";
import type { Disks } from "../../sandbox/machine.js";
import { forOthers } from "../images/profile.js";
import type { TemplateRow } from "../images/rows.js";
import type { DiskWatch } from "../plans/disk-watch.js";
import type { Vault } from "../secrets/vault.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { type Layers, layersOf } from "../workspaces/layers.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { requireLive, workspaceRow } from "../workspaces/rows.js";
import {
  deleteTemplate,
  findTemplate,
  nameFor,
  type OwnedTemplate,
  servicesIn,
  templateFrom,
  templatesFor,
  updateTemplate,
} from "./rows.js";
import { foundIn, valuesToSeek } from "./secret-scan.js";

interface Parts {
  store: Store;
  disks: Disks;
  fleet: Fleet | undefined;
  lifecycle: Lifecycle;
  layers: Layers;
  vault: Vault;
  disk: DiskWatch;
}

interface Sharing {
  shared?: boolean | null | undefined;
  /** Share it whatever it holds. */
  force?: boolean | null | undefined;
}

interface Saving extends Sharing {
  name: string;
  description?: string | null | undefined;
  replace?: boolean | null | undefined;
}

function templateOf(accountId: string, row: OwnedTemplate): Template {
  const { owner, description, image, created_at_ms } = row;
  return {
    name: nameFor(accountId, row),
    owner,
    own: row.account_id === accountId,
    shared: row.shared === 1,
    cache: row.cache_key !== null,
    description,
    image,
    services: servicesIn(row).map(({ name }) => name),
    secrets: JSON.parse(row.secrets),
    created_at_ms,
  };
}

/** Snapshots with a name, which outlive their workspace and which new ones start from. */
export class Templates {
  constructor(private readonly parts: Parts) {}

  async list(accountId: string): Promise<Template[]> {
    return (await templatesFor(this.parts.store.db, accountId).execute()).map((row) => templateOf(accountId, row));
  }

  /** One that is replaced stays shared, and keeps its description, unless those are given. */
  async save(workspace: WorkspaceRow, { name, description, shared, replace, force }: Saving): Promise<Template> {
    const { store, lifecycle, layers } = this.parts;
    const { id, account_id } = requireLive(workspace);
    const requirePlace = async (db: Db) => {
      const own = db.selectFrom("templates").where("account_id", "=", account_id);
      const all = await own.select(["name", "shared", "description"]).execute();
      const old = all.find((row) => row.name === name);
      if (old && !replace) throw refusal("template_exists", { detail: `A template is called "${name}" already.` });
      if (!old && all.length >= imageLimits.templates)
        throw refusal("entitlement_limit", {
          max_templates: imageLimits.templates,
          remedy: "Remove a template first.",
        });
      return old;
    };
    const old = await requirePlace(store.db);
    const { row, unpin } = await lifecycle.withFreshHead(id, { cause: "template", label: name }, async (fresh) => {
      // A template's chain is never merged later, so it must be short now.
      if (fresh.head_snapshot_id) await layers.shorten(fresh.head_snapshot_id);
      return store.db.transaction().execute(async (db) => {
        const row = await templateFrom(db, requireLive(await workspaceRow(db, id)), name);
        return { row, unpin: this.pin(row) };
      });
    });
    crashPoint("template-snapshotted");
    try {
      row.shared = (shared ?? old?.shared) ? 1 : 0;
      row.description = description ?? old?.description ?? null;
      if (row.shared && !force) await this.requireNoSecret(row);
      // A template has no earlier snapshot to come back from.
      await this.parts.fleet?.makeDurable(layersOf(row));
      if (this.parts.fleet?.lacksFiles(layersOf(row))) {
        throw refusal("invalid_request", {
          detail: `${workspace.name} has paths of over 3,700 bytes, which the template would lack on other nodes.`,
          remedy: "Take them out with `coppice prune`, and save the template again.",
        });
      }
      await store.db.transaction().execute(async (db) => {
        await requirePlace(db);
        await deleteTemplate(db, row);
        crashPoint("template-replacing");
        await db.insertInto("templates").values(row).execute();
      });
    } finally {
      unpin();
    }
    await store.durable();
    return templateOf(account_id, await findTemplate(store.db, account_id, name));
  }

  async share(accountId: string, name: string, { shared, force }: Sharing): Promise<Template> {
    const { store } = this.parts;
    const { row, unpin } = await store.db.transaction().execute(async (db) => {
      const row = await this.own(db, accountId, name);
      return { row, unpin: this.pin(row) };
    });
    if (shared && !force) await this.requireNoSecret(row).finally(unpin);
    else unpin();
    const changes = { shared: shared ? (1 as const) : (0 as const), cache_key: null };
    await store.db.transaction().execute(async (db) => {
      if ((await this.own(db, accountId, name)).created_at_ms !== row.created_at_ms)
        throw refusal("template_exists", { detail: "The template was replaced meanwhile.", remedy: "Try again." });
      await updateTemplate(db, row, changes);
    });
    await store.durable();
    return templateOf(accountId, { ...row, ...changes });
  }

  /** Workspaces that were made from it stay whole. */
  async remove(accountId: string, name: string): Promise<Template> {
    const { store, layers, disk } = this.parts;
    const row = await this.own(store.db, accountId, name);
    await deleteTemplate(store.db, row);
    await store.durable();
    crashPoint("template-removed");
    await layers.collectSoon();
    await disk.settle(accountId);
    return templateOf(accountId, row);
  }

  private async own(db: Db, accountId: string, name: string): Promise<OwnedTemplate> {
    const row = await findTemplate(db, accountId, name);
    if (row.account_id === accountId) return row;
    const remedy = "Only its owner can change it. Create a workspace from it, and save that as a template of your own.";
    throw refusal("not_authorized", { detail: `The template is ${row.owner}'s.`, remedy });
  }

  private pin(row: TemplateRow): () => void {
    return this.parts.layers.pin([...layersOf(row), row.image_layer ?? ""]);
  }

  private async requireNoSecret(row: TemplateRow): Promise<void> {
    const { store, vault, disks } = this.parts;
    const secrets = await store.db.selectFrom("secrets").selectAll().where("account_id", "=", row.account_id).execute();
    const sought = valuesToSeek(row, secrets, vault);
    if (sought.length === 0) return;
    const places = {
      "services or variables": () => [
        Buffer.from(`${servicesIn(row).map(({ command }) => command)} ${forOthers(row).profile}`),
      ],
      files: () => disks.pack(layersOf(row), row.image_layer),
    };
    for (const [place, bytes] of Object.entries(places)) {
      const secret = await foundIn(bytes(), sought);
      if (secret) {
        const detail = `The value of ${secret} is in the template's ${place}.`;
        throw refusal("template_holds_secret", { detail });
      }
    }
  }
}
