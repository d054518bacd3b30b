import { Hono } from "hono";
import { refusal } from "../contract/errors.js";
import { type Addresses, isSameOrigin } from "./addresses.js";
import { refusalResponse, reported } from "./refusals.js";
import type { Services } from "./services.js";

export function answeringRefusals({ log }: Services): Hono {
  return new Hono()
    .onError((error) => refusalResponse(reported(error, log)))
    .notFound(({ req }) =>
      refusalResponse(refusal("route_not_found", { detail: `There is no such ${req.method} route.` })),
    );
}

export function checkHost(addresses: Addresses, host: string | undefined): void {
  if (addresses.isOwnHost(host)) return;
  throw refusal("host_not_allowed", {
    detail: "The Host header is neither this server's nor in COPPICE_ALLOWED_HOSTS.",
  });
}

/** An app that answers only under its own names, and only its own pages. */
export function guardedApp(services: Services, addresses: Addresses): Hono {
  return answeringRefusals(services).use(({ req }, next) => {
    const [host, origin] = [req.header("host"), req.header("origin")];
    checkHost(addresses, host);
    // /mcp refuses in JSON-RPC's form, by itself. OAuth's routes are for other origins' clients too.
    if (/^\/(mcp$|oauth\/|\.well-known\/)/.test(req.path) || isSameOrigin(origin, host)) return next();
    if (/^\/(api\/|pair$)/.test(req.path) && services.settings.mcpOrigins.includes(origin ?? "")) return next();
    throw refusal("origin_not_allowed");
  });
}
