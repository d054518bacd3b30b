import { z } from "zod";
import { JobSummary } from "./jobs.js";
import { PortShare } from "./links.js";
import { ListRequest, WorkspacePage, WorkspaceSummary } from "./workspaces.js";

export const OverviewRequest = ListRequest.omit({ match: true, wait_ms: true });

export const WorkspaceOverview = WorkspaceSummary.extend({
  running: z.array(JobSummary).describe("Commands and terminals that run or wait their turn, newest first."),
  last_command: JobSummary.nullable().describe("The newest job that is no service's run and no terminal."),
  services: z.array(z.object({ name: z.string(), port: z.int().nullable() })),
  links: z.array(PortShare).describe("Empty for a credential that may not manage links."),
}).meta({ id: "WorkspaceOverview" });
export type WorkspaceOverview = z.infer<typeof WorkspaceOverview>;

export const OverviewPage = WorkspacePage.extend({ workspaces: z.array(WorkspaceOverview) });
export type OverviewPage = z.infer<typeof OverviewPage>;
