import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { refusal } from "../contract/errors.js";
import { type Addresses, isSameOrigin } from "./addresses.js";
import { refusalResponse, reported } from "./refusals.js";
import type { Services } from "./services.js";
import { notesOn } from "./watch/notes.js";
import { probes } from "./watch/requests.js";

export function answeringRefusals({ log, requests }: Services): Hono {
  return new Hono()
    .onError((error, context) => {
      // For the request's line in the log. Hono leaves it unset when only one handler matched.
      context.error = error;
      const refused = reported(error, log);
      requests.refused(refused.code);
      return refusalResponse(refused);
    })
    .notFound(({ req }) => {
      throw refusal("route_not_found", { detail: `There is no such ${req.method} route.` });
    });
}

export function checkHost(addresses: Addresses, host: string | undefined): void {
  if (addresses.isOwnHost(host)) return;
  throw refusal("host_not_allowed", {
    detail: "The Host header is neither this server's nor in COPPICE_ALLOWED_HOSTS.",
  });
}

/** An app that answers only under its own names, and only its own pages. */
export function guardedApp(services: Services, addresses: Addresses): Hono {
  return answeringRefusals(services).use((context, next) => {
    const { req } = context;
    notesOn((context.env as HttpBindings).incoming).context = context;
    // A load balancer calls by whatever name it has, and learns nothing by it.
    if (probes.has(req.path)) return next();
    const [host, origin] = [req.header("host"), req.header("origin")];
    checkHost(addresses, host);
    // /mcp refuses in JSON-RPC's form, by itself. OAuth's routes are for other origins' clients too.
    if (/^\/(mcp$|oauth\/|\.well-known\/)/.test(req.path) || isSameOrigin(origin, host)) return next();
    if (/^\/(api\/|pair$)/.test(req.path) && services.settings.mcpOrigins.includes(origin ?? "")) return next();
    throw refusal("origin_not_allowed");
  });
}
