import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { KeptTerminal, TerminalRequest } from "../../contract/gateway.js";
import { route } from "./route.js";

const OneTerminal = z.object({ terminal: KeptTerminal });

export const terminalRoutes = [
  route({
    method: "post",
    path: "/workspaces/:id/terminals",
    summary: "Start a shell that is kept between one /ws/terminal socket and the next",
    action: "workspace.exec",
    input: Authority.extend(TerminalRequest.shape),
    answer: OneTerminal,
    status: 201,
    handle: async ({ core, principal, workspace, input: { cols, rows, mcp } }) => ({
      terminal: await core.terminals.keep(principal, workspace, { cols, rows, mcp }),
    }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/terminals",
    summary: "The kept terminals that this credential opened, oldest first",
    action: "workspace.exec",
    input: Authority,
    answer: z.object({ terminals: z.array(KeptTerminal) }),
    handle: async ({ core, principal, workspace }) => ({ terminals: core.terminals.list(principal, workspace) }),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/terminals/:job/end",
    summary: "Hang a kept terminal up",
    action: "workspace.exec",
    input: Authority.extend({ job: z.string() }),
    answer: OneTerminal,
    handle: async ({ core, principal, workspace, input }) => ({
      terminal: await core.terminals.end(principal, workspace, input.job),
    }),
  }),
];
