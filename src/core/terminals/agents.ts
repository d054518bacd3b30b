import type { Duplex } from "node:stream";
import { refusal } from "../../contract/errors.js";
import type { OpenedSession } from "../../contract/gateway.js";
import type { Ports, Processes } from "../../sandbox/machine.js";
import type { Principal } from "../accounts/principal.js";
import { hashOf, newToken } from "../accounts/tokens.js";
import type { Access } from "../network/access.js";
import { type Sessions, sessionPrefix } from "../sessions/sessions.js";
import type { SessionRow, WorkspaceRow } from "../store/schema.js";

/** What one terminal is given. */
export interface AgentPass {
  sessionId: string;
  env: Record<string, string>;
  /** Makes the endpoint answer in the guest. */
  serveIn(guest: string): Promise<void>;
  end(): void;
}

/**
 * MCP for agents that run in terminals. Each terminal has a session that is confined to its workspace. The guest gets
 * a token that stands for that session, and that only this process knows: it opens nothing but that workspace's own
 * door, and no crash leaves it good.
 */
export class Agents {
  private readonly passes = new Map<string, { workspaceId: string; session: OpenedSession }>();
  private answer = (connection: Duplex, _workspaceId: string): void => void connection.destroy();

  constructor(
    private readonly sessions: Sessions,
    private readonly ports: Ports,
    private readonly processes: Processes,
    private readonly access: Access,
  ) {}

  /** `answer` gets each connection that is made to the door in a guest. */
  answerWith(answer: Agents["answer"]): void {
    this.answer = answer;
  }

  async admit(opener: Principal, { id: workspaceId }: WorkspaceRow): Promise<AgentPass> {
    const session = await this.sessions.open(opener, { workspace: workspaceId, label: "terminal" });
    const row = await this.sessions.byToken(session.token);
    const token = newToken(sessionPrefix);
    const mask: [string, string] = [token, "[COPPICE_MCP_TOKEN]"];
    const releases = [this.sessions.hold(row.id), this.access.maskInJobs(workspaceId, mask)];
    this.passes.set(hashOf(token), { workspaceId, session });
    return {
      sessionId: row.id,
      env: { COPPICE_MCP_URL: `http://${this.ports.door}/mcp`, COPPICE_MCP_TOKEN: token },
      serveIn: async (guest) => {
        await Promise.all([
          this.ports.openDoor(guest, (connection) => this.answer(connection, workspaceId)),
          this.processes.mask(guest, [mask]),
        ]);
      },
      end: () => {
        if (!this.passes.delete(hashOf(token))) return;
        for (const release of releases) release();
        // One that stays expires as idle.
        this.sessions.end(row).catch(() => {});
      },
    };
  }

  /** The session that a token stands for, at the door of this workspace. */
  async sessionOf(token: string, workspaceId: string): Promise<SessionRow> {
    const pass = this.passes.get(hashOf(token));
    if (pass?.workspaceId === workspaceId) return this.sessions.byToken(pass.session.token);
    throw refusal("no_authority", {
      detail: "That is not the token of a terminal that is open in this workspace.",
      remedy: "Send $COPPICE_MCP_TOKEN, which each terminal has anew.",
    });
  }
}
