import { Refusal } from "../../contract/errors.js";
import type { WorkspaceRow } from "../store/schema.js";
import type { Code } from "./code.js";

/** What the diff since the push tells. It names no state, so its changes never count as pulled. */
export async function figuresOf(code: Code, workspace: WorkspaceRow) {
  try {
    const { files, added, removed } = await code.diff(workspace, { since: "push" });
    return { project: null, state: "", files, added, removed, tips: [] };
  } catch (error) {
    if (error instanceof Refusal && ["no_code", "program_missing"].includes(error.code)) return undefined;
    throw error;
  }
}
