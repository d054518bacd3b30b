import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { WaitMs } from "../../contract/jobs.js";
import {
  EntryRequest,
  ExposeRequest,
  LinkEntry,
  Port,
  PortCheck,
  PortRequest,
  PortShare,
} from "../../contract/links.js";
import type { LinkRow } from "../../core/links/rows.js";
import type { Origins } from "../addresses.js";
import { entryTo } from "../preview/entry.js";
import { route } from "./route.js";

const OneShare = z.object({ port_share: PortShare });

export function shareOf(link: LinkRow, origins: Origins): PortShare {
  const { token, workspace_id, port, created_at_ms, access, expires_at_ms } = link;
  return { token, workspace_id, port, created_at_ms, url: `${origins.linkOrigin(token)}/`, access, expires_at_ms };
}

export const linkRoutes = [
  route({
    method: "post",
    path: "/workspaces/:id/port-shares",
    summary: "Open a link to a port; the same link while it is open, with only the terms that are given changed",
    action: "link.manage",
    input: ExposeRequest,
    answer: OneShare,
    handle: async ({ core, origins, principal, workspace, input }) => ({
      port_share: shareOf(await core.links.open(workspace, input.port, input, principal), origins),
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
    method: "post",
    path: "/workspaces/:id/port-shares/entry",
    summary: "A URL that lets one browser into a port's link as the caller, once and soon",
    action: "link.manage",
    input: EntryRequest,
    answer: LinkEntry,
    async handle({ core, addresses, origins, host, principal, workspace, input }) {
      const link = await core.links.at(workspace, input.port);
      // A link lets itself be framed by the server's origin on the same way in: loopback, or the public name.
      return entryTo(core, input.embedded ? addresses.seenFrom(host) : origins, principal, link, input);
    },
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
