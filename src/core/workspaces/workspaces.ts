import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { hostImage } from "../../contract/image-terms.js";
import { isPattern, matches } from "../../contract/patterns.js";
import { idPattern } from "../../contract/workspaces.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { Guests } from "../../sandbox/machine.js";
import type { Principal } from "../accounts/principal.js";
import { newId } from "../ids.js";
import { footingOf } from "../images/profile.js";
import type { Footing } from "../images/rows.js";
import type { Admission } from "../plans/admission.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "./events.js";
import type { Lifecycle } from "./lifecycle.js";
import { madeUpName, numberedNames, requireFreeName } from "./names.js";
import { byId, requireLive, workspaceRow, workspacesOf } from "./rows.js";
import { findSnapshot } from "./snapshots.js";

type Inherited = Pick<
  WorkspaceRow,
  "account_id" | "parent_id" | "key_id" | "head_snapshot_id" | "network" | "code_summary" | "code_snapshot_id"
> &
  Footing;

/** Makes and finds workspaces. A new one, fork or not, is only a row until its first use. */
export class Workspaces {
  constructor(
    private readonly store: Store,
    private readonly guests: Guests,
    private readonly lifecycle: Lifecycle,
    private readonly admission: Admission,
  ) {}

  /** By id, or by name: a live workspace before an archived one, and then the newest. */
  async find(accountId: string, idOrName: string): Promise<WorkspaceRow> {
    const row = await this.store.db
      .selectFrom("workspaces")
      .selectAll()
      .where("account_id", "=", accountId)
      .where("deleted_at_ms", "is", null)
      .where(idPattern.test(idOrName) ? "id" : "name", "=", idOrName)
      .orderBy((row) => row("archived_at_ms", "is", null), "desc")
      .orderBy("id", "desc")
      .limit(1)
      .executeTakeFirst();
    if (row) return row;
    const quoted = JSON.stringify(textStart(idOrName, 80));
    if (!isPattern(idOrName)) throw refusal("workspace_not_found", { detail: `No workspace is called ${quoted}.` });
    throw refusal("workspace_not_found", {
      detail: `This takes one workspace, and ${quoted} is a pattern or a list.`,
      remedy: "Give one workspace's name or id.",
    });
  }

  /** The newest archived workspace of this one's name. */
  archivedNamesake({ account_id, name }: WorkspaceRow): Promise<WorkspaceRow | undefined> {
    return this.store.db
      .selectFrom("workspaces")
      .selectAll()
      .where((row) => row.and({ account_id, name }))
      .where("archived_at_ms", "is not", null)
      .orderBy("archived_at_ms", "desc")
      .executeTakeFirst();
  }

  /** The live workspaces that comma-separated names, ids and patterns stand for, oldest first within each. */
  async match(principal: Principal, patterns: string): Promise<WorkspaceRow[]> {
    const live = workspacesOf(this.store.db, principal).selectAll().where("archived_at_ms", "is", null);
    const found = new Map<string, WorkspaceRow>();
    for (const pattern of new Set(patterns.split(",").map((text) => text.trim()))) {
      // What stands before the first wildcard narrows the search to a stretch of the index of names.
      const [stem = ""] = pattern.split(/[*?]/);
      const near = idPattern.test(pattern)
        ? live.where("id", "=", pattern)
        : live.where((row) => row.between("name", stem, stem === pattern ? stem : `${stem}~`));
      const some = (await near.execute()).filter(({ id, name }) => id === pattern || matches(pattern, name));
      if (some.length === 0) {
        const detail = `No live workspace matches ${JSON.stringify(textStart(pattern, 80))}.`;
        throw refusal("workspace_not_found", { detail });
      }
      for (const row of some.sort(byId)) found.set(row.id, row);
    }
    return [...found.values()];
  }

