import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { WaitMs } from "../../contract/jobs.js";
import { Port, PortCheck, PortRequest, PortShare } from "../../contract/links.js";
import type { LinkRow } from "../../core/links/rows.js";
import type { Origins } from "../addresses.js";
import { route } from "./route.js";

const OneShare = z.object({ port_share: PortShare });

function shareOf({ token, workspace_id, port, created_at_ms }: LinkRow, origins: Origins): PortShare {
  return { token, workspace_id, port, created_at_ms, url: `${origins.linkOrigin(token)}/` };
}

export const linkRoutes = [
  route({
    method: "post",
    path: "/workspaces/:id/port-shares",
    summary: "Open a link to a port; the same link while it is open",
    action: "link.manage",
    input: PortRequest,
    answer: OneShare,
    handle: async ({ core, origins, workspace, input }) => ({
      port_share: shareOf(await core.links.open(workspace, input.port), origins),
    }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/port-shares",
    summary: "A workspace's open links, oldest first",
    action: "link.manage",
    input: Authority,
    answer: z.object({ port_shares: z.array(PortShare) }),
    handle: async ({ core, origins, workspace }) => ({
      port_shares: (await core.links.list(workspace)).map((link) => shareOf(link, origins)),
    }),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/port-shares/revoke",
    summary: "End a port's link for good",
    action: "link.manage",
    input: PortRequest,
    answer: OneShare,
    handle: async ({ core, origins, workspace, input }) => ({
      port_share: shareOf(await core.links.revoke(workspace, input.port), origins),
    }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/ports/:port",
    summary: "Dial a port, without waking the workspace",
    action: "workspace.read",
    input: Authority.extend({
      port: z.coerce.number().pipe(Port),
      wait_ms: WaitMs.describe("How long to wait for a service to listen."),
    }),
    answer: PortCheck,
    handle: ({ core, workspace, input }) => core.ports.check(workspace.id, input.port, input.wait_ms),
  }),
];
