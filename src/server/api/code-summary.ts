import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { FreshSummary, PulledRequest } from "../../contract/code-summary.js";
import { route } from "./route.js";

export const codeSummaryRoutes = [
  route({
    method: "get",
    path: "/workspaces/:id/code/summary",
    summary: "The project, the lines changed since the push, and the work that was never pulled, read now",
    action: "workspace.read",
    input: Authority,
    answer: FreshSummary,
    handle: async ({ core, workspace }) => ({ code: await core.summaries.fresh(workspace) }),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/code/pulled",
    summary: "Say that an apply or a pull to a branch has finished, or that an apply was undone",
    // A viewer's copy must not silence the warning that the owner gets before a delete.
    action: "workspace.write",
    input: Authority.extend(PulledRequest.shape),
    answer: z.object({}),
    async handle({ core, workspace, input }) {
      await core.summaries.recordPulled(workspace, input);
      return {};
    },
  }),
];
