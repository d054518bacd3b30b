import type { Hono } from "hono";
import { narrowed, type Principal } from "../../core/accounts/principal.js";
import type { SessionRow } from "../../core/store/schema.js";
import type { Caller, CallerSession } from "../../mcp/caller.js";
import { Client } from "../../sdk/client.js";
import type { InProcess } from "../api/api.js";
import type { Services } from "../services.js";

/** Above the small numbers that clients choose for themselves. */
const firstToken = 2 ** 32;

/** Turns a bearer, a session or both into whom MCP tools act as. */
export class Callers {
  private nextToken = firstToken;

  constructor(
    private readonly services: Services,
    /** The routes of /v1, which tools reach like any other client, but with no socket in between. */
    private readonly api: Hono,
  ) {}

  ofBearer(bearer: string | undefined): Promise<Caller> {
    return this.caller(() => this.services.core.credentials.authenticate(bearer));
  }

  /** With a `bearer` too, the call may do only what both may. */
  async inSession(session: SessionRow, bearer?: string): Promise<Caller> {
    const { sessions, credentials } = this.services.core;
    const caller = await this.caller(async () => {
      const principal = await sessions.principal(session);
      return bearer === undefined ? principal : narrowed(principal, await credentials.authenticate(bearer));
    });
    await sessions.touch(session.id);
    return {
      ...caller,
      session: { id: session.id, cwd: session.cwd, begin: (...call) => this.begin(session, ...call) },
    };
  }

  /** `identify` runs again for each of a tool's requests, so a revocation reaches a call that is under way. */
  private async caller(identify: InProcess["identify"]): Promise<Caller> {
    const principal: Principal = await identify();
    const client = new Client(
      () => ({ endpoint: "http://localhost" }),
      (url, init) => this.api.fetch(new Request(url, init), { identify } satisfies InProcess),
    );
    return {
      client,
      reach: async () => ({ actions: principal.actions, workspace_id: principal.workspaceId ?? null }),
      external: this.services.core.external.toolsFor(principal),
    };
  }

  private begin({ id }: SessionRow, tool: string, progressToken: unknown): ReturnType<CallerSession["begin"]> {
    const { bus, sessions } = this.services.core;
    const token = Number.isSafeInteger(progressToken) && Number(progressToken) >= 0 ? progressToken : this.nextToken++;
    return {
      send: (event) =>
        bus.publish(
          "session.progress",
          id,
          JSON.stringify({ token, ...event, tool, timestamp: new Date().toISOString() }),
        ),
      end: sessions.hold(id),
    };
  }
}
