import { Client } from "./client.js";
import type { Forward, ForwardOptions } from "./forward.js";
import { type ConnectOptions, configuredConnection, localCredentials } from "./local.js";
import { provingFirst, quickFetch } from "./quick-fetch.js";
import type { Terminal, TerminalOptions } from "./terminal.js";
import type { Connect, Fetch } from "./transport.js";

export interface CoppiceOptions extends ConnectOptions {
  fetch?: Fetch | undefined;
}

/** The client, for Node. With no options it finds its server and credential as the CLI does. */
export class Coppice extends Client {
  private readonly connect: Connect;

  constructor(options: CoppiceOptions = {}) {
    const connect = configuredConnection(options);
    super(connect, options.fetch ? provingFirst(options.fetch) : quickFetch, localCredentials(options.env));
    this.connect = connect;
  }

  /** A shell on a terminal in the workspace, which wakes for it. */
  async terminal(workspace: string, options: TerminalOptions): Promise<Terminal> {
    return (await import("./terminal.js")).openTerminal(await this.connect(), workspace, options);
  }

  /** Listens on this machine's loopback, and carries each TCP connection to a port of the workspace. */
  async forward(workspace: string, port: number, options: ForwardOptions = {}): Promise<Forward> {
    return (await import("./forward.js")).openForward(await this.connect(), workspace, port, options);
  }
}
