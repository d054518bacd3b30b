import { Refusal } from "../contract/errors.js";
import { CloneFailed } from "../sdk/clone-failed.js";
import { ConnectionError, OutcomeUnknown } from "../sdk/errors.js";
import type { Output } from "./output.js";

export const exitCodes = {
  failed: 1,
  usage: 2,
  timedOut: 124,
  /** Where the exit code is otherwise a guest command's: Coppice itself failed, or the outcome is unknown. */
  coppiceFailed: 125,
  interrupted: 130,
  brokenPipe: 141,
} as const;

/** A failure that the CLI itself finds. With `--json` it has a refusal's shape. */
export class Failure extends Error {
  override readonly name = "Failure";

  constructor(
    readonly code: string,
    detail: string,
    readonly remedy = "",
    readonly facts: Record<string, unknown> = {},
  ) {
    super(detail);
  }
}

/** Shows what went wrong and what to do: as text on standard error, or with `--json` as the result. */
export function report(error: unknown, output: Output): void {
  const { json, text } = describeFailure(error);
  if (output.json) output.result(json, "");
  else output.error(text);
}

export function describeFailure(error: unknown): { json: object; text: string } {
  if (error instanceof Refusal) return { json: error.body, text: error.message };
  const { code, message, remedy, facts } = asFailure(error);
  return { json: { error: code, detail: message, remedy, ...facts }, text: `${message}\n${remedy}` };
}

function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (error instanceof ConnectionError) return new Failure("connection_failed", error.message);
  if (error instanceof OutcomeUnknown) {
    const remedy = "`coppice jobs NAME` shows what the server knows of it.";
    return new Failure("outcome_unknown", error.message, remedy, { exec_id: error.execId ?? null });
  }
  if (error instanceof CloneFailed) {
    const { id, name } = error.workspace;
    const remedy = error.isUnknown
      ? `\`coppice jobs ${name}\` shows how the clone has fared.`
      : `Clone by hand with \`coppice run ${name} -- git clone URL work\`, or free the name with \`coppice archive ${name}\`.`;
    return new Failure("clone_failed", error.message, remedy, { workspace: { id, name } });
  }
  return new Failure("failed", error instanceof Error ? error.message : String(error));
}
