import type {
  ExternalTools,
  SavedServer,
  ServerConfig,
  ServerEdit,
  ServerTest,
  ServerUse,
} from "../contract/external.js";
import { externalTools, withBigInts } from "./external-tools.js";
import type { Transport } from "./transport.js";

const root = "/external-servers";
const pathOf = (name: string) => `${root}/${encodeURIComponent(name)}`;

/** External MCP servers. All but `tools` is for administrators. */
export class ExternalServers {
  /** A whole number that is too large for a `number` is a `bigint`, in arguments and in results. */
  readonly tools: ExternalTools;
  /** @internal For `coppice mcp`, which passes every number on as it was written. */
  readonly relayedTools: ExternalTools;

  constructor(private readonly transport: Transport) {
    this.relayedTools = externalTools(transport);
    this.tools = withBigInts(this.relayedTools);
  }

  async list(): Promise<SavedServer[]> {
    return (await this.transport.json<{ servers: SavedServer[] }>(root)).servers;
  }

  /**
   * Saves the server, whether or not it can be reached, and waits briefly to say which.
   * @throws the refusal `server_exists`, unless `replace` is set.
   */
  async add(config: ServerConfig, options: ServerUse & { replace?: boolean } = {}): Promise<SavedServer> {
    return (await this.transport.json<{ server: SavedServer }>(root, { ...config, ...options })).server;
  }

  async edit(name: string, changes: ServerEdit): Promise<SavedServer> {
    return (await this.transport.json<{ server: SavedServer }>(`${pathOf(name)}/edit`, changes)).server;
  }

  async remove(name: string): Promise<void> {
    await this.transport.json(`${pathOf(name)}/remove`, {});
  }

  /** Tries a configuration, or the saved server of that name as it would be after `changes`. Nothing is saved. */
  test(server: ServerConfig | string, changes: ServerEdit = {}): Promise<ServerTest> {
    const saved = typeof server === "string";
    return this.transport.json(`${saved ? pathOf(server) : root}/test`, saved ? changes : server);
  }
}
