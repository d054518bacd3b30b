import type { Errands } from "../jobs/errands.js";

export class Files {
  constructor(readonly errands: Errands) {}
}
