import type { Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { apiRoutes } from "./api/api.js";
import { browserRoutes } from "./gateway/browser-routes.js";
import { Callers } from "./gateway/callers.js";
import { DiscoveryFile } from "./gateway/discovery.js";
import { mcpEndpoint } from "./gateway/endpoint.js";
import { Listener } from "./gateway/listener.js";
import { Sockets } from "./gateway/sockets.js";
import { answeringRefusals, guardedApp } from "./guard.js";
import { connectorRoutes } from "./oauth/routes.js";
import { Preview } from "./preview/preview.js";
import type { Services } from "./services.js";
import { signInRoutes } from "./sign-in/routes.js";

/**
 * Sends each request to a link's proxy or to the server's own routes, by its `Host`.
 * @returns the MCP listener, not yet bound.
 */
export function mountRoutes(server: Server, services: Services, discoveryFile: string): Listener {
  const { addresses } = services;
  const api = apiRoutes(services);
  const callers = new Callers(services, answeringRefusals(services).route("/v1", api));
  const endpoint = mcpEndpoint(services);
  const discovery = new DiscoveryFile(discoveryFile);
  const listener = new Listener(services, callers, endpoint, discovery);

  const app = guardedApp(services, addresses)
    .route("/", connectorRoutes(services, callers, endpoint))
    .route("/v1", api)
    .route("/", signInRoutes(services))
    .route("/", browserRoutes(services, { listener, discovery, callers, endpoint }));

  const own = getRequestListener(app.fetch);
  const preview = new Preview(services);
  const sockets = new Sockets(services, listener);
  server.on("request", (request, response) => {
    const link = addresses.linkToken(request.headers.host);
    void (link ? preview.request(link, request, response) : own(request, response));
  });
  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => {});
    const link = addresses.linkToken(request.headers.host);
    void (link ? preview.upgrade(link, request, socket, head) : sockets.upgrade(request, socket, head));
  });
  return listener;
}
