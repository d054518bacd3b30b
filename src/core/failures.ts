import { Refusal, type RefusalCode, refusal } from "../contract/errors.js";

/** What a client is told of any error. Unless it is a refusal already, the error itself stays private, as the cause. */
export function asRefusal(error: unknown, otherwise: RefusalCode = "internal_error"): Refusal {
  if (error instanceof Refusal) return error;
  const { code, message } = error as NodeJS.ErrnoException;
  if (/^(ENOSPC|EDQUOT|SQLITE_FULL)$/.test(code ?? "")) {
    return refusal("workspace_disk_full", { detail: "The server's disk is full." }, { cause: error });
  }
  return refusal(otherwise, otherwise === "internal_error" ? {} : { detail: message }, { cause: error });
}
