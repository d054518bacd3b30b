import { Hono } from "hono";
import type { Callers } from "../gateway/callers.js";
import type { Endpoint } from "../gateway/endpoint.js";
import type { Services } from "../services.js";

/** `/mcp`, as an OAuth protected resource, and its authorization server. */
export function connectorRoutes(_services: Services, callers: Callers, endpoint: Endpoint): Hono {
  return new Hono().all("/mcp", ({ req }) => endpoint(req.raw, (bearer) => callers.ofBearer(bearer)));
}
