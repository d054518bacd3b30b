import { refusal } from "../../contract/errors.js";
import { idPattern } from "../../contract/workspaces.js";
import type { Guests } from "../../sandbox/machine.js";
import { newId } from "../ids.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "./events.js";
import type { Lifecycle } from "./lifecycle.js";
import { madeUpName, numberedNames, requireFreeName } from "./names.js";
import { requireLive } from "./rows.js";

type Inherited = Pick<WorkspaceRow, "account_id" | "parent_id" | "head_snapshot_id" | "image" | "image_fingerprint">;

/** Makes and finds workspaces. A new one, fork or not, is only a row until its first use. */
export class Workspaces {
  constructor(
    private readonly store: Store,
    private readonly guests: Guests,
    private readonly lifecycle: Lifecycle,
  ) {}

  /** By id, or by name: a live workspace before an archived one, and then the newest. */
  async find(accountId: string, idOrName: string): Promise<WorkspaceRow> {
    const row = await this.store.db
      .selectFrom("workspaces")
      .selectAll()
      .where("account_id", "=", accountId)
      .where(idPattern.test(idOrName) ? "id" : "name", "=", idOrName)
      .orderBy((row) => row("archived_at_ms", "is", null), "desc")
      .orderBy("id", "desc")
      .limit(1)
      .executeTakeFirst();
    if (row) return row;
    throw refusal("workspace_not_found", {
      detail: `No workspace is called ${JSON.stringify(idOrName.slice(0, 80))}.`,
    });
  }

  create(accountId: string, name = madeUpName()): Promise<WorkspaceRow> {
    const image = { image: "host", image_fingerprint: this.guests.imageFingerprint() };
    return this.store.db.transaction().execute(async (db) => {
      await requireFreeName(db, accountId, name);
      return insert(db, name, { account_id: accountId, parent_id: null, head_snapshot_id: null, ...image });
    });
  }

  /** With a `count`, or with no `name`, forks are numbered. All are of one instant, and all are made or none. */
  async fork(source: WorkspaceRow, name: string | undefined, count: number | undefined): Promise<WorkspaceRow[]> {
    const exact = count === undefined ? name : undefined;
    const chooseNames = async (db: Db) => {
      if (exact === undefined) return numberedNames(db, source.account_id, name ?? source.name, count ?? 1);
      await requireFreeName(db, source.account_id, exact);
      return [exact];
    };
    // First, so that a refusal leaves no snapshot behind.
    await chooseNames(this.store.db);
    const forks = await this.lifecycle.withFreshHead(requireLive(source).id, (parent) =>
      this.store.db.transaction().execute(async (db) => {
        const { account_id, head_snapshot_id, image, image_fingerprint } = parent;
        const rows: WorkspaceRow[] = [];
        for (const name of await chooseNames(db)) {
          rows.push(
            await insert(db, name, { account_id, parent_id: parent.id, head_snapshot_id, image, image_fingerprint }),
          );
        }
        await record(db, parent.id, "forked", { snapshot_id: head_snapshot_id, forks: rows.map(({ id }) => id) });
        return rows;
      }),
    );
    await this.store.durable();
    return forks;
  }
}

async function insert(db: Db, name: string, inherited: Inherited): Promise<WorkspaceRow> {
  const fresh = { fencing_token: 0, log_seq: 0, created_at_ms: Date.now(), archived_at_ms: null };
  const row = { id: newId("ws"), name, ...inherited, ...fresh };
  await db.insertInto("workspaces").values(row).execute();
  const { parent_id, head_snapshot_id: snapshot_id } = inherited;
  return { ...row, log_seq: await record(db, row.id, "created", parent_id ? { parent_id, snapshot_id } : {}) };
}
