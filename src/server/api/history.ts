import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { Label, Rewound, Snapshot } from "../../contract/snapshots.js";
import { route } from "./route.js";

export const historyRoutes = [
  route({
    method: "post",
    path: "/workspaces/:id/snapshots",
    summary: "Take a snapshot of the files as they are now. Processes run on",
    action: "workspace.write",
    input: Authority.extend({ label: Label.nullish() }),
    answer: z.object({ snapshot: Snapshot }),
    status: 201,
    handle: async ({ core, workspace, input }) => ({
      snapshot: await core.history.take(workspace, { cause: "request", label: input.label ?? undefined }),
    }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/snapshots",
    summary: "A workspace's snapshots, newest first, down to the one that it was forked from",
    action: "workspace.read",
    input: Authority.extend({ limit: z.coerce.number().int().min(1).max(100_000).default(100) }),
    answer: z.object({ snapshots: z.array(Snapshot) }),
    handle: async ({ core, workspace, input }) => ({ snapshots: await core.history.list(workspace, input.limit) }),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/rewind",
    summary: "End the processes, save the present files, and go back to a snapshot's",
    action: "workspace.write",
    input: Authority.extend({ snapshot: z.string().describe("An id, or a label: the newest with it.") }),
    answer: Rewound,
    handle: ({ core, workspace, input }) => core.history.rewind(workspace, input.snapshot),
  }),
];
