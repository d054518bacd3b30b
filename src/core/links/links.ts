import { refusal } from "../../contract/errors.js";
import { linkAccesses } from "../../contract/link-terms.js";
import type { LinkTerms } from "../../contract/links.js";
import type { Ports } from "../../sandbox/machine.js";
import { authorize, type Principal } from "../accounts/principal.js";
import type { Bus } from "../bus.js";
import { whenExpired } from "../expiry.js";
import { newId, randomText } from "../ids.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "../workspaces/events.js";
import { requireLive, requirePresent, workspaceRow } from "../workspaces/rows.js";
import { requireDiallable } from "./dialler.js";
import type { LinkRow } from "./rows.js";

export interface OpenLink {
  link: LinkRow;
  workspace: WorkspaceRow;
}

const openLinks = (db: Db) =>
  db
    .selectFrom("links")
    .selectAll()
    .where("revoked_at_ms", "is", null)
    .where((row) => row("expires_at_ms", "is", null).or("expires_at_ms", ">", Date.now()));

const openAt = (db: Db, workspace_id: string, port: number) =>
  openLinks(db)
    .where((row) => row.and({ workspace_id, port }))
    .executeTakeFirst();

const noLinkAt = (name: string, port: number) =>
  refusal("port_share_not_found", { detail: `Port ${port} of ${name} has no open link.` });

/** Decides every visit. No `visitor` is someone who has not signed in. @throws the refusal. */
export function authorizeVisit({ link, workspace }: OpenLink, visitor: Principal | undefined): void {
  if (link.access === "public") return;
  if (!visitor) {
    const remedy =
      "In a browser, open the link in a tab to sign in. From a script, send a credential in X-Coppice-Token.";
    throw refusal("no_authority", { detail: "This link is for visitors who are signed in.", remedy });
  }
  if (link.access === "private" && visitor.accountId !== workspace.account_id) {
    throw refusal("link_private", { detail: "You are signed in, but only the link's owner can open it." });
  }
  authorize(visitor, "link.visit", workspace);
}

/** A link is an address for one port of one workspace. Forks do not inherit it. */
export class Links {
  constructor(
    private readonly store: Store,
    private readonly ports: Ports,
    private readonly bus: Bus,
  ) {}

  /** The port's link. One that is open keeps its address, and each of its terms that is not given. */
  async open(
    workspace: WorkspaceRow,
    port: number,
    { access, expires_in_ms }: LinkTerms,
    by?: Principal,
  ): Promise<LinkRow> {
    const workspace_id = requireLive(workspace).id;
    requireDiallable(this.ports, port);
    const terms = {
      ...(access && { access }),
      ...(expires_in_ms !== undefined && { expires_at_ms: expires_in_ms && Date.now() + expires_in_ms }),
    };
    const hasTerms = Object.keys(terms).length > 0;
    const link = await this.store.db.transaction().execute(async (db) => {
      requirePresent(await workspaceRow(db, workspace_id));
      const open = await openAt(db, workspace_id, port);
      if (by?.isInGuest) requireNoWider(open, terms);
      if (!open) return insertLink(db, { workspace_id, port, ...terms });
      if (!hasTerms) return open;
      await db.updateTable("links").set(terms).where("id", "=", open.id).execute();
      await record(db, workspace_id, "link.changed", { port, ...terms });
      return { ...open, ...terms };
    });
    if (hasTerms) {
      this.bus.publish("link.changed", link.token, null);
      await this.store.durable();
    }
    return link;
  }

  list({ id }: WorkspaceRow): Promise<LinkRow[]> {
    return openLinks(this.store.db).where("workspace_id", "=", id).orderBy("id").execute();
  }

  ofAll(workspaceIds: string[]): Promise<LinkRow[]> {
    return openLinks(this.store.db).where("workspace_id", "in", workspaceIds).orderBy("id").execute();
  }

  async at({ id, name }: WorkspaceRow, port: number): Promise<LinkRow> {
    const link = await openAt(this.store.db, id, port);
    if (link) return link;
    throw noLinkAt(name, port);
  }

  async revoke({ id: workspace_id, name }: WorkspaceRow, port: number): Promise<LinkRow> {
    const link = await this.store.db.transaction().execute(async (db) => {
      const open = await openAt(db, workspace_id, port);
      if (!open) throw noLinkAt(name, port);
      await db.updateTable("links").set({ revoked_at_ms: Date.now() }).where("id", "=", open.id).execute();
      await record(db, workspace_id, "link.revoked", { port });
      return open;
    });
    this.bus.publish("link.revoked", link.token, null);
    await this.store.durable();
    return link;
  }

  async find(token: string): Promise<OpenLink> {
    const link = await openLinks(this.store.db).where("token", "=", token).executeTakeFirst();
    if (link) return { link, workspace: await workspaceRow(this.store.db, link.workspace_id) };
    const remedy = "Ask whoever gave it to you for a new one.";
    throw refusal("port_share_not_found", { detail: "This link was revoked, has expired, or never existed.", remedy });
  }

  /** Calls `heard` as soon as the link is changed or revoked. Returns the function that stops listening. */
  onChange(token: string, heard: () => void): () => void {
    const stops = (["link.changed", "link.revoked"] as const).map((topic) => this.bus.subscribe(topic, token, heard));
    return () => {
      for (const stop of stops) stop();
    };
  }

  /** Calls `end` once the link no longer admits the visitor; soon, if that is so already. Returns what stops watching. */
  whenClosedTo(token: string, visitor: Principal | undefined, end: () => void): () => void {
    const expiresAtMs = async () => {
      const found = await this.find(token);
      authorizeVisit(found, visitor);
      return found.link.expires_at_ms;
    };
    return whenExpired({ expiresAtMs, onChange: (changed) => this.onChange(token, changed) }, end);
  }
}

/** A public link is a way out that no network policy closes, and an open link's terms are what a person chose. */
function requireNoWider(open: LinkRow | undefined, { access, expires_at_ms }: Partial<LinkRow>): void {
  const opensUp =
    access !== undefined && linkAccesses.indexOf(access) > linkAccesses.indexOf(open?.access ?? "signed_in");
  const never = Number.POSITIVE_INFINITY;
  const lastsLonger = expires_at_ms !== undefined && (expires_at_ms ?? never) > (open?.expires_at_ms ?? never);
  if (!opensUp && !lastsLonger) return;
  throw refusal("not_authorized", {
    detail: "A terminal's token cannot make a link public, open it to more people, or make it last longer.",
    remedy: "Ask the user to do that, with `coppice expose` or in the dashboard.",
  });
}

async function insertLink(db: Db, fields: Pick<LinkRow, "workspace_id" | "port"> & Partial<LinkRow>): Promise<LinkRow> {
  const { workspace_id, port } = fields;
  // An expired link still holds the port's place in the index of open ones.
  await db
    .updateTable("links")
    .set((row) => ({ revoked_at_ms: row.ref("expires_at_ms") }))
    .where((row) => row.and({ workspace_id, port, revoked_at_ms: null }))
    .execute();
  const link: LinkRow = {
    id: newId("link"),
    token: randomText(26),
    access: "signed_in",
    expires_at_ms: null,
    created_at_ms: Date.now(),
    revoked_at_ms: null,
    ...fields,
  };
  await db.insertInto("links").values(link).execute();
  await record(db, workspace_id, "link.opened", { port, access: link.access });
  return link;
}
