import { refusal } from "../../contract/errors.js";
import type { KeptTerminal, TerminalRequest } from "../../contract/gateway.js";
import type { Outcome } from "../../contract/jobs.js";
import { limits } from "../../contract/limits.js";
import type { Processes, Terminal } from "../../sandbox/machine.js";
import type { Credentials } from "../accounts/credentials.js";
import type { Principal } from "../accounts/principal.js";
import type { Jobs } from "../jobs/jobs.js";
import { openTerminal } from "../jobs/terminals.js";
import type { Hooks } from "../setup/hooks.js";
import type { WorkspaceRow } from "../store/schema.js";
import type { Agents } from "./agents.js";
import { type KeepTimes, KeptShell } from "./kept-shell.js";

export interface Shell {
  /** Its job's. */
  id: string;
  terminal: Terminal;
  ended: Promise<Outcome>;
  sessionId: string | null;
}

interface Kept extends Shell {
  keeper: KeptShell;
  credentialId: string;
  workspaceId: string;
}

/** Shells, and those of them that are kept between one reader and the next. None outlasts the server. */
export class Terminals {
  private readonly kept = new Map<string, Kept>();
  /** By account, with those that are starting. */
  private readonly counts = new Map<string, number>();

  constructor(
    private readonly jobs: Jobs,
    private readonly processes: Processes,
    private readonly credentials: Credentials,
    private readonly agents: Agents,
    private readonly hooks: Hooks,
    private readonly times: KeepTimes,
  ) {}

  /** A shell that ends when its terminal is destroyed. */
  async open(opener: Principal, workspace: WorkspaceRow, { mcp, ...size }: Required<TerminalRequest>): Promise<Shell> {
    const pass = mcp ? await this.agents.admit(opener, workspace) : undefined;
    let shell: Awaited<ReturnType<typeof openTerminal>> | undefined;
    try {
      shell = await openTerminal(this.jobs, this.processes, workspace, size, pass?.env);
      await pass?.serveIn(shell.guest);
    } catch (error) {
      shell?.terminal.destroy();
      pass?.end();
      throw error;
    }
    if (pass) {
      shell.terminal.once("close", pass.end);
      void shell.ended.then(pass.end);
    }
    this.hooks.runSoon(workspace.id, "attach");
    return { ...shell, sessionId: pass?.sessionId ?? null };
  }

  /** A shell that waits to be attached to, and ends with the opener's credential. */
  async keep(opener: Principal, workspace: WorkspaceRow, request: Required<TerminalRequest>): Promise<KeptTerminal> {
    const { accountId, credentialId } = opener;
    const count = (change: number) => this.counts.set(accountId, (this.counts.get(accountId) ?? 0) + change);
    if ((this.counts.get(accountId) ?? 0) >= limits.keptTerminals) {
      throw refusal("terminal_limit", { max_terminals: limits.keptTerminals });
    }
    count(1);
    const shell = await this.open(opener, workspace, request).catch((error) => {
      count(-1);
      throw error;
    });
    const kept = {
      ...shell,
      keeper: new KeptShell(shell.terminal, this.times),
      credentialId,
      workspaceId: workspace.id,
    };
    const unwatch = this.credentials.whenOver(opener, () => shell.terminal.destroy());
    this.kept.set(shell.id, kept);
    void shell.ended.then(() => {
      this.kept.delete(shell.id);
      count(-1);
      unwatch();
    });
    return this.describe(kept);
  }

  /** Oldest first. */
  list(principal: Principal, workspace: WorkspaceRow): KeptTerminal[] {
    return this.own(principal, workspace).map((kept) => this.describe(kept));
  }

  /** @throws the refusal, unless the principal's credential opened it. */
  find(principal: Principal, workspace: WorkspaceRow, id: string): Kept {
    const kept = this.own(principal, workspace).find((kept) => kept.id === id);
    if (kept) return kept;
    throw refusal("terminal_not_found");
  }

  /** Hangs up, and resolves once the shell has ended. */
  async end(principal: Principal, workspace: WorkspaceRow, id: string): Promise<KeptTerminal> {
    const kept = this.find(principal, workspace, id);
    kept.terminal.destroy();
    await kept.ended;
    return this.describe(kept);
  }

  private own({ credentialId }: Principal, { id }: WorkspaceRow): Kept[] {
    return [...this.kept.values()].filter(
      (kept) => kept.credentialId === credentialId && kept.workspaceId === id && !kept.terminal.destroyed,
    );
  }

  private describe({ id, keeper, sessionId }: Kept): KeptTerminal {
    return { terminal_id: id, attached: keeper.isAttached, keep_ms: this.times.keepMs, session_id: sessionId };
  }
}
