import type { KeptTerminal, TerminalRequest } from "../contract/gateway.js";
import type { Transport } from "./transport.js";

/** A workspace's shells that outlive their connections. `coppice.terminal(name, {attach})` attaches to one. */
export class KeptTerminals {
  constructor(
    private readonly transport: Transport,
    private readonly workspacePath: string,
  ) {}

  /** Wakes the workspace. */
  open(request: TerminalRequest = {}): Promise<KeptTerminal> {
    return this.one("", request);
  }

  /** Those that this credential opened, oldest first. */
  async list(): Promise<KeptTerminal[]> {
    return (await this.transport.json<{ terminals: KeptTerminal[] }>(`${this.workspacePath}/terminals`)).terminals;
  }

  /** Hangs up. */
  end(id: string): Promise<KeptTerminal> {
    return this.one(`/${encodeURIComponent(id)}/end`, {});
  }

  private async one(path: string, body: object): Promise<KeptTerminal> {
    const route = `${this.workspacePath}/terminals${path}`;
    return (await this.transport.json<{ terminal: KeptTerminal }>(route, body)).terminal;
  }
}
