import { Hono } from "hono";
import { authorize } from "../../core/accounts/principal.js";
import { hashOf } from "../../core/accounts/tokens.js";
import { bearerOf } from "../api/input.js";
import type { Services } from "../services.js";

const unstored = { "cache-control": "no-store" };

/** For load balancers and for Prometheus. */
export function watchRoutes(services: Services): Hono {
  return new Hono()
    .get("/healthz", (context) => context.json({ status: "ok" }, 200, unstored))
    .get("/readyz", async (context) => {
      const status = await services.health.readiness();
      return context.json({ status }, status === "ready" ? 200 : 503, unstored);
    })
    .get("/metrics", async ({ req }) => {
      const [bearer, { metricsToken }] = [bearerOf(req.header("authorization")), services.settings.watching];
      // Hashes are compared, so the time that it takes tells nothing of the token.
      if (!metricsToken || hashOf(bearer ?? "") !== hashOf(metricsToken)) {
        authorize(await services.core.credentials.authenticate(bearer), "server.configure");
      }
      return (await import("./metrics.js")).scrape(services);
    });
}
