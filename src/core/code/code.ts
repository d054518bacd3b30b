import type { LinesChanged } from "../../contract/batches.js";
import type { Errands } from "../jobs/errands.js";
import type { WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";

export class Code {
  constructor(readonly parts: { store: Store; errands: Errands }) {}

  /** The size of the workspace's default diff. Undefined when it has none to give. */
  async linesChanged(_workspace: WorkspaceRow): Promise<LinesChanged | undefined> {
    return undefined;
  }
}
