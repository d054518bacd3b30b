import { Refusal } from "../contract/errors.js";
import { ConnectionError, OutcomeUnknown } from "./errors.js";
import type { Workspace } from "./workspace.js";

/** The workspace was created, but its repository is not known to have arrived. */
export class CloneFailed extends Error {
  override readonly name = "CloneFailed";
  /** Its result did not arrive, and it may be running still. */
  readonly isUnknown: boolean;

  constructor(
    readonly workspace: Workspace,
    said: string,
    options?: ErrorOptions,
  ) {
    const cause = options?.cause;
    const isUnknown =
      cause instanceof OutcomeUnknown ||
      cause instanceof ConnectionError ||
      (cause instanceof Refusal && "exec_id" in cause.body);
    const what = isUnknown ? "the clone's result did not arrive" : "the clone failed";
    // git redraws its progress after a carriage return; only the last state of each line matters.
    const lines = said.replace(/[^\n\r]*\r(?!\n)/g, "").trim();
    super(`The workspace ${workspace.name} exists, but ${what}:\n${lines}`, options);
    this.isUnknown = isUnknown;
  }
}
