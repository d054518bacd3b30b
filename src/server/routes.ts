import type { Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { refusal } from "../contract/errors.js";
import { Client } from "../sdk/client.js";
import { isSameOrigin } from "./addresses.js";
import { apiRoutes } from "./api/api.js";
import { Preview } from "./preview/preview.js";
import { signInRoutes } from "./preview/sign-in.js";
import { refusalResponse, refuseUpgrade, reported } from "./refusals.js";
import type { Services } from "./services.js";

function answeringRefusals({ log }: Services): Hono {
  return new Hono()
    .onError((error) => refusalResponse(reported(error, log)))
    .notFound(({ req }) =>
      refusalResponse(refusal("route_not_found", { detail: `There is no such ${req.method} route.` })),
    );
}

/** Sends each request to a link's proxy or to the server's own routes, by its `Host`. */
export function mountRoutes(server: Server, services: Services): void {
  const { addresses, settings } = services;
  const api = apiRoutes(services);
  // Tools reach /v1 like any other client, but with no socket in between.
  const inProcess = answeringRefusals(services).route("/v1", api);
  const clientFor = (token: string) =>
    new Client(
      () => ({ endpoint: "http://localhost", token }),
      (url, init) => inProcess.fetch(new Request(url, init)),
    );
  let mcp: Promise<(request: Request) => Promise<Response>> | undefined;

  const app = answeringRefusals(services)
    .use(({ req }, next) => {
      const host = req.header("host");
      if (!addresses.isOwnHost(host)) {
        throw refusal("host_not_allowed", {
          detail: "The Host header is neither this server's nor in COPPICE_ALLOWED_HOSTS.",
        });
      }
      // /mcp has a list of origins of its own.
      if (req.path !== "/mcp" && !isSameOrigin(req.header("origin"), host)) throw refusal("origin_not_allowed");
      return next();
    })
    .route("/v1", api)
    .route("/", signInRoutes(services))
    .all("/mcp", async ({ req }) => {
      mcp ??= import("../mcp/http.js").then(({ createMcpHandler }) =>
        createMcpHandler({ clientFor, allowedOrigins: () => [addresses.url, ...settings.mcpOrigins] }),
      );
      return (await mcp)(req.raw);
    });

  const own = getRequestListener(app.fetch);
  const preview = new Preview(services);
  server.on("request", (request, response) => {
    const link = addresses.linkToken(request.headers.host);
    void (link ? preview.request(link, request, response) : own(request, response));
  });
  server.on("upgrade", (request, socket, head) => {
    socket.on("error", () => {});
    const link = addresses.linkToken(request.headers.host);
    if (link) void preview.upgrade(link, request, socket, head);
    else refuseUpgrade(socket, refusal("route_not_found", { detail: "This route takes no Upgrade header." }));
  });
}
