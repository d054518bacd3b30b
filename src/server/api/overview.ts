import { limits } from "../../contract/limits.js";
import { OverviewPage, OverviewRequest } from "../../contract/overview.js";
import { shareOf } from "./links.js";
import { route } from "./route.js";

export const overviewRoutes = [
  route({
    method: "get",
    path: "/overview",
    summary: "A page of the account's workspaces, each with what it runs and its links",
    action: "workspace.list",
    input: OverviewRequest,
    answer: OverviewPage,
    async handle({ core, origins, principal, input: { limit = limits.page, after } }) {
      const { workspaces, next } = await core.views.overview(principal, { limit, after });
      const seen = new Map(workspaces.map((workspace) => [workspace.id, workspace]));
      if (principal.actions.includes("link.manage")) {
        for (const link of await core.links.ofAll([...seen.keys()])) {
          seen.get(link.workspace_id)?.links.push(shareOf(link, origins));
        }
      }
      return { workspaces, next };
    },
  }),
];
