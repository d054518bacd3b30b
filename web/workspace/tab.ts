import type { Lineage, Workspace, WorkspaceStatus } from "../../src/sdk/index.js";

/** What each tab of a workspace's page is given. */
export interface TabProps {
  workspace: Workspace;
  status: WorkspaceStatus;
  lineage: Lineage;
  /** The page's path, which the tab's name follows. */
  base: string;
  /** What follows the tab's name in the path, such as a job's id. */
  rest: string;
}
