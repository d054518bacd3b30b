import { Addresses } from "../../src/server/addresses.js";
import { socketRoutes } from "../../src/server/gateway/sockets.js";
import { buildRoutes } from "../../src/server/routes.js";
import { readSettings } from "../../src/server/settings/settings.js";

/** Routers pick parts of core, and subscribe to them, as they are built. No handler runs here. */
const inert = new Proxy(() => {}, { get: () => inert, apply: () => inert });

/** Every route, from the routers themselves, with no server. Middleware is listed too, as ALL with its pattern. */
export function everyRoute() {
  const settings = readSettings({
    COPPICE_OIDC_ISSUER: "https://provider.test",
    COPPICE_OIDC_CLIENT_ID: "coppice",
    COPPICE_OIDC_ALLOW: "@provider.test",
  });
  const addresses = new Addresses("127.0.0.1", 1, settings.reach);
  const { app, listener } = buildRoutes({ core: inert, settings, addresses }, "unused");
  const of = ({ routes }) => routes.map(({ method, path }) => ({ method, path }));
  return { main: of(app), listener: of(listener.routes(addresses)), sockets: [...socketRoutes.keys()] };
}
