import type { Transport } from "./transport.js";

/** Limits, credits and the emergency stop. */
export class Plans {
  constructor(readonly transport: Transport) {}
}
