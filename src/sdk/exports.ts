import type { Transport } from "./transport.js";

export class Exports {
  constructor(readonly transport: Transport) {}
}
