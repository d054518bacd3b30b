import { refusal } from "../../contract/errors.js";
import type { Ports } from "../../sandbox/machine.js";
import type { Bus } from "../bus.js";
import { newId, randomText } from "../ids.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "../workspaces/events.js";
import { requireLive, workspaceRow } from "../workspaces/rows.js";
import type { LinkRow } from "./rows.js";

const openLinks = (db: Db) => db.selectFrom("links").selectAll().where("revoked_at_ms", "is", null);

/** A link is an address for one port of one workspace. Forks do not inherit it. */
export class Links {
  constructor(
    private readonly store: Store,
    private readonly ports: Ports,
    private readonly bus: Bus,
  ) {}

  async open(workspace: WorkspaceRow, port: number): Promise<LinkRow> {
    const workspace_id = requireLive(workspace).id;
    if (this.ports.isReserved(port)) {
      const detail = `In workspaces, port ${port} is a way out to the server's machine.`;
      throw refusal("invalid_port", { detail, remedy: "Have the app listen on another port." });
    }
    return this.store.db.transaction().execute(async (db) => {
      const open = await openLinks(db)
        .where((row) => row.and({ workspace_id, port }))
        .executeTakeFirst();
      if (open) return open;
      const link = {
        id: newId("link"),
        token: randomText(26),
        workspace_id,
        port,
        created_at_ms: Date.now(),
        revoked_at_ms: null,
      };
      await db.insertInto("links").values(link).execute();
      await record(db, workspace_id, "link.opened", { port });
      return link;
    });
  }

  list({ id }: WorkspaceRow): Promise<LinkRow[]> {
    return openLinks(this.store.db).where("workspace_id", "=", id).orderBy("id").execute();
  }

  async revoke({ id: workspace_id, name }: WorkspaceRow, port: number): Promise<LinkRow> {
    const link = await this.store.db.transaction().execute(async (db) => {
      const revoked = await db
        .updateTable("links")
        .set({ revoked_at_ms: Date.now() })
        .where((row) => row.and({ workspace_id, port }))
        .where("revoked_at_ms", "is", null)
        .returningAll()
        .executeTakeFirst();
      if (!revoked) throw refusal("port_share_not_found", { detail: `Port ${port} of ${name} has no open link.` });
      await record(db, workspace_id, "link.revoked", { port });
      return revoked;
    });
    this.bus.publish("link.revoked", link.token, null);
    await this.store.durable();
    return link;
  }

  async find(token: string): Promise<{ link: LinkRow; workspace: WorkspaceRow }> {
    const link = await openLinks(this.store.db).where("token", "=", token).executeTakeFirst();
    if (link) return { link, workspace: await workspaceRow(this.store.db, link.workspace_id) };
    const remedy = "Ask the workspace's owner for a new one, made with `coppice expose NAME PORT`.";
    throw refusal("port_share_not_found", { detail: "This link was revoked, or never existed.", remedy });
  }
}
