import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import type { OpenedSession, Session, SessionRequest } from "../../contract/gateway.js";
import type { Credentials } from "../accounts/credentials.js";
import { authorize, narrowed, type Principal } from "../accounts/principal.js";
import { hashOf, newToken } from "../accounts/tokens.js";
import type { Bus } from "../bus.js";
import { newId } from "../ids.js";
import type { Db, SessionRow } from "../store/schema.js";
import type { Workspaces } from "../workspaces/workspaces.js";

export const sessionPrefix = "cpm_";
/** Commands start there anyway, where it exists. */
const defaultCwd = "/root/work";

export interface SessionLimits {
  idleMs: number;
  perAccount: number;
}

const withRevocation = (db: Db) =>
  db
    .selectFrom("sessions")
    .innerJoin("credentials", "credentials.id", "credential_id")
    .selectAll("sessions")
    .select("revoked_at_ms");

/** MCP sessions. One is idle while it has no call in flight and no reader of its events. */
export class Sessions {
  private readonly holds = new Map<string, number>();

  constructor(
    private readonly db: Db,
    private readonly credentials: Credentials,
    private readonly workspaces: Workspaces,
    private readonly bus: Bus,
    private readonly limits: SessionLimits,
  ) {}

  async open(opener: Principal, { cwd, label, workspace: named }: SessionRequest): Promise<OpenedSession> {
    const workspace = named == null ? undefined : await this.workspaces.find(opener.accountId, named);
    authorize(opener, "session.open", workspace);
    await this.review();
    const [token, now] = [newToken(sessionPrefix), Date.now()];
    const workspace_id = workspace?.id ?? opener.workspaceId ?? null;
    const row: SessionRow = {
      id: newId("ses"),
      hash: hashOf(token),
      account_id: opener.accountId,
      credential_id: opener.credentialId,
      // A fork would be a second workspace.
      actions: JSON.stringify(opener.actions.filter((action) => !workspace_id || action !== "workspace.fork")),
      workspace_id,
      cwd: cwd ?? defaultCwd,
      label: label ?? null,
      created_at_ms: now,
      used_at_ms: now,
      expires_at_ms: opener.expiresAtMs ?? null,
    };
    await this.db.transaction().execute(async (db) => {
      const { sessions } = await db
        .selectFrom("sessions")
        .select(({ fn }) => fn.countAll<number>().as("sessions"))
        .where("account_id", "=", row.account_id)
        .executeTakeFirstOrThrow();
      if (sessions >= this.limits.perAccount)
        throw refusal("session_limit", { max_sessions: this.limits.perAccount, sessions });
      await db.insertInto("sessions").values(row).execute();
    });
    return { session_id: row.id, token, cwd: row.cwd };
  }

  /** The session that a token opens. It must be the session `id`, if that is given. */
  async byToken(token: string | undefined, id?: string): Promise<SessionRow> {
    const row = await this.live("hash", hashOf(token ?? ""));
    if (row && (id === undefined || id === row.id)) {
      // Its account may be disabled.
      await this.credentials.byId(row.credential_id, "session");
      return row;
    }
    const remedy = "Send the token that POST /session gave. If the session has ended or expired, open another.";
    throw refusal("no_authority", { detail: "That is not the token of this session, or the session is over.", remedy });
  }

  /** A session of the principal's account, and of the principal's workspace if both are confined to one. */
  async owned({ accountId, workspaceId }: Principal, id: string): Promise<SessionRow> {
    const row = await this.live("id", id);
    const elsewhere = workspaceId && row?.workspace_id && row.workspace_id !== workspaceId;
    if (row?.account_id === accountId && !elsewhere) return row;
    throw refusal("session_not_found", { detail: `There is no session ${JSON.stringify(textStart(id, 80))}.` });
  }

  /** The same, if the principal may read all that happens in it. */
  async readable(principal: Principal, id: string): Promise<SessionRow> {
    const row = await this.owned(principal, id);
    if (principal.scope && row.credential_id !== principal.credentialId) {
      throw refusal("api_key_out_of_scope", { detail: "A key to some workspaces follows only its own sessions." });
    }
    if (!principal.workspaceId || row.workspace_id) return row;
    throw refusal("not_authorized", { detail: "This token is for one workspace, and the session is for any." });
  }

  /** Whom the session acts as, now. */
  async principal({ id }: SessionRow): Promise<Principal> {
    const row = await this.live("id", id);
    if (!row) throw refusal("session_not_found");
    const limit = { actions: JSON.parse(row.actions), workspaceId: row.workspace_id ?? undefined };
    return narrowed(await this.credentials.byId(row.credential_id, "session"), limit);
  }

  /** Keeps the session from being idle, until the function that it returns is called. */
  hold(id: string): () => void {
    this.holds.set(id, (this.holds.get(id) ?? 0) + 1);
    return () => {
      const letGo = () => {
        const left = (this.holds.get(id) ?? 1) - 1;
        if (left > 0) this.holds.set(id, left);
        else this.holds.delete(id);
      };
      this.touch(id).then(letGo, letGo);
    };
  }

  async touch(id: string): Promise<void> {
    await this.db.updateTable("sessions").set({ used_at_ms: Date.now() }).where("id", "=", id).execute();
  }

  async list(accountId: string): Promise<Session[]> {
    await this.review();
    const rows = await this.db
      .selectFrom("sessions")
      .selectAll()
      .where("account_id", "=", accountId)
      .orderBy("id")
      .execute();
    return rows.map(sessionOf);
  }

  async end(row: SessionRow): Promise<Session> {
    await this.db.deleteFrom("sessions").where("id", "=", row.id).execute();
    this.bus.publish("session.ended", row.id, null);
    return sessionOf(row);
  }

  /** Ends the sessions that are over. Those in use get a fresh time, so that they outlast a restart. */
  async review(): Promise<void> {
    const now = Date.now();
    const doubtful = await withRevocation(this.db)
      .where((row) =>
        row.or([
          row("sessions.used_at_ms", "<", now - this.limits.idleMs / 2),
          row("sessions.expires_at_ms", "<", now),
          row("revoked_at_ms", "is not", null),
        ]),
      )
      .execute();
    for (const row of doubtful) {
      if (this.isOver(row)) await this.end(row);
      else if (this.holds.has(row.id)) await this.touch(row.id);
    }
  }

  private async live(column: "id" | "hash", value: string): Promise<SessionRow | undefined> {
    const row = await withRevocation(this.db).where(`sessions.${column}`, "=", value).executeTakeFirst();
    return row && !this.isOver(row) ? row : undefined;
  }

  private isOver(row: SessionRow & { revoked_at_ms: number | null }): boolean {
    const now = Date.now();
    const idle = !this.holds.has(row.id) && row.used_at_ms < now - this.limits.idleMs;
    return idle || row.revoked_at_ms !== null || (row.expires_at_ms ?? now) < now;
  }
}

function sessionOf({ id, label, cwd, workspace_id, created_at_ms, used_at_ms }: SessionRow): Session {
  return { session_id: id, label, cwd, workspace_id, created_at_ms, used_at_ms };
}
