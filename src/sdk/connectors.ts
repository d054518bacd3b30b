import type { Connector } from "../contract/sign-in.js";
import type { Transport } from "./transport.js";

/** Remote connectors that the account has let in. */
export class Connectors {
  constructor(private readonly transport: Transport) {}

  async list(): Promise<Connector[]> {
    return (await this.transport.json<{ connectors: Connector[] }>("/connectors")).connectors;
  }

  /** Its tokens and its open calls end at once. */
  revoke(connectorId: string): Promise<Connector> {
    return this.transport.json(`/connectors/${encodeURIComponent(connectorId)}/revoke`, {});
  }
}
