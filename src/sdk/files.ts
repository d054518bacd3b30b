import type { Transport } from "./transport.js";

export class Files {
  constructor(
    readonly transport: Transport,
    readonly workspacePath: string,
  ) {}
}
