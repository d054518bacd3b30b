import type { ExternalCallOptions, ExternalTools, ServerConfig } from "../contract/external.js";
import type { Transport } from "./transport.js";

export class ExternalServers {
  readonly tools: ExternalTools = {
    list: async () => [],
    call: async (_name: string, _args: object, _options?: ExternalCallOptions) => undefined,
  };

  constructor(private readonly transport: Transport) {}

  /** @throws the refusal `server_exists`, unless `replace` is set. */
  add(config: ServerConfig, { replace }: { replace?: boolean } = {}): Promise<object> {
    return this.transport.json("/external-servers", { ...config, replace });
  }
}