  /** `fill` adds to the new workspace, in the same transaction. */
  create(
    accountId: string,
    name = madeUpName(),
    fill?: (db: Db, workspace: WorkspaceRow) => Promise<void>,
  ): Promise<WorkspaceRow> {
    const image_fingerprint = this.guests.imageFingerprint();
    const image = { network: null, image: hostImage, image_fingerprint, image_layer: null, profile: null };
    return this.store.db.transaction().execute(async (db) => {
      await requireFreeName(db, accountId, name);
      await this.admission.requireRoom(db, accountId);
      const workspace = await insert(db, name, {
        account_id: accountId,
        parent_id: null,
        key_id: null,
        head_snapshot_id: null,
        code_summary: null,
        code_snapshot_id: null,
        ...image,
      });
      if (!fill) return workspace;
      await fill(db, workspace);
      return workspaceRow(db, workspace.id);
    });
  }

  /** With a `count`, or with no `name`, forks are numbered. All are of one instant, and all are made or none. */
  async fork(
    source: WorkspaceRow,
    { name, count, snapshot, keyId }: { name?: string; count?: number; snapshot?: string; keyId?: string },
  ): Promise<WorkspaceRow[]> {
    const exact = count === undefined ? name : undefined;
    const chooseNames = async (db: Db) => {
      await this.admission.requireRoom(db, source.account_id, count);
      if (exact === undefined) return numberedNames(db, source.account_id, name ?? source.name, count ?? 1);
      await requireFreeName(db, source.account_id, exact);
      return [exact];
    };
    // First, so that a refusal leaves no snapshot behind.
    await chooseNames(this.store.db);
    const make = ({ id: parent_id }: WorkspaceRow) =>
      this.store.db.transaction().execute(async (db) => {
        crashPoint("fork-snapshotted");
        const parent = requireLive(await workspaceRow(db, parent_id));
        const head_snapshot_id =
          snapshot === undefined ? parent.head_snapshot_id : (await findSnapshot(db, parent, snapshot)).id;
        const rows = await insertForks(db, parent, await chooseNames(db), { head_snapshot_id, key_id: keyId ?? null });
        await record(db, parent_id, "forked", { snapshot_id: head_snapshot_id, forks: rows.map(({ id }) => id) });
        return rows;
      });
    const forks = await (snapshot === undefined
      ? this.lifecycle.withFreshHead(requireLive(source).id, { cause: "fork" }, make)
      : make(source));
    await this.store.durable();
    return forks;
  }
}

/** Each gets its parent's image, network policy, services, secrets and figures of code. */
export async function insertForks(
  db: Db,
  parent: WorkspaceRow,
  names: string[],
  own: Pick<WorkspaceRow, "head_snapshot_id" | "key_id">,
): Promise<WorkspaceRow[]> {
  const { id: parent_id, account_id, network, code_summary, code_snapshot_id } = parent;
  const inherited = { account_id, parent_id, network, code_summary, code_snapshot_id };
  const services = await db.selectFrom("services").selectAll().where("workspace_id", "=", parent_id).execute();
  const grants = await db.selectFrom("grants").selectAll().where("workspace_id", "=", parent_id).execute();
  const rows: WorkspaceRow[] = [];
  for (const name of names) {
    const fork = await insert(db, name, { ...inherited, ...own, ...footingOf(parent) });
    for (const service of services)
      await db
        .insertInto("services")
        .values({ ...service, workspace_id: fork.id })
        .execute();
    for (const grant of grants)
      await db
        .insertInto("grants")
        .values({ ...grant, workspace_id: fork.id })
        .execute();
    rows.push(fork);
  }
  return rows;
}

async function insert(db: Db, name: string, inherited: Inherited): Promise<WorkspaceRow> {
  const fresh = {
    fencing_token: 0,
    log_seq: 0,
    created_at_ms: Date.now(),
    used_at_ms: null,
    archived_at_ms: null,
    deleted_at_ms: null,
  };
  const row = { id: newId("ws"), name, origin_snapshot_id: inherited.head_snapshot_id, ...inherited, ...fresh };
  await db.insertInto("workspaces").values(row).execute();
  const { parent_id, head_snapshot_id: snapshot_id } = inherited;
  return { ...row, log_seq: await record(db, row.id, "created", parent_id ? { parent_id, snapshot_id } : {}) };
}
