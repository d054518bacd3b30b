import type { Hono } from "hono";
import { narrowed, type Principal } from "../../core/accounts/principal.js";
import type { SessionRow } from "../../core/store/schema.js";
import type { Caller, CallerSession } from "../../mcp/caller.js";
import { Client } from "../../sdk/client.js";
import type { InProcess } from "../api/answer.js";
import type { Services } from "../services.js";
import { announcer } from "./call-news.js";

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

  async ofBearer(bearer: string | undefined): Promise<Caller> {
    const identify = () => this.services.core.credentials.authenticate(bearer);
    return this.caller(identify, await identify());
  }

  /** A remote connector. A call outlasts the access token that began it, but not the grant. */
  async ofGrant(grantId: string): Promise<Caller> {
    const identify = () => this.services.core.credentials.byId(grantId, "oauth");
    return this.caller(identify, await identify());
  }

  /** With a `bearer` too, the call may do only what both may. */
  async inSession(session: SessionRow, bearer?: string, { isInGuest = false } = {}): Promise<Caller> {
    const { sessions, credentials } = this.services.core;
    const others = async () => (bearer === undefined ? [] : [await credentials.authenticate(bearer)]);
    const identify = async () =>
      (await others()).reduce(narrowed, { ...(await sessions.principal(session)), isInGuest });
    const caller = this.caller(identify, await identify(), await others(), session.label);
    await sessions.touch(session.id);
    return {
      ...caller,
      session: { id: session.id, cwd: session.cwd, begin: (...call) => this.begin(session, ...call) },
    };
  }

  /** `identify` runs again for each of a tool's requests. A call ends when the credential of any principal does. */
  private caller(
    identify: InProcess["identify"],
    principal: Principal,
    others: Principal[] = [],
    label?: string | null,
  ): Caller {
    const { credentials, external, audit, bus, stop } = this.services.core;
    const tools = external.toolsFor(principal);
    const client = new Client(
      () => ({ endpoint: "http://localhost" }),
      (url, init) => {
        // A call that a revocation cuts short must still be able to kill its command.
        const asks = /\/jobs\/[^/]+\/cancel$/.test(String(url)) ? async () => principal : identify;
        return this.api.fetch(new Request(url, init), { identify: asks } satisfies InProcess);
      },
    );
    return {
      client,
      announce: announcer(bus, principal, label),
      reach: async () => ({
        actions: principal.actions,
        workspace_id: principal.workspaceId ?? null,
        fleet: this.services.settings.fleet !== undefined,
      }),
      external: {
        ...tools,
        async call(tool, ...rest) {
          if (external.timeoutOf(principal, tool)) {
            const deed = { principal, action: "external-tools.call", detail: { tool } };
            await audit.checking(deed, () => stop.requireLifted());
            // First, so that no call is missing from the log, however the server ends.
            await audit.record(deed);
          }
          return tools.call(tool, ...rest);
        },
      },
      whenRevoked(end) {
        const watches = [principal, ...others].map(({ accountId, credentialId }) =>
          credentials.whenOver({ accountId, credentialId }, end),
        );
        return () => {
          for (const unwatch of watches) unwatch();
        };
      },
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
