import type { Action, WorkspaceStatus } from "../../src/sdk/index.js";
import { useMay } from "../server/queries.js";

/** Whether the person may do this, and the workspace can have it done: an archived one is only read. */
export const useMayChange = (action: Action, { state }: WorkspaceStatus) => useMay(action) && state !== "archived";
