import type { Route } from "./route.js";

export const connectorGrantRoutes: Route[] = [];
