import { OutcomeUnknown } from "./errors.js";
import type { Workspace } from "./workspace.js";

/** The workspace was created, but its repository is not known to have arrived. */
export class CloneFailed extends Error {
  override readonly name = "CloneFailed";

  constructor(
    readonly workspace: Workspace,
    said: string,
    options?: ErrorOptions,
  ) {
    const what = options?.cause instanceof OutcomeUnknown ? "the clone's result did not arrive" : "the clone failed";
    // git redraws its progress after a carriage return; only the last state of each line matters.
    const lines = said.replace(/[^\n\r]*\r(?!\n)/g, "").trim();
    super(`The workspace ${workspace.name} exists, but ${what}:\n${lines}`, options);
  }
}
