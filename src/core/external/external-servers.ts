import type { ExternalTools } from "../../contract/external.js";
import type { Principal } from "../accounts/principal.js";
import type { Log } from "../log.js";
import type { Store } from "../store/store.js";

export class ExternalServers {
  constructor(readonly parts: { store: Store; log: Log; encryptionKey: Buffer; env: NodeJS.ProcessEnv }) {}
  async start(): Promise<void> {}
  toolsFor(_principal: Principal): ExternalTools {
    return { list: async () => [], call: async () => undefined };
  }
  async test(_body: Record<string, unknown>, _signal?: AbortSignal): Promise<object> {
    return {};
  }
  async close(): Promise<void> {}
}
