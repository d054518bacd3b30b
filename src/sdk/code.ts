import type { Transport } from "./transport.js";

export class Code {
  constructor(
    readonly transport: Transport,
    readonly workspacePath: string,
  ) {}
}
