import type { Transport } from "./transport.js";

/** Remote connectors that the account has let in. */
export class Connectors {
  constructor(readonly transport: Transport) {}
}
