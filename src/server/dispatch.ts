import type { IncomingMessage, Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { routes as apiRoutes } from "./api/api.js";
import { boundArrival } from "./doors/arrival.js";
import { asksForProof, prove } from "./doors/proof.js";
import { Sockets, socketRoutes } from "./gateway/sockets.js";
import { Preview } from "./preview/preview.js";
import type { buildRoutes } from "./routes.js";
import type { Services } from "./services.js";
import { notesOn } from "./watch/notes.js";
import { routeOf } from "./watch/requests.js";

const uploads = new Set(
  apiRoutes.filter((route) => route.upload).map(({ method, path }) => `${method.toUpperCase()} /v1${path}`),
);
const isStreamed = (request: IncomingMessage) =>
  routeOf(request) === "link" || uploads.has(`${request.method} ${routeOf(request)}`);

/** Gives a function that makes a server send each request to a link's proxy or to our own routes, by its `Host`. */
export function dispatcher(services: Services, { app, listener }: ReturnType<typeof buildRoutes>) {
  const { addresses, requests, settings } = services;
  const own = getRequestListener(app.fetch);
  const preview = new Preview(services);
  const sockets = new Sockets(services, listener);
  return (server: Server): void => {
    server.on("request", (request, response) => {
      const link = addresses.linkToken(request.headers.host);
      if (link) notesOn(request).route = "link";
      requests.watch(request, response);
      boundArrival(request, response, settings.listening.arrivalMs, isStreamed);
      void (link ? preview.request(link, request, response) : own(request, response));
    });
    server.on("upgrade", (request, socket, head) => {
      socket.on("error", () => {});
      const link = addresses.linkToken(request.headers.host);
      if (!link && asksForProof(request)) return void prove(services, server, request);
      const [path = ""] = request.url?.split("?", 1) ?? [];
      if (link || socketRoutes.has(path)) notesOn(request).route = link ? "link" : path;
      requests.watchUpgrade(request, socket);
      void (link ? preview.upgrade(link, request, socket, head) : sockets.upgrade(request, socket, head));
    });
  };
}
