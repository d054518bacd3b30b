import { Refusal, type RefusalCode, refusal } from "../contract/errors.js";
import type { Outcome } from "../contract/jobs.js";
import { describeExceeded, noRoomRemedy } from "../contract/plan-terms.js";

/** For an errand that failed as its guest ran into a limit. What its programs said then is no guide to the cause. */
export function noRoom(outcome: Outcome & { stderr: string }): Refusal | undefined {
  const { exceeded, truncated, stderr } = outcome;
  // Only a full disk keeps all that an errand said from its log.
  if (truncated && !stderr && !outcome.refusal)
    return refusal("workspace_disk_full", { detail: "The server's disk is full." });
  if (!exceeded) return undefined;
  const detail = `The workspace has no room for this: ${describeExceeded(exceeded).join("; ")}.`;
  return refusal("entitlement_limit", { detail, remedy: noRoomRemedy, ...exceeded });
}

/** What a client is told of any error. Unless it is a refusal already, the error itself stays private, as the cause. */
export function asRefusal(error: unknown, otherwise: RefusalCode = "internal_error"): Refusal {
  if (error instanceof Refusal) return error;
  const { code, message } = error as NodeJS.ErrnoException;
  if (/^(ENOSPC|EDQUOT|SQLITE_FULL)$/.test(code ?? "")) {
    return refusal("workspace_disk_full", { detail: "The server's disk is full." }, { cause: error });
  }
  return refusal(otherwise, otherwise === "internal_error" ? {} : { detail: message }, { cause: error });
}
