import type { PulledRequest } from "../../contract/code-summary.js";
import { Refusal } from "../../contract/errors.js";
import type { Workspace } from "../workspace.js";

/**
 * Tells the server what has come home, or has been taken back. The work on this machine stands without that, so this
 * never fails. Resolves to false if the server could not be told, other than by its own refusal.
 */
export function tellPulled(workspace: Workspace, request: PulledRequest): Promise<boolean> {
  return workspace.markPulled(request).then(
    () => true,
    (error) => error instanceof Refusal && error.status < 500,
  );
}
