import { apiRoutes } from "./api/api.js";
import { dashboardRoutes } from "./dashboard/routes.js";
import { browserRoutes } from "./gateway/browser-routes.js";
import { Callers } from "./gateway/callers.js";
import { DiscoveryFile } from "./gateway/discovery.js";
import { mcpEndpoint } from "./gateway/endpoint.js";
import { guestDoor } from "./gateway/guest-door.js";
import { Listener } from "./gateway/listener.js";
import { answeringRefusals, guardedApp } from "./guard.js";
import { connectorRoutes } from "./oauth/routes.js";
import type { Services } from "./services.js";
import { signInRoutes } from "./sign-in/routes.js";
import { watchRoutes } from "./watch/routes.js";

/** The server's own routes, and the MCP listener with its. Nothing is bound, read or started. */
export function buildRoutes(services: Services, discoveryFile: string) {
  const { addresses } = services;
  const api = apiRoutes(services);
  const callers = new Callers(services, answeringRefusals(services).route("/v1", api));
  const endpoint = mcpEndpoint(services);
  const discovery = new DiscoveryFile(discoveryFile);
  const listener = new Listener(services, callers, endpoint, discovery);
  services.core.agents.answerWith(guestDoor(services, callers, endpoint));

  const app = guardedApp(services, addresses)
    .route("/", connectorRoutes(services, callers, endpoint))
    .route("/v1", api)
    .route("/", watchRoutes(services))
    .route("/", dashboardRoutes(services))
    .route("/", signInRoutes(services))
    .route("/", browserRoutes(services, { listener, discovery, callers, endpoint }));
  return { app, listener };
}
