import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { Service, ServiceRequest } from "../../contract/services.js";
import { route } from "./route.js";

const OneService = z.object({ service: Service });
const ServicePath = Authority.extend({ service: z.string() });

export const serviceRoutes = [
  route({
    method: "post",
    path: "/workspaces/:id/services",
    summary: "Add or replace a service, and start it",
    action: "workspace.exec",
    input: Authority.extend(ServiceRequest.shape),
    answer: OneService,
    handle: async ({ core, workspace, input }) => ({ service: await core.services.set(workspace, input) }),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/services",
    summary: "A workspace's services, by name",
    action: "workspace.read",
    input: Authority,
    answer: z.object({ services: z.array(Service) }),
    handle: async ({ core, workspace }) => ({ services: await core.services.list(workspace) }),
  }),
  ...(
    [
      ["get", "", "find", "A service", "workspace.read"],
      ["post", "/restart", "restart", "End a service's run, and start another", "workspace.exec"],
      ["post", "/remove", "remove", "End a service for good. Forks keep theirs", "workspace.exec"],
    ] as const
  ).map(([method, end, verb, summary, action]) =>
    route({
      method,
      path: `/workspaces/:id/services/:service${end}`,
      summary,
      action,
      input: ServicePath,
      answer: OneService,
      handle: async ({ core, workspace, input }) => ({ service: await core.services[verb](workspace, input.service) }),
    }),
  ),
];
