import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { NetworkPolicy, NetworkStatus, TrafficEntry } from "../../contract/network.js";
import { parseInput } from "./input.js";
import { route } from "./route.js";

const Ceiling = z.object({ ceiling: NetworkPolicy });
const PolicyRequest = Authority.extend(NetworkPolicy.shape);

export const networkRoutes = [
  route({
    method: "get",
    path: "/workspaces/:id/network",
    summary: "Where a workspace may connect",
    action: "workspace.read",
    input: Authority,
    answer: NetworkStatus,
    handle: ({ core, workspace }) => core.policies.of(workspace),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/network",
    summary: "Set a workspace's policy, which later forks inherit",
    action: "network.manage",
    input: PolicyRequest,
    answer: NetworkStatus,
    handle: ({ core, workspace, input }) => core.policies.set(workspace, () => parseInput(NetworkPolicy, input)),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/network/allow",
    summary: "Add to a workspace's allowlist. An open workspace stays open",
    action: "network.manage",
    input: PolicyRequest.omit({ mode: true }),
    answer: NetworkStatus,
    handle: ({ core, workspace, input }) =>
      core.policies.set(workspace, (present) => {
        const more = {
          hosts: [...new Set([...present.hosts, ...input.hosts])],
          registries: present.registries || input.registries,
        };
        return present.mode === "open" ? present : parseInput(NetworkPolicy, { mode: "allowlist", ...more });
      }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/network/log",
    summary: "A workspace's traffic by destination and verdict, the latest first",
    action: "workspace.read",
    input: Authority,
    answer: z.object({ entries: z.array(TrafficEntry) }),
    handle: async ({ core, workspace }) => ({ entries: await core.traffic.read(workspace.id) }),
  }),
  route({
    method: "get",
    path: "/server/network-ceiling",
    summary: "The most that any workspace may reach",
    action: "server.read",
    input: Authority,
    answer: Ceiling,
    handle: async ({ core }) => ({ ceiling: await core.policies.ceiling() }),
  }),
  route({
    method: "post",
    path: "/server/network-ceiling",
    summary: "Set the most that any workspace may reach",
    action: "server.configure",
    input: PolicyRequest,
    answer: Ceiling,
    handle: async ({ core, input }) => ({ ceiling: await core.policies.setCeiling(parseInput(NetworkPolicy, input)) }),
  }),
];
